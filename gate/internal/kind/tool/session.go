package tool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/config"
)

// closeGrace is how long a server gets to end its session.
const closeGrace = time.Second

var errTooLarge = fmt.Errorf("its reply is larger than the limit of %v", config.Size(events.MaxAPIBodyBytes))

// link is the way to one server, for one action.
type link struct {
	transport mcp.Transport
	// secrets are what the server was given, and may echo.
	secrets []secret.Value
	// trouble is what the link itself knows of a failure, in the gate's own words, or nil.
	trouble func() error
	close   func()
}

func (l link) redact(b []byte) []byte {
	for _, s := range l.secrets {
		b = s.Redact(b)
	}
	return b
}

func do(ctx context.Context, env kind.Env, r action.Record, arguments []byte) kind.Result {
	server, who := named(env.Config, r.Target), fmt.Sprintf("the tool server %q", r.Target)
	ctx, cancel := context.WithTimeoutCause(ctx, server.Timeout.Std(), fmt.Errorf("timed out after %v", server.Timeout))
	defer cancel()
	open := openRemote
	if server.URL == "" {
		open = openCommand
	}
	l, err := open(ctx, env, server)
	if err != nil {
		return kind.Failed(err)
	}
	defer l.close()

	// The server is offered no roots, sampling or questions, and a call is never made again with answers.
	client := mcp.NewClient(&mcp.Implementation{Name: "cordon", Version: "1"},
		&mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}})
	var tools []*mcp.Tool
	session, err := client.Connect(ctx, l.transport, nil)
	if err == nil {
		defer func() { _ = session.Close() }() // the outcome is known by then
		tools, err = listTools(ctx, session)
	}
	switch name := r.Request.Key; {
	case err != nil:
		cause := l.redact([]byte(cmp.Or(context.Cause(ctx), l.trouble(), err).Error()))
		return kind.Failed(fmt.Errorf("%s gave no session, so no tool was called: %.300q", who, cause))
	case name == "":
		return l.reply(http.StatusOK, "application/jsonl", listing(tools, server.operations()))
	// A server might take another spelling for a tool that a policy forbids by name.
	case !slices.ContainsFunc(tools, func(t *mcp.Tool) bool { return t.Name == name }):
		return kind.Failed(fmt.Errorf("%s has no tool %q, so nothing was called; list its tools to see their names", who, name))
	}
	return l.call(ctx, session, who, &mcp.CallToolParams{Name: r.Request.Key, Arguments: json.RawMessage(arguments)})
}

func listTools(ctx context.Context, session *mcp.ClientSession) (tools []*mcp.Tool, err error) {
	size := 0
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if size += len(encode(tool)); size > events.MaxAPIBodyBytes {
			return nil, errTooLarge
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// listing has a line of JSON for each tool that could be called. It starts with the name, so that bash can pick one.
func listing(tools []*mcp.Tool, operations *config.Operations) (lines []byte) {
	callable := map[string]bool{}
	if operations != nil {
		for _, o := range *operations {
			callable[o.Key] = true
		}
	}
	for _, t := range tools {
		if isToolName(t.Name) && (operations == nil || callable[t.Name]) {
			lines = append(lines, encode(struct {
				Name         string `json:"name"`
				Description  string `json:"description"`
				InputSchema  any    `json:"inputSchema"`
				OutputSchema any    `json:"outputSchema,omitempty"`
			}{t.Name, t.Description, t.InputSchema, t.OutputSchema})...)
		}
	}
	return lines
}

// call makes the one attempt. Nothing that the server says from here on goes into
// a reason, since it may repeat the arguments and a reason is logged for ever.
func (l link) call(ctx context.Context, session *mcp.ClientSession, who string, params *mcp.CallToolParams) kind.Result {
	result, err := session.CallTool(ctx, params)
	cause := cmp.Or(context.Cause(ctx), l.trouble())
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && cause == nil && fromServer(refusal) {
		result, err = toolError(refusal.Message), nil
	} else if err == nil && result.NeedsInput() {
		result = toolError("the tool asked a question, and the gate has nobody to put it to")
	}
	if err != nil {
		cause = cmp.Or(cause, errors.New("the connection broke, or the reply was too large or not MCP"))
		return kind.Result{Status: events.ActionUnknown, Sent: true, Reason: fmt.Sprintf("%s gave no result: %v; %v", who, cause, kind.ErrUnknown)}
	}
	// Text often holds JSON of its own, and a secret in that would be escaped twice below.
	for _, block := range result.Content {
		if text, ok := block.(*mcp.TextContent); ok {
			text.Text = string(l.redact([]byte(text.Text)))
		}
	}
	status := http.StatusOK
	if result.IsError {
		status = http.StatusUnprocessableEntity
	}
	return l.reply(status, "application/json", encode(struct {
		Content           []mcp.Content `json:"content"`
		StructuredContent any           `json:"structuredContent,omitempty"`
		IsError           bool          `json:"isError"`
	}{append([]mcp.Content{}, result.Content...), result.StructuredContent, result.IsError}))
}

// fromServer tells a server's error from the ones that the SDK makes, of the same type, when a connection fails.
func fromServer(e *jsonrpc.Error) bool {
	const closing, rejected = -32004, -32005
	return e.Code != closing && e.Code != rejected
}

func toolError(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func (l link) reply(status int, contentType string, body []byte) kind.Result {
	result := kind.Result{Status: events.ActionDone, Sent: true, Response: &events.Response{
		Status: status, Headers: map[string][]string{"Content-Type": {contentType}}, Body: l.redact(body),
	}}
	if len(result.Response.Body) > events.MaxAPIBodyBytes {
		result.Reason, result.Response.Body, result.Response.Truncated = "the tool was called, but "+errTooLarge.Error(), nil, true
	}
	return result
}

// encode returns one line of JSON.
func encode(v any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it was decoded from JSON
	return line.Bytes()
}
