package runner

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/channel"
	"github.com/cordon/cordon/shared/runner/internal/proxy"
)

// call turns an HTTP client's request into one api.call.
func (s *server) call(w http.ResponseWriter, req *http.Request, c proxy.Call, payload channel.Frame) {
	p := events.Proposal{Kind: events.KindAPICall, Target: c.API, Method: req.Method, Path: c.Path, Headers: req.Header}
	wait := req.Header.Get("Cordon-Wait")
	req.Header.Del("Cordon-Wait")
	// HTTP/1.0 has no chunks, so there a stream that was cut would look whole.
	payload.Live = req.ProtoAtLeast(1, 1)
	h, begun := w.Header(), false
	head := func(o events.Outcome) {
		h["Content-Type"] = nil // or net/http would guess one where the API gave none
		for name, values := range o.Response.Headers {
			h[http.CanonicalHeaderKey(name)] = values
		}
		h.Del("Transfer-Encoding")
		s.site.Load().Relink(h, c)
		describe(h, o)
	}
	outcome, body, err := s.submit(req, p, wait, payload, func(o events.Outcome, size int64) io.Writer {
		head(o)
		if begun = true; !payload.Live {
			setLength(h, o, size)
		}
		w.WriteHeader(o.Response.Status)
		return flusher{w}
	})
	reply := outcome.Response
	whole := err == nil && reply != nil && !reply.Truncated
	switch {
	case begun:
	case reply == nil || reply.Status < 200 || reply.Status > 999:
		if err != nil {
			outcome.Status, outcome.Reason = events.ActionUnknown, err.Error()
		}
		if events.HasCode(err, events.CodeForbidden) || events.HasCode(err, events.CodeInvalid) {
			outcome.Status = events.ActionDenied
		}
		refuse(w, outcome)
		return
	default:
		if head(outcome); req.Method != http.MethodHead {
			setLength(h, outcome, int64(len(body)))
		}
		w.WriteHeader(reply.Status)
		_, _ = flusher{w}.Write(body) // it fails only if the code has hung up
	}
	if !whole {
		panic(http.ErrAbortHandler) // breaks the connection, so that no client takes the start for the whole
	}
}

// setLength promises a byte more than there is of a reply that was cut.
func setLength(h http.Header, o events.Outcome, size int64) {
	if o.Response.Truncated {
		size++
	}
	h.Set("Content-Length", strconv.FormatInt(size, 10))
}

// refuse answers for an API that gave no reply.
func refuse(w http.ResponseWriter, o events.Outcome) {
	h, status := w.Header(), http.StatusBadGateway
	if o.Status == events.ActionDenied || o.Status == events.ActionPending {
		status = http.StatusForbidden
	}
	h.Set("Content-Type", "application/json")
	// A retry would be a new action, which could repeat this one's effect or its wait for an approver.
	h.Set("X-Should-Retry", "false") // OpenAI's and Anthropic's SDKs
	h.Set("Stripe-Should-Retry", "false")
	describe(h, o)
	// npm shows the error below as [object Object].
	h.Set("Npm-Notice", "cordon: "+h.Get("Cordon-Reason"))
	body, _ := json.Marshal(map[string]any{ // it holds only text
		"error":   map[string]string{"code": string(o.Status), "message": o.Reason},
		"message": o.Reason, // where GitHub's SDKs look
		"action":  o.Action,
	})
	h.Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// flusher sends each write on at once.
type flusher struct{ http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}
