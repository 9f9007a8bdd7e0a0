// Package storage is the action storage.write.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/shared/config"
)

// Kind describes storage.write.
func Kind() kind.Kind {
	return kind.Kind{
		Name: events.KindStorageWrite, Resource: "Store", Section: "stores", MaxBytes: events.MaxWriteBytes, KeyName: "key",
		Words: kind.Words{
			Heading: "Stores",
			Python:  `cordon.write("NAME", key, content, overwrite=False)`,
			Node:    `await cordon.write("NAME", key, content, {overwrite: false})`,
			Bash:    `cordon write NAME KEY FILE [--overwrite]`,
			Intent:  intent,
		},
		Freeze: freeze,
		Destination: func(env kind.Env, target string) (string, error) {
			return env.Shelf.Locate(target, env.Config.Stores[target])
		},
		Schema: policy.Fields{"key": policy.String, "bytes": policy.Long, "overwrite": policy.Bool},
		Context: func(f action.Frozen, _ []byte) cedar.RecordMap {
			return cedar.RecordMap{"key": cedar.String(f.Request.Key), "bytes": cedar.Long(f.Payload.Size), "overwrite": cedar.Boolean(f.Request.Overwrite)}
		},
		Needs: func(_ *config.Config, target string) kind.Needs {
			return kind.Needs{Store: target, Timeout: time.Minute} // time for a write of 100 MiB
		},
		Do: write,
	}
}

func intent(r action.Record) string {
	if r.Request.Overwrite {
		return "Overwrite in " + r.Target
	}
	return "Write to " + r.Target
}

func freeze(_ *config.Config, p events.Proposal) (action.Frozen, error) {
	if err := events.CheckPath(p.Key); err != nil {
		return action.Frozen{}, fmt.Errorf("the key %.200q %w", p.Key, err)
	}
	if strings.Contains("/"+p.Key, "/"+tempPrefix) {
		return action.Frozen{}, fmt.Errorf("the key %.200q has a part that starts with %s, which is reserved", p.Key, tempPrefix)
	}
	verb := "write "
	if p.Overwrite {
		verb = "overwrite "
	}
	return action.Frozen{Request: action.Request{Key: p.Key, Overwrite: p.Overwrite}, Summary: verb + p.Key}, nil
}

func write(ctx context.Context, env kind.Env, r action.Record, payload []byte) kind.Result {
	switch err := env.Shelf.Put(kind.WithWriter(ctx, r.ID), r.Target, env.Config.Stores[r.Target], r.Request.Key, payload, r.Request.Overwrite); {
	case err == nil:
		return kind.Result{Status: events.ActionDone, Sent: true}
	case errors.Is(err, kind.ErrUnknown):
		return kind.Result{Status: events.ActionUnknown, Reason: fmt.Sprintf("the write to store %q was not confirmed: %v", r.Target, err), Sent: true}
	case errors.Is(err, fs.ErrExist):
		return kind.Failed(fmt.Errorf("%q already exists in store %q; choose another key, or ask to overwrite it", r.Request.Key, r.Target))
	default:
		return kind.Failed(fmt.Errorf("store %q cannot be written: %w", r.Target, err))
	}
}
