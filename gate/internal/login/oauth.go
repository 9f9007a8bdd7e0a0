package login

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/gate/internal/egress"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/config"
)

const (
	// exchangeTime bounds the wait for a token. The effect function has a minute besides the API's timeout.
	exchangeTime = 20 * time.Second
	// keptTokens is how many are redacted: one that has been replaced may still be valid.
	keptTokens = 3
)

// Exchange says where a secret is exchanged, for the end of an action's destination. It is empty without oauth.
func Exchange(o *config.OAuth) string {
	if o == nil {
		return ""
	}
	return fmt.Sprintf(", exchanged at %s as %s for the scopes %q", o.TokenURL, o.ClientID, o.Scopes)
}

// Tokens keeps access tokens, in this process's memory alone. Its zero value is ready.
type Tokens struct{ grants sync.Map }

// grant is one client's tokens.
type grant struct {
	client clientcredentials.Config
	turn   *semaphore.Weighted // to ask for a token, so that calls made together share one
	issued []secret.Value      // the newest first; under turn
	latest atomic.Pointer[oauth2.Token]
}

func (t *Tokens) grant(o config.OAuth, clientSecret secret.Value) *grant {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q", o, clientSecret.Reveal()))
	g, _ := t.grants.LoadOrStore(key, &grant{
		client: clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: clientSecret.Reveal(), Scopes: o.Scopes},
		turn:   semaphore.NewWeighted(1),
	})
	return g.(*grant)
}

func (g *grant) forget(refused secret.Value) {
	if latest := g.latest.Load(); latest != nil && secret.New(latest.AccessToken).Reveal() == refused.Reveal() {
		g.latest.CompareAndSwap(latest, nil)
	}
}

// tokens returns a valid token, and then earlier ones. The error completes a sentence whose subject is the server.
func (g *grant) tokens(ctx context.Context, api config.API, client *egress.Client) ([]secret.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, exchangeTime, fmt.Errorf("timed out after %v", exchangeTime))
	defer cancel()
	if g.turn.Acquire(ctx, 1) != nil {
		return nil, fmt.Errorf("gave no answer: %w", context.Cause(ctx))
	}
	defer g.turn.Release(1)
	if !g.latest.Load().Valid() {
		sender := &sender{client: client, private: api.Private}
		token, err := g.client.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
			Transport: sender, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))
		if err != nil || Check("", secret.New(token.AccessToken)) != nil {
			return nil, cmp.Or(sender.failure, explain(err))
		}
		g.latest.Store(token)
		g.issued = append([]secret.Value{secret.New(token.AccessToken)}, g.issued[:min(len(g.issued), keptTokens-1)]...)
	}
	return slices.Clone(g.issued), nil
}

// explain repeats nothing that the server wrote but a standard code, since it may quote the secret.
func explain(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return errors.New("gave no usable access_token")
	}
	codes := []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}
	if slices.Contains(codes, refusal.ErrorCode) {
		return fmt.Errorf("answered %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	return fmt.Errorf("answered %d", refusal.Response.StatusCode)
}

// sender gives the library the gate's way out.
type sender struct {
	client  *egress.Client
	private bool
	failure error
}

func (s *sender) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body) // it is a string
	reply, failure := s.client.Send(req.Context(), egress.Request{
		Method: req.Method, URL: req.URL, Header: req.Header.Clone(), Body: body, Private: s.private, Timeout: exchangeTime, MaxReply: 1 << 20,
	})
	if failure != nil {
		s.failure = failure
		return nil, failure
	}
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: io.NopCloser(bytes.NewReader(reply.Body))}, nil
}
