// Package api is the action api.call.
package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/login"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
)

// Kind describes api.call.
func Kind() kind.Kind {
	return kind.Kind{
		Name: events.KindAPICall, Resource: "Api", Section: "apis", MaxBytes: events.MaxCallBytes,
		Words: kind.Words{
			Heading: "APIs (keys are added for you)",
			Python:  `cordon.request("NAME", "GET", "/path?q=1", json=None) has .status, .body, .json()`,
			Node:    `await cordon.request("NAME", "GET", "/path?q=1", {json})`,
			Bash:    `cordon request NAME GET '/path?q=1' [--data TEXT]`,
			Intent:  func(r action.Record) string { return kind.Calling(r.Operation, r.Target) },
		},
		Freeze:      freeze,
		Destination: destination,
		Schema:      policy.Fields{"method": policy.String, "path": policy.String, "query": policy.String, "bytes": policy.Long},
		Context: func(f action.Frozen, _ []byte) cedar.RecordMap {
			r := f.Request
			return cedar.RecordMap{"method": cedar.String(r.Method), "path": cedar.String(r.Path), "query": cedar.String(r.Query), "bytes": cedar.Long(f.Payload.Size)}
		},
		Replies: true,
		Operations: func(c *config.Config, target string) (*operation.Set, error) {
			return operation.Compile(c.APIs[target].Operations, c.APIs[target].Cost)
		},
		Read:  read,
		Needs: needs,
		Ready: ready,
		Do:    call,
	}
}

func read(set *operation.Set, r action.Request, payload []byte) (operation.Reading, error) {
	if len(payload) > events.MaxAPIBodyBytes {
		return operation.Reading{}, fmt.Errorf("the body is larger than the limit of %v for an API with operations", config.Size(events.MaxAPIBodyBytes))
	}
	return set.ReadRequest(r, payload)
}

func needs(c *config.Config, target string) kind.Needs {
	api := c.APIs[target]
	n := kind.Needs{Timeout: api.Timeout.Std()}
	if api.Secret != "" {
		n.Secrets = []string{api.Secret}
	}
	return n
}

func destination(env kind.Env, target string) (string, error) {
	api := env.Config.APIs[target]
	where := api.URL
	if api.Query != "" {
		where += "?" + api.Query
	}
	if api.Secret != "" {
		where += " with secret " + api.Secret
	}
	if name, _, _ := strings.Cut(api.Header, ":"); name != "" {
		where += " in " + name
	}
	where += login.Exchange(api.OAuth)
	if api.Headers != nil { // one of them may choose the account, and their values are not for the log
		where += fmt.Sprintf(", with the headers %s (%.12s)", strings.Join(slices.Sorted(maps.Keys(*api.Headers)), ", "), audit.Sum(fmt.Appendf(nil, "%q", *api.Headers)))
	}
	return where, nil
}

func freeze(c *config.Config, p events.Proposal) (f action.Frozen, err error) {
	api, r := c.APIs[p.Target], &f.Request
	// TRACE would echo the secret, and CONNECT would open a tunnel.
	methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	if r.Method = strings.ToUpper(p.Method); !slices.Contains(methods, r.Method) {
		return f, fmt.Errorf("the method %.20q is not one of %s", p.Method, strings.Join(methods, ", "))
	}
	if r.Path, r.Query, err = canonicalTarget(p.Path, api.EncodedSlashes); err != nil {
		return f, fmt.Errorf("the path %.200q %w", p.Path, err)
	}
	r.Query, r.Bare = without(r.Query, api.Query), p.Path == "" || p.Path[0] == '?'
	if r.Headers, err = requestHeaders(api, p.Headers); err != nil {
		return f, err
	}
	f.Summary, f.Cost = r.Method+" "+target(*r), api.Cost
	return f, nil
}

func target(r action.Request) string {
	if r.Query == "" {
		return r.Path
	}
	return r.Path + "?" + r.Query
}
