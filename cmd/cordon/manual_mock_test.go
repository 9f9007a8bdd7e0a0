//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/shared/testtool"
)

// tools SET puts a set of pinned tools first on the path, and its Node.js packages in $MODULES.
func useTools(ts *testscript.TestScript, _ bool, args []string) {
	dir, err := testtool.Install(context.Background(), testtool.Set(args[0]))
	ts.Check(err)
	ts.Setenv("PATH", strings.Join(append(dir.Path(), ts.Getenv("PATH")), ":"))
	ts.Setenv("MODULES", dir.Modules())
}

// mock serves, at $MOCK, the APIs, board and tool server of the manual's examples. It writes requests.log.
func mockTargets(ts *testscript.TestScript, _ bool, _ []string) {
	log, err := os.Create(ts.MkAbs("requests.log"))
	ts.Check(err)
	tracker := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	mcp.AddTool(tracker, &mcp.Tool{Name: "create_issue"}, func(_ context.Context, _ *mcp.CallToolRequest, in map[string]any) (*mcp.CallToolResult, any, error) {
		_, err := fmt.Fprintln(log, "create_issue", in["title"])
		return nil, in, err
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, nil))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(log, "%s %s %s\n", r.Method, r.URL.RequestURI(), body)
		if r.URL.Path == "/v1/chat/completions" {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"choices": [{"delta": {"content": "Hello"}}]}`+"\n\ndata: [DONE]\n\n")
			return
		}
		_, _ = io.WriteString(w, `{"id": "re_1", "amount": 9000}`)
	})
	server := httptest.NewServer(mux)
	ts.Defer(func() { server.Close(); _ = log.Close() })
	ts.Setenv("MOCK", server.URL)
}
