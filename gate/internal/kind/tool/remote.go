package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/secret"
)

// remote is the SDK's way to the network. It adds the secret, and bounds each reply.
type remote struct {
	transport *http.Transport
	header    http.Header

	mu sync.Mutex
	// last is what went wrong with the latest message, if anything did.
	last error
}

func openRemote(ctx context.Context, env kind.Env, server Server) (link, error) {
	r := &remote{transport: env.HTTP.Transport(server.Private), header: http.Header{"User-Agent": {"cordon"}}}
	var secrets []secret.Value
	if server.Secret != "" {
		key, err := env.Secrets(ctx, server.Secret)
		if err != nil {
			return link{}, err
		}
		name, pattern, _ := strings.Cut(server.Header, ":")
		r.header.Set(name, strings.ReplaceAll(strings.TrimSpace(pattern), "{secret}", key.Reveal()))
		secrets = append(secrets, key)
	}
	// A redirect would take the secret along, to a place that nobody configured.
	client := &http.Client{Transport: r, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return link{
		transport: &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true},
		secrets:   secrets, trouble: r.trouble, close: r.transport.CloseIdleConnections,
	}, nil
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if req.Method == http.MethodDelete { // the end of the session, whose reply nobody reads
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeGrace)
		defer cancel()
	}
	req = req.Clone(ctx)
	maps.Copy(req.Header, r.header)
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost {
		r.note(statusError(resp.StatusCode))
	}
	resp.Body = &boundedBody{ReadCloser: http.MaxBytesReader(nil, resp.Body, events.MaxAPIBodyBytes), remote: r}
	return resp, nil
}

// statusError is nil for 400 too, which brings an error of JSON-RPC's.
func statusError(status int) error {
	switch {
	case status < 300 || status == http.StatusBadRequest:
		return nil
	case status < 400:
		return fmt.Errorf("it answered %d, and the gate follows no redirect; the operator must give the final url", status)
	}
	return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
}

func (r *remote) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = err
}

func (r *remote) trouble() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

type boundedBody struct {
	io.ReadCloser
	remote *remote
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		b.remote.note(errTooLarge)
	}
	return n, err
}
