//go:build linux

package server

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/cordon/cordon/events"
)

// stillWorks runs code, and checks that nothing else ran and that nothing is held.
func (s *site) stillWorks(t *testing.T) {
	t.Helper()
	eventually(t, "the server holds nothing", func() bool { return s.server.bodies.held.Load() == 0 && len(s.server.queue.admitted) == 0 })
	if r := decode[events.Result](t, s.ask(t, s.Agent, "POST /v1/runs", bash("echo up"))); r.Stdout != "up\n" || len(s.Runs(t, "")) != 1 {
		t.Errorf("afterwards a run gave %+v, and the runs are %v", r, s.Runs(t, ""))
	}
}

func TestBadRequests(t *testing.T) {
	s := start(t, Options{})
	const run = "POST /v1/runs"
	for _, c := range []struct {
		line, body string
		status     int
		code       events.Code
		cause      string
	}{
		{run, "", 400, events.CodeInvalid, "no body"},
		{run, `{"code": "print(1)"`, 400, events.CodeInvalid, "bad JSON"},
		{run, `code=print(1)`, 400, events.CodeInvalid, "bad JSON"},
		{run, `{"code": "1"} {"code": "2"}`, 400, events.CodeInvalid, "more data"},
		{run, strings.Repeat("[", 1<<20), 400, events.CodeInvalid, "bad JSON"},
		{run, `null`, 400, events.CodeInvalid, "code is empty"},
		{run, `{"code": "1", "lang": "bash"}`, 400, events.CodeInvalid, `unknown field "lang"`},
		{run, `{"code": "1", "files": [{"path": "a", "contents": ""}]}`, 400, events.CodeInvalid, `unknown field "contents"`},
		{run, `{"code": "1", "timeout_ms": "5s"}`, 400, events.CodeInvalid, "timeout_ms"},
		{run, `{"code": "1", "timeout_ms": 9000000000000000000}`, 400, events.CodeInvalid, "above the limit"},
		{run, `{"code": "1", "files": [{"path": "a", "content": "a,b"}]}`, 400, events.CodeInvalid, "base64"},
		{run, `{"code": "1", "files": [{"path": "../a"}]}`, 400, events.CodeInvalid, `"../a"`},
		{run, "{\"code\": \"print('\xe9')\"}", 400, events.CodeInvalid, "not UTF-8"},
		{run, `{"code": "1", "language": "ruby"}`, 400, events.CodeUnknownLanguage, "ruby"},
		{run, bash(strings.Repeat("#", events.MaxCodeBytes+1)), 413, events.CodeTooLarge, "1 MiB"},
		{"GET /v1/runs?limit=0", "", 400, events.CodeInvalid, "limit"},
		{"GET /v1/runs?state=ok", "", 400, events.CodeInvalid, `unknown parameter "state"`},
		{"GET /v1/runs?status=fine", "", 400, events.CodeInvalid, "fine"},
		{"GET /v1/runs?status=ok&status=lost", "", 400, events.CodeInvalid, "twice"},
		{"GET /v1/runs?before=a+b", "", 400, events.CodeInvalid, "before"},
		{"GET /v1/runs?task=%zz", "", 400, events.CodeInvalid, "query"},
		{"GET /v1/actions?status=fine", "", 400, events.CodeInvalid, "fine"},
		{"GET /v1/runs/%00", "", 404, events.CodeNotFound, "no run"},
		{"GET /v1/actions/..%2Fx", "", 404, events.CodeNotFound, "no action"},
		{"GET /v1/run", "", 404, events.CodeNotFound, "no route"},
		{"DELETE /v1/runs", "", 405, events.CodeMethod, "POST or GET"},
	} {
		t.Run(fmt.Sprintf("%s %.40s", c.line, c.body), func(t *testing.T) { s.ask(t, s.Agent, c.line, c.body).refused(t, c.status, c.code, c.cause) })
	}
	s.stillWorks(t)
}

func TestBadTokens(t *testing.T) {
	s := start(t, Options{})
	decode[[]events.RunSummary](t, s.ask(t, s.Stranger, "GET /v1/runs", ""))
	check(t, s.Service.Tokens.Revoke("stranger"))
	for header, cause := range map[string]string{
		"": "no token", "Bearer": "no token", s.Agent: "no token", "Basic " + s.Agent: "no token",
		"Bearer " + s.Agent + "x": "wrong", "Bearer " + s.Stranger: "revoked",
	} {
		req := s.request(t.Context(), "", "POST /v1/runs", bash("true"))
		req.Header.Set("Authorization", header)
		r := do(req)
		if r.refused(t, 401, events.CodeUnauthorized, cause); r.header.Get("WWW-Authenticate") == "" || strings.Contains(r.body, s.Agent) {
			t.Errorf("%q was answered with %v %s", header, r.header, r.body)
		}
	}
	s.stillWorks(t)
}

func TestOnlyKnownHostsAreAnswered(t *testing.T) {
	s := start(t, Options{Hosts: []string{"cordon.example"}})
	for host, want := range map[string]int{
		"localhost:8750": 200, "[::1]:8750": 200, "Cordon.example": 200,
		"rebound.example": 403, "localhost.rebound.example": 403, "127.0.0.1.rebound.example:8750": 403,
	} {
		req := s.request(t.Context(), s.Agent, "GET /v1/tasks", "")
		req.Host = host
		if r := do(req); r.status != want {
			t.Errorf("%s: got %d %s, want %d", host, r.status, r.body, want)
		}
	}
}

// raw sends the head of a request, lets body go on with it, and reads the answer.
func (s *site) raw(t *testing.T, secret, line, framing string, body func(io.Writer)) reply {
	conn, err := net.Dial("tcp", s.addr)
	check(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n", line, secret, framing)
	check(t, err)
	go body(conn)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer res.Body.Close()
	return read(res)
}

func TestOversizedBodies(t *testing.T) {
	s := start(t, Options{})
	s.raw(t, s.Agent, "POST /v1/runs", fmt.Sprint("Content-Length: ", maxRunBody+1), func(io.Writer) {}).refused(t, 413, events.CodeTooLarge, "larger than the limit")
	s.raw(t, s.Approver, "POST /v1/actions/x/deny", "Transfer-Encoding: chunked", func(w io.Writer) {
		_, _ = fmt.Fprintf(w, "%x\r\n%s\r\n0\r\n\r\n", maxCommentBody+1, strings.Repeat(" ", maxCommentBody+1))
	}).refused(t, 413, events.CodeTooLarge, "larger than the limit")

	s.server.bodies.held.Add(allBodies)
	s.ask(t, s.Agent, "POST /v1/runs", bash(strings.Repeat("#", smallBody))).refused(t, 429, events.CodeCapacity, "large requests")
	s.server.bodies.held.Add(-allBodies)
	s.stillWorks(t)
}

func TestSlowBodies(t *testing.T) {
	s := start(t, Options{Patience: 2 * time.Second})
	stall := func(w io.Writer) { _, _ = io.WriteString(w, "{") }
	drip := func(w io.Writer) {
		for err := error(nil); err == nil; time.Sleep(100 * time.Millisecond) {
			_, err = io.WriteString(w, " ")
		}
	}
	s.raw(t, s.Agent, "POST /v1/runs", "Content-Length: 100000", stall).refused(t, 408, events.CodeSlow, "too slowly")
	s.raw(t, s.Agent, "POST /v1/runs", "Content-Length: 100000", drip).refused(t, 408, events.CodeSlow, "too slowly")
	s.raw(t, "wrong", "POST /v1/runs", "Content-Length: 100000", stall).refused(t, 401, events.CodeUnauthorized, "wrong")
	s.stillWorks(t)
	if r := decode[events.Result](t, <-s.begin(t.Context(), "sleep 3")); r.Status != events.StatusOK {
		t.Errorf("a run that outlasted the server's patience gave %+v", r)
	}
}

func TestTheIdempotencyHeader(t *testing.T) {
	s := start(t, Options{})
	send := func(body string) reply {
		req := s.request(t.Context(), s.Agent, "POST /v1/runs", body)
		req.Header.Set("Idempotency-Key", "once")
		return do(req)
	}
	if first, again := decode[events.Result](t, send(bash("true"))), decode[events.Result](t, send(bash("true"))); !again.Replayed || again.RunID != first.RunID {
		t.Errorf("first %+v\nagain %+v", first, again)
	}
	send(bash("false")).refused(t, 409, events.CodeIdempotencyMismatch, "")
	send(`{"code": "1", "idempotency_key": "other"}`).refused(t, 400, events.CodeInvalid, "differ")
}

// FuzzParseRequest holds that a body is refused as the caller's fault, or else means the same when it is sent on.
func FuzzParseRequest(f *testing.F) {
	for _, seed := range []string{
		`{"code": "1"}`, "\ufeff{\"code\": \"\\ud83d\"}", `{"code": "1", "files": [{"path": "a", "content": "AA=="}, {"path": "a/b"}]}`,
		`{"code": "1", "stdin_base64": "/w==", "timeout_ms": 1e3}`, `{"code": "1", "filename": "../x"}`, `[`, "\xff",
	} {
		f.Add([]byte(seed), "key")
	}
	f.Fuzz(func(t *testing.T, body []byte, key string) {
		req, err := parseRequest(body, key)
		if err != nil {
			if status := events.AsError(err).Code.HTTPStatus(); status != 400 && status != 413 {
				t.Fatalf("%v has the status %d", err, status)
			}
			return
		}
		if !utf8.ValidString(key) {
			return // JSON would alter it, so the clients refuse to send it on
		}
		sent, _ := json.Marshal(req)
		again, err := parseRequest(sent, key)
		if err != nil || again.Code != req.Code || again.IdempotencyKey != req.IdempotencyKey || !bytes.Equal(again.Input(), req.Input()) || len(again.Files) != len(req.Files) {
			t.Fatalf("%+v became %+v: %v", req, again, err)
		}
	})
}

func FuzzReadBody(f *testing.F) {
	for _, size := range []int{0, 1, 511, 512, 513, 1024, 1025} {
		f.Add(make([]byte, size), uint16(1024), size%2 == 0)
		f.Add(make([]byte, size), uint16(size), size%2 == 1)
	}
	f.Fuzz(func(t *testing.T, sent []byte, limit uint16, declared bool) {
		req := httptest.NewRequest("POST", "/", iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(sent))))
		if declared {
			req.ContentLength = int64(len(sent))
		}
		var quota bodyQuota
		got, release, err := quota.read(call{Request: req}, int64(limit))
		release()
		if over := len(sent) > int(limit); over != events.HasCode(err, events.CodeTooLarge) || !over && !bytes.Equal(got, sent) || quota.held.Load() != 0 {
			t.Fatalf("%d bytes with a limit of %d gave %d, left %d held: %v", len(sent), limit, len(got), quota.held.Load(), err)
		}
	})
}
