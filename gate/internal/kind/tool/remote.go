package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/internal/kind"
)

// remote is the SDK's way to the network. It adds the secret, and bounds each reply.
type remote struct {
	transport *http.Transport
	header    http.Header
	// refused is told of a 401, so that the next action gets a new access token.
	refused func()

	mu sync.Mutex
	// last is what went wrong with the latest message, if anything did.
	last error
}

func openRemote(ctx context.Context, env kind.Env, server Server) (link, error) {
	l, err := env.Login(ctx, server.endpoint())
	if err != nil {
		return link{}, err
	}
	r := &remote{transport: env.HTTP.Transport(server.Private), header: http.Header{"User-Agent": {"cordon"}}, refused: l.Refused}
	maps.Copy(r.header, l.Header())
	// A redirect would take the secret along, to a place that nobody configured.
	client := &http.Client{Transport: r, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return link{
		transport: &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true},
		secrets:   l.Secrets, trouble: r.trouble, close: r.transport.CloseIdleConnections,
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
	if resp.StatusCode == http.StatusUnauthorized {
		r.refused()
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
