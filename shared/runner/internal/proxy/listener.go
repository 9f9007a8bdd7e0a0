package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// Site is what a run's code can ask for.
type Site struct {
	Routes
	// Authority returns the same one each time. It is nil unless a route is HTTPS.
	Authority func() (*Authority, error)
	// Refused is told why a tunnel was refused. Some clients, such as curl, do not show it.
	Refused func(error)
}

// Listener gives an http.Server plain HTTP, whether a client speaks that, or
// TLS, or first asks for a tunnel. A tunnel ends here too: nothing is dialled.
// The server's ConnContext must be this package's.
type Listener struct {
	net.Listener
	Site func() *Site
}

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted}
	c.open = sync.OnceValues(func() (net.Conn, error) { return l.Site().open(accepted) })
	return c, nil
}

// conn finds out what its client speaks when it is first used, so that a silent one holds up no other.
type conn struct {
	net.Conn
	open func() (net.Conn, error)
}

func (c *conn) Read(p []byte) (int, error) {
	inner, err := c.open()
	if err != nil {
		return 0, io.EOF
	}
	return inner.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	inner, err := c.open()
	if err != nil {
		return 0, err
	}
	return inner.Write(p)
}

// peeked is a connection whose first bytes have been looked at.
type peeked struct {
	net.Conn
	in *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.in.Read(b) }

const (
	tunnelRequest = "CONNECT "
	tlsHandshake  = 0x16
	maxTunnelHead = 32 << 10
)

func (s *Site) open(c net.Conn) (net.Conn, error) {
	opening := &io.LimitedReader{R: c, N: maxTunnelHead}
	defer func() { opening.N = math.MaxInt64 }()
	in := bufio.NewReader(opening)
	first, err := in.Peek(len(tunnelRequest)) // no request or handshake is shorter
	if string(first) == tunnelRequest {
		if err = s.tunnel(c, in); err == nil {
			first, err = in.Peek(1)
		}
	}
	if err == nil && first[0] == tlsHandshake && s.Authority != nil {
		authority, err := s.Authority()
		if err != nil {
			return nil, err
		}
		return tls.Server(peeked{c, in}, authority.TLS), nil
	}
	return peeked{c, in}, err
}

func (s *Site) tunnel(c net.Conn, in *bufio.Reader) error {
	req, err := http.ReadRequest(in)
	if err != nil {
		return err
	}
	if s.serves(address(&url.URL{Host: req.Host})) {
		_, err := io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
		return err
	}
	refusal := s.refuse(strings.TrimSuffix(req.Host, ":443"))
	s.Refused(refusal)
	// Clients show the status line of a refused tunnel, and never its body.
	_, _ = fmt.Fprintf(c, "HTTP/1.1 403 %v\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", refusal)
	return refusal
}

type connKey struct{}

// ConnContext is for the field of http.Server.
func ConnContext(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

func scheme(req *http.Request) string {
	if c, ok := req.Context().Value(connKey{}).(*conn); ok {
		inner, _ := c.open() // a request has been read from it
		if _, secure := inner.(*tls.Conn); secure {
			return "https"
		}
	}
	return "http"
}
