package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/channel"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/runner/internal/proxy"
)

// maxNotices bounds the refusals that the runner adds to the code's stderr.
const maxNotices = 10

// front is how the code's clients find the runner.
type front struct {
	address string
	server  *http.Server
	site    atomic.Pointer[proxy.Site]
	// mirrors listen where the task's APIs on the loopback interface are, outside.
	mirrors []net.Listener
}

func (r *runner) listen() (stop func(), err error) {
	r.site.Store(&proxy.Site{})
	r.server = &http.Server{
		Handler: newServer(r), ConnContext: proxy.ConnContext,
		MaxHeaderBytes: 32 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	listener, err := r.serveAt("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r.address = listener.Addr().String()
	return func() { _ = r.server.Close() }, nil
}

func (f *front) serveAt(address string) (net.Listener, error) {
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // Go's default for listeners, and slow to set up
	network := "tcp4"
	if strings.HasPrefix(address, "[") {
		network = "tcp6"
	}
	listener, err := plain.Listen(context.Background(), network, address)
	if err == nil {
		go func() { _ = f.server.Serve(proxy.Listener{Listener: listener, Site: f.site.Load}) }() // it ends only by Close
	}
	return listener, err
}

func (r *runner) authorityFile() string { return filepath.Join(r.folder.lib, "proxy", "authority.pem") }

// wgetFile holds settings for wget, which takes its authorities from no variable.
func (r *runner) wgetFile() string { return filepath.Join(r.folder.lib, "proxy", "wgetrc") }

// route makes the job's APIs answer at their own URLs. If one of them is HTTPS, the
// run's authority is made when a client first opens its file or begins a handshake.
func (r *runner) route(routes proxy.Routes) error {
	site := &proxy.Site{Routes: routes, Refused: r.notices()}
	if hosts := routes.SecureHosts(); len(hosts) > 0 {
		site.Authority = sync.OnceValues(func() (*proxy.Authority, error) { return proxy.NewAuthority(hosts) })
		err := writeOnOpen(r.authorityFile(), func(file *os.File) {
			if err := r.writeAuthorities(file, site); err != nil {
				site.Refused(fmt.Errorf("HTTPS cannot work in this run: %w", err))
			}
		})
		if err = errors.Join(err, os.WriteFile(r.wgetFile(), []byte("ca_certificate = "+r.authorityFile()+"\n"), 0o644)); err != nil {
			return err
		}
	}
	r.site.Store(site)
	for _, mirror := range r.mirrors {
		_ = mirror.Close() // it was for a guess at the job
	}
	r.mirrors = nil
	for _, address := range routes.Addresses(true) {
		// Where the port cannot be had, the API still has its base URL.
		if mirror, err := r.serveAt(strings.Replace(address, "localhost", "127.0.0.1", 1)); err == nil {
			r.mirrors = append(r.mirrors, mirror)
		}
	}
	return nil
}

// writeAuthorities writes the run's own, and then those that vouch for the hosts that it reaches directly.
func (r *runner) writeAuthorities(file io.Writer, site *proxy.Site) error {
	authority, err := site.Authority()
	var roots []byte
	if err == nil && r.Roots != "" {
		roots, err = os.ReadFile(r.Roots)
	}
	if err == nil {
		_, err = file.Write(slices.Concat(authority.PEM, roots))
	}
	return err
}

// notices returns a function that writes each new refusal to the run's stderr.
func (r *runner) notices() func(error) {
	var mu sync.Mutex
	told := map[string]bool{}
	return func(refusal error) {
		mu.Lock()
		defer mu.Unlock()
		if line := "cordon: " + refusal.Error() + "\n"; !told[line] && len(told) < maxNotices {
			told[line] = true
			_ = r.conn.Send(channel.Frame{Type: channel.TypeStderr, Body: []byte(line)}) // the client is refused all the same
		}
	}
}

// pointClients sets the variables that lead HTTP clients to the runner.
func (r *runner) pointClients(vars map[string]string, job channel.Job, routes proxy.Routes) {
	for _, api := range job.APIs {
		vars["CORDON_API_"+config.EnvName(api)] = "http://" + r.address + proxy.Prefix + api
	}
	direct := strings.Join(append([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, r.Direct...), ",")
	for name, value := range map[string]string{"http_proxy": "http://" + r.address, "https_proxy": "http://" + r.address, "no_proxy": direct} {
		vars[name], vars[strings.ToUpper(name)] = value, value
	}
	hooks := filepath.Dir(r.authorityFile())
	vars["CORDON_REACH"] = routes.Reach()
	if len(routes) > 0 || job.Language == events.Node {
		vars["NODE_OPTIONS"] = strings.TrimSpace(vars["NODE_OPTIONS"] + " --require " + filepath.Join(hooks, "route.cjs"))
	}
	if len(routes) == 0 {
		return
	}
	vars["CORDON_HOSTS"] = strings.Join(routes.Addresses(false), " ")
	helper, rest, _ := strings.Cut(vars["PYTHONPATH"], ":")
	vars["PYTHONPATH"] = strings.TrimSuffix(helper+":"+hooks+":"+rest, ":")
	if len(routes.SecureHosts()) > 0 {
		for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
			vars[name] = r.authorityFile()
		}
		vars["SYSTEM_WGETRC"] = r.wgetFile()
		// Node.js then reads SSL_CERT_FILE when it first needs it. NODE_EXTRA_CA_CERTS would slow every start.
		vars["NODE_OPTIONS"] += " --use-openssl-ca"
	}
}
