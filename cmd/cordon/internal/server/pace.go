package server

import (
	"io"
	"net/http"
	"slices"
	"time"
)

// slowestRate, in bytes a second, is what a request's body must average once the idle timeout has passed.
const slowestRate = 32 << 10

// pace keeps a slow client from holding a place for ever. The timeouts of
// http.Server cannot, since a run may rightly take 14 minutes. Errors from
// setting a deadline are dropped: the read or write that follows fails too.
func pace(w http.ResponseWriter, r *http.Request, idleTimeout time.Duration) (http.ResponseWriter, *http.Request) {
	conn := http.NewResponseController(w)
	if r.ContentLength != 0 {
		due := time.Now().Add(idleTimeout)
		_ = conn.SetReadDeadline(due) // also covers a body that no handler reads
		r = r.WithContext(r.Context())
		r.Body = &pacedBody{ReadCloser: r.Body, conn: conn, idleTimeout: idleTimeout, due: due}
	}
	return pacedWriter{w, conn, idleTimeout}, r
}

type pacedBody struct {
	io.ReadCloser
	conn        *http.ResponseController
	idleTimeout time.Duration
	due         time.Time
}

func (b *pacedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch err {
	case nil:
		b.due = b.due.Add(time.Duration(n) * time.Second / slowestRate)
		if latest := time.Now().Add(b.idleTimeout); b.due.After(latest) {
			b.due = latest
		}
		_ = b.conn.SetReadDeadline(b.due)
	case io.EOF:
		// From here the server reads only to learn of a disconnection, and would take a timeout for one.
		_ = b.conn.SetReadDeadline(time.Time{})
	}
	return n, err
}

type pacedWriter struct {
	http.ResponseWriter
	conn        *http.ResponseController
	idleTimeout time.Duration
}

func (w pacedWriter) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, 64<<10) {
		_ = w.conn.SetWriteDeadline(time.Now().Add(3 * w.idleTimeout))
		n, err := w.ResponseWriter.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap lets an http.ResponseController flush.
func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
