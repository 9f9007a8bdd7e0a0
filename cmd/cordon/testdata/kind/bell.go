// Package bell is the action bell.ring, a toy: it adds a line to a file. Only a test builds it into Cordon.
package bell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/shared/config"
)

const section = "bells"

// Bell is one target in the configuration.
type Bell struct {
	File   string `yaml:"file"`
	Sound  string `yaml:"sound"`
	Secret string `yaml:"secret"`
}

func named(c *config.Config, name string) Bell { return config.Target[Bell](c, section, name) }

func check(k *config.Checker, key string, b *Bell) {
	b.File, b.Sound = k.Path(b.File), cmp.Or(b.Sound, "ding")
	k.Need(b.File != "", key, "give a file")
	k.Need(b.Sound == "ding" || b.Sound == "dong", key+".sound", "must be ding or dong, not %q", b.Sound)
	k.SecretName(key, b.Secret)
}

// Kind describes bell.ring. A request's key is a tune, and its payload a message.
func Kind() kind.Kind {
	return kind.Kind{
		Name: "bell.ring", Resource: "Bell", Section: section, MaxBytes: 100,
		Config: config.SectionOf(check), KeyName: "tune",
		Words: kind.Words{
			Heading: "Bells",
			Python:  `cordon.propose("bell.ring", "NAME", message, key=tune)`,
			Node:    `await cordon.propose("bell.ring", "NAME", message, {key: tune})`,
			Bash:    `cordon propose bell.ring NAME --key TUNE --data MESSAGE`,
			Intent:  func(r action.Record) string { return "Ring " + r.Target },
			Key:     "Tune", Replier: "bell",
		},
		Freeze: func(_ *config.Config, p events.Proposal) (action.Frozen, error) {
			if p.Key == "" || strings.Trim(p.Key, "abcdefghijklmnopqrstuvwxyz") != "" {
				return action.Frozen{}, errors.New("a tune is one word in small letters")
			}
			return action.Frozen{Request: action.Request{Key: p.Key}, Summary: "play " + p.Key}, nil
		},
		Destination: func(env kind.Env, target string) (string, error) { return named(env.Config, target).File, nil },
		Schema:      policy.Fields{"tune": policy.String},
		Context: func(f action.Frozen, _ []byte) cedar.RecordMap {
			return cedar.RecordMap{"tune": cedar.String(f.Request.Key)}
		},
		Replies: true, Recent: true,
		Needs: func(c *config.Config, target string) kind.Needs {
			return kind.Needs{Secrets: []string{named(c, target).Secret}, Timeout: time.Second}
		},
		Do: ring,
	}
}

func ring(_ context.Context, env kind.Env, r action.Record, message []byte) kind.Result {
	b := named(env.Config, r.Target)
	file, err := os.OpenFile(b.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return kind.Failed(err)
	}
	_, err = fmt.Fprintf(file, "%s %s %s\n", b.Sound, r.Request.Key, message)
	if err = errors.Join(err, file.Close()); err != nil {
		return kind.Result{Status: events.ActionUnknown, Sent: true, Reason: fmt.Sprintf("%v; %v", err, kind.ErrUnknown)}
	}
	reply := &events.Response{Status: http.StatusOK, Headers: map[string][]string{}, Body: []byte(b.Sound + "\n")}
	if r.Request.Key == "cracked" {
		reply.Status = http.StatusUnprocessableEntity
	}
	return kind.Result{Status: events.ActionDone, Sent: true, Response: reply}
}
