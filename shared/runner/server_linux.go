package runner

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/channel"
)

// server is the code's side of the runner: the cordon modules call it, and so
// does any HTTP client that asks for an API.
type server struct {
	*runner
	// quota bounds the payloads held at once, which the run's memory limit does not count. It weighs
	// calls as the supervisor does, which would otherwise stop reading while replies wait for a Taken.
	quota *semaphore.Weighted
}

func newServer(r *runner) *server {
	return &server{runner: r, quota: semaphore.NewWeighted(channel.CallRoom)}
}

// ServeHTTP routes on the raw URI: a mux would tidy the path, and the gate must
// see it as the code wrote it.
func (s *server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	call, isCall, err := s.site.Load().Find(req, s.address)
	if err != nil {
		_, _ = io.Copy(io.Discard, req.Body) // or the client could see a reset in place of the reason
		refuse(w, events.Outcome{Action: events.Action{Status: events.ActionDenied, Reason: err.Error()}})
		return
	}
	weight := int64(channel.CallWeight + events.MaxWriteBytes) // a chunked body may have any size
	if req.ContentLength >= 0 {
		weight = channel.CallWeight + min(req.ContentLength, events.MaxWriteBytes)
	}
	if s.quota.Acquire(req.Context(), weight) != nil {
		return
	}
	release := func(keep int64) {
		s.quota.Release(weight - keep)
		weight = keep
	}
	defer release(0)
	body, excess, err := readBody(req)
	if err != nil {
		return // the code hung up
	}
	release(channel.CallWeight + int64(len(body)))
	payload := channel.Frame{Type: channel.TypePropose, Body: body, Size: excess}

	if isCall {
		s.call(w, req, call, payload)
		return
	}
	switch req.URL.Path {
	case "/propose":
		err = s.propose(w, req, payload)
	case "/read":
		err = s.read(w, req)
	case "/list":
		err = s.list(w, req)
	default:
		err = events.Errorf(events.CodeNotFound, "this is not an API's base URL; use the variable CORDON_API_<NAME>")
	}
	if err != nil {
		refusal := events.AsError(err)
		http.Error(w, refusal.Message, refusal.Code.HTTPStatus())
	}
}

// readBody returns the body, or only its size if no action could take it.
func readBody(req *http.Request) (body []byte, excess int64, err error) {
	switch {
	case req.ContentLength < 0:
		body, err = io.ReadAll(io.LimitReader(req.Body, events.MaxWriteBytes))
	case req.ContentLength <= events.MaxWriteBytes:
		body = make([]byte, req.ContentLength)
		_, err = io.ReadFull(req.Body, body)
	}
	if err != nil {
		return nil, 0, err
	}
	if excess, err = io.Copy(io.Discard, req.Body); excess > 0 {
		return nil, excess + int64(len(body)), err
	}
	return body, 0, err
}

// submit proposes p. If the reply comes in parts, they go to the writer that begin returns.
func (s *server) submit(req *http.Request, p events.Proposal, wait string, payload channel.Frame, begin beginner) (outcome events.Outcome, body []byte, err error) {
	if wait != "" {
		seconds, err := strconv.ParseFloat(wait, 64)
		if err != nil || !(seconds >= 0) {
			return outcome, nil, events.Errorf(events.CodeInvalid, "wait is %q; give a number of seconds", wait)
		}
		p.WaitMS = int64(min(seconds, events.MaxTimeout.Seconds()) * 1000)
	}
	if payload.Proposal, err = json.Marshal(p); err != nil {
		return outcome, nil, err
	}
	reply, err := s.calls.ask(req.Context(), payload, begin)
	if err == nil && reply.Outcome == nil {
		err = errors.New("the supervisor gave no outcome")
	}
	if err != nil {
		return outcome, nil, err
	}

	return *reply.Outcome, reply.Body, nil
}

// propose answers the cordon modules with one line of JSON, then any API reply's body.
func (s *server) propose(w http.ResponseWriter, req *http.Request, payload channel.Frame) error {
	q := req.URL.Query()
	p := events.Proposal{
		Kind: q.Get("kind"), Target: q.Get("target"), Key: q.Get("key"), Overwrite: q.Get("overwrite") == "true",
		Method: q.Get("method"), Path: q.Get("path"),
	}
	headers := http.Header{}
	for _, header := range q["header"] {
		name, value, _ := strings.Cut(header, ":")
		headers.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	p.Headers = headers
	if p.Path == "" || p.Path[0] == '?' {
		p.Path = "/" + p.Path
	}
	begun := false
	begin := func(o events.Outcome, size int64) io.Writer {
		line, _ := json.Marshal(o) // it has just been decoded
		describe(w.Header(), o)
		// If a part fails, the reply is shorter than this, which the modules check.
		w.Header().Set("Content-Length", strconv.FormatInt(int64(len(line))+1+size, 10))
		_, _ = w.Write(append(line, '\n')) // it fails only if the code has hung up
		begun = true
		return w
	}
	outcome, body, err := s.submit(req, p, q.Get("wait"), payload, begin)
	if begun {
		return nil
	}
	if q.Has("result") && outcome.Response != nil {
		body = toolResult(body)
	}
	if err == nil {
		_, _ = begin(outcome, int64(len(body))).Write(body)
	}
	return err
}

func describe(h http.Header, o events.Outcome) {
	h.Set("Cordon-Outcome", string(o.Status))
	h.Set("Cordon-Action", o.ID)
	if o.Response != nil && o.Response.Truncated {
		h.Set("Cordon-Truncated", "true")
	}
	if o.Reason != "" {
		h.Set("Cordon-Reason", strings.Trim(strconv.QuoteToASCII(strings.ReplaceAll(o.Reason, `"`, "'")), `"`))
	}
}

func (s *server) read(w http.ResponseWriter, req *http.Request) error {
	q := req.URL.Query()
	part, size, err := s.Data.Read(req.Context(), q.Get("name"), q.Get("key"), 0)
	if err != nil {
		return err
	}
	// If a later part fails, the reply is shorter than this, which the modules check.
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	for offset, now := int64(0), size; err == nil && now == size && len(part) > 0; {
		offset += int64(len(part))
		if _, err := w.Write(part); err != nil || offset >= size {
			break
		}
		part, now, err = s.Data.Read(req.Context(), q.Get("name"), q.Get("key"), offset)
	}
	return nil
}

// list answers with one key a line. A key that read would refuse is left out.
func (s *server) list(w http.ResponseWriter, req *http.Request) error {
	q := req.URL.Query()
	keys, err := s.Data.List(req.Context(), q.Get("name"), q.Get("prefix"))
	for _, key := range keys {
		if err == nil && events.CheckPath(key) == nil {
			_, _ = io.WriteString(w, key+"\n")
		}
	}
	return err
}
