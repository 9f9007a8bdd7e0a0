package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/internal/kind/tool"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
)

const permitTools = `@id("tools") permit (principal, action == Action::"tool.call", resource);`

func useTool(name, arguments string) events.Proposal {
	return events.Proposal{Kind: events.KindToolCall, Target: "kit", Key: name, Body: []byte(arguments)}
}

func useAdder(name, arguments string) events.Proposal {
	p := useTool(name, arguments)
	p.Target = "adder"
	return p
}

// serveTools makes the world's mock an MCP server, and returns the count of its tools' calls.
func (w *world) serveTools(options mcp.StreamableHTTPOptions) *atomic.Int32 {
	calls, server := new(atomic.Int32), mcp.NewServer(&mcp.Implementation{Name: "kit"}, nil)
	text := func(s string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
	}
	for name, answer := range map[string]func(*mcp.CallToolRequest) (*mcp.CallToolResult, error){
		"add": func(r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
		},
		"echo": func(r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text(r.Extra.Header.Get("Authorization")), nil
		},
		"fail": func(*mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true}, nil
		},
		"refuse": func(*mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, errors.New("not for ada") },
		"long": func(*mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text(strings.Repeat("x", events.MaxAPIBodyBytes)), nil
		},
	} {
		server.AddTool(&mcp.Tool{Name: name, Description: "Says the-api-key.", InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				calls.Add(1)
				return answer(r)
			})
	}
	w.mcp = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
	return calls
}

func (w *world) expectReply(o events.Outcome, status int, part string) {
	w.t.Helper()
	if o.Response.Status != status || !strings.Contains(string(o.Response.Body), part) || strings.Contains(string(o.Response.Body), "the-api-key") {
		w.t.Errorf("got %d %s, want %d with %s", o.Response.Status, o.Response.Body, status, part)
	}
}

func TestAToolIsCalledOnceAndItsSecretStaysOutside(t *testing.T) {
	for name, options := range map[string]mcp.StreamableHTTPOptions{"sessions and events": {}, "stateless JSON": {Stateless: true, JSONResponse: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.policy += permitTools
			calls, g := w.serveTools(options), w.gate()
			w.expectReply(w.propose(g, useTool("add", `{"id": 9007199254740993}`), events.ActionDone, ""), 200, `"structuredContent":{"id":9007199254740993}`)
			w.expectReply(w.propose(g, useTool("echo", "{}"), events.ActionDone, ""), 200, `"Bearer [redacted]"`)
			w.expectReply(w.propose(g, useTool("", ""), events.ActionDone, ""), 200, `{"name":"echo","description":"Says [redacted].","inputSchema":{"type":"object"}}`)
			w.expectReply(w.propose(g, useTool("fail", "{}"), events.ActionDone, ""), 422, `"isError":true`)
			w.expectReply(w.propose(g, useTool("refuse", "{}"), events.ActionDone, ""), 422, "not for ada")
			w.propose(g, useTool("long", "{}"), events.ActionUnknown, "larger than the limit of 10 MiB")
			w.propose(g, useTool("ECHO", "{}"), events.ActionFailed, `has no tool "ECHO", so nothing was called`)
			for _, arguments := range []string{"", "[]", `{"a":1,"a":2}`, "{} {}"} {
				w.propose(g, useTool("add", arguments), events.ActionDenied, "one JSON object")
			}
			w.propose(g, useTool("", "{}"), events.ActionDenied, "not a tool's name")
			if w.expectSpent(50_000); calls.Load() != 5 {
				t.Errorf("the server had %d calls", calls.Load())
			}
		})
	}
}

func TestAToolServerGetsAnAccessTokenThatStaysOutside(t *testing.T) {
	w := newWorld(t)
	w.policy += permitTools + `
@id("ask") @approval("required") permit (principal, action == Action::"tool.call", resource) when { context.name == "add" };`
	w.serve = func(out http.ResponseWriter, r *http.Request) {
		if id, key, _ := r.BasicAuth(); id != "cordon" || key != "the-api-key" {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(out, `{"access_token": "the-access-token-%d", "expires_in": 3600}`, w.effects.Load())
	}
	calls := w.serveTools(mcp.StreamableHTTPOptions{})
	var valid atomic.Value
	valid.Store("Bearer the-access-token-1")
	server, g := w.mcp, w.gate()
	w.mcp = http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != valid.Load() {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(out, r)
	})
	use := func(name string) events.Proposal {
		p := useTool(name, "{}")
		p.Target = "signed"
		return p
	}
	for range 2 {
		w.expectReply(w.propose(g, use("echo"), events.ActionDone, ""), 200, `"Bearer [redacted]"`)
	}
	w.expectEffects(1)

	valid.Store("Bearer the-access-token-2")
	w.propose(g, use("echo"), events.ActionFailed, "401 Unauthorized")
	w.expectReply(w.propose(g, use("echo"), events.ActionDone, ""), 200, `"Bearer [redacted]"`)

	waiting := w.propose(g, use("add"), events.ActionPending, "")
	config.Target[tool.Server](w.cfg, "tools", "signed").OAuth.Scopes = []string{"admin"}
	if _, err := g.Approve(t.Context(), waiting.ID, ada, ""); err == nil || !strings.Contains(err.Error(), "has changed since this was proposed") {
		t.Errorf("with other scopes, the approval gave %v", err)
	}

	w.secrets["key"] = "another-api-key"
	if w.propose(w.gate(), use("echo"), events.ActionFailed, "no access token could be had"); calls.Load() != 3 {
		t.Errorf("the server had %d calls", calls.Load())
	}
}

func TestToolsHaveOperationsLimitsAndApprovals(t *testing.T) {
	bothDrivers(t, func(t *testing.T, driver func(*Options)) {
		w := newWorld(t)
		w.policy += permitTools + `
@id("large-sums") @approval("required") permit (principal, action == Action::"tool.call", resource)
when { context.name == "add" && context.operation has add && context.operation.add.b > 100 };
@id("leak") forbid (principal, action == Action::"board.post", resource) when { context.seen.tools.contains(Tool::"adder") };`
		calls, g := w.serveTools(mcp.StreamableHTTPOptions{}), w.gate(driver)
		if listed := w.propose(g, useAdder("", ""), events.ActionDone, "").Response.Body; strings.Count(string(listed), "\n") != 1 {
			t.Errorf("tools without an operation are listed: %s", listed)
		}
		w.propose(g, useAdder("echo", "{}"), events.ActionDenied, "it has add (add)")
		w.propose(g, useAdder("add", `{"a": 1, "b": 1, "c": 1}`), events.ActionDenied, `"c" is neither`)
		w.propose(g, useAdder("add", `{"a": 4, "b": 1}`), events.ActionDone, "")
		waiting := w.propose(g, useAdder("add", `{"a": 4, "b": 101}`), events.ActionPending, "")
		w.propose(g, useAdder("add", `{"a": 4, "b": 1}`), events.ActionDenied, "over the limit")
		w.propose(g, post("hello"), events.ActionDenied, `"leak"`)
		_, err := g.Approve(t.Context(), waiting.ID, ada, "")
		w.check(err)
		o, err := g.Outcome(t.Context(), "t", waiting.ID)
		w.check(err)
		if w.expectReply(o, 200, `"b":101`); calls.Load() != 2 {
			t.Errorf("the server had %d calls", calls.Load())
		}

		described, err := g.Operations(t.Context(), "t")
		w.check(err)
		const want = `{"name":"add","kind":"tool.call","target":"adder","key":"add","inputs":[{"name":"a","type":"long"},{"name":"b","type":"long"}],` +
			`"limit":{"sum":"a","per_day":10,"left_today":2}}`
		if got := string(audit.Encode(described[len(described)-1])); got != want {
			t.Errorf("described as %s", got)
		}
		if described, _ = g.Operations(t.Context(), "other"); len(described) != 3 {
			t.Errorf("another task is told of %+v", described)
		}
	})
}

func TestListingToolsNeedsNoPermitAndObeysAForbid(t *testing.T) {
	w := newWorld(t)
	w.serveTools(mcp.StreamableHTTPOptions{})
	w.propose(w.gate(), useTool("", ""), events.ActionDone, "")
	w.propose(w.gate(), useTool("echo", "{}"), events.ActionDenied, "no policy permits")
	w.policy += `@approval("required")` + permitTools
	w.propose(w.gate(), useTool("", ""), events.ActionDone, "")
	w.policy += `@id("stop") forbid (principal, action, resource);`
	w.propose(w.gate(), useTool("", ""), events.ActionDenied, `"stop"`)
	w.run.Task = "other"
	w.propose(w.gate(), useTool("", ""), events.ActionDenied, "it has no tools")
}

func TestAToolServersFaults(t *testing.T) {
	w := newWorld(t)
	w.policy += permitTools
	calls := w.serveTools(mcp.StreamableHTTPOptions{Stateless: true})
	working, g := w.mcp, w.gate()
	change := func(edit func(*tool.Server)) {
		kit := config.Target[tool.Server](w.cfg, "tools", "kit")
		edit(&kit)
		w.cfg.Sections["tools"]["kit"] = kit
	}
	w.mcp = http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect)
	w.propose(g, useTool("echo", "{}"), events.ActionFailed, "follows no redirect")
	w.mcp = http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusUnauthorized) })
	w.propose(g, useTool("echo", "{}"), events.ActionFailed, "401 Unauthorized")
	w.expectEffects(0)
	w.expectSpent(0)

	w.mcp = http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/call" {
			calls.Add(1)
			panic(http.ErrAbortHandler)
		}
		working.ServeHTTP(out, r)
	})
	w.propose(g, useTool("echo", "{}"), events.ActionUnknown, "will not be sent again")
	if w.expectSpent(10_000); calls.Load() != 1 {
		t.Errorf("the call was sent %d times", calls.Load())
	}

	change(func(kit *tool.Server) { kit.Private = false })
	w.propose(g, useTool("echo", "{}"), events.ActionFailed, "private")
	change(func(kit *tool.Server) { *kit = tool.Server{Command: []string{"./absent"}, Timeout: kit.Timeout} })
	w.propose(g, useTool("echo", "{}"), events.ActionFailed, "could not be started")
	change(func(kit *tool.Server) {
		kit.Command, kit.Timeout = []string{"sleep", "60"}, config.Duration(time.Millisecond*100)
	})
	w.propose(g, useTool("echo", "{}"), events.ActionFailed, "timed out after 100ms")
	w.cfg.SoleProject = true
	w.propose(g, useTool("echo", "{}"), events.ActionDenied, "on AWS it needs a url")
}

// Such a policy reads an attribute that tool.call lacks.
func TestAPolicyFromBeforeToolsStaysValid(t *testing.T) {
	w := newWorld(t)
	w.policy = `@id("old") permit (principal, action, resource) when { context has key || context has text || context.method == "POST" };`
	w.propose(w.gate(), call("/"), events.ActionDenied, "policies are faulty")
	w.cfg.Sections = nil
	w.policy += `@id("seen") forbid (principal, action, resource) unless { context.seen.tools.isEmpty() || true };`
	w.propose(w.gate(), call("/"), events.ActionDone, "")
}
