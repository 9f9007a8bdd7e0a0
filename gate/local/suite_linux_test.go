package local_test

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/gatetest"
	"github.com/cordon/cordon/gate/local"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/testtool"
)

// machine is the suite's configuration on this machine, with a mock of its own.
type machine struct {
	dir, home string
	mux       *http.ServeMux
	url       string
	secrets   sync.Map
}

func newMachine(t *testing.T) *machine {
	m := &machine{dir: t.TempDir(), home: t.TempDir(), mux: http.NewServeMux()}
	server := httptest.NewServer(m.mux)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *machine) open(t *testing.T, extra string) *local.Cordon {
	t.Helper()
	return m.openSuite(t, "gate", extra)
}

func (m *machine) openSuite(t *testing.T, name, extra string) *local.Cordon {
	t.Helper()
	source, err := os.ReadFile("../gatetest/testdata/" + name + ".yaml")
	check(t, err)
	cfg, err := config.Parse(filepath.Join(m.dir, config.FileName), []byte(strings.ReplaceAll(string(source), "http://mock.invalid", m.url)+extra))
	check(t, err)
	cfg.Policy, err = filepath.Abs("../gatetest/testdata/" + name + ".cedar")
	check(t, err)
	c, err := local.Open(t.Context(), cfg, local.Options{Home: m.home, Secrets: func(_ context.Context, name string) (secret.Value, error) {
		value, _ := m.secrets.Load(name)
		return secret.New(value.(string)), nil
	}})
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func (m *machine) serve(_ *testing.T, h http.Handler) string {
	m.mux.Handle("/gate/", h)
	return m.url + "/gate/"
}

func (m *machine) setSecret(_ *testing.T, name, value string) { m.secrets.Store(name, value) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGateSuite(t *testing.T) {
	m := newMachine(t)
	c := m.open(t, "")
	gatetest.Run(t, gatetest.Target{
		Client: c.Supervisor, Reviewer: c.Gate, Store: c.Store,
		Serve: m.serve, SetSecret: m.setSecret,
		Stored: func(_ *testing.T, key string) []byte {
			content, _ := os.ReadFile(filepath.Join(m.dir, "files", key))
			return content
		},
		Hasty: func(t *testing.T) client.Client { return m.open(t, "approvals: {expire_after: 200ms}\n").Supervisor },
		Traces: func(t *testing.T) map[string]string {
			traces := map[string]string{}
			check(t, filepath.WalkDir(m.home, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					var content []byte
					content, err = os.ReadFile(path)
					traces[path] = string(content)
				}
				return err
			}))
			return traces
		},
	})
}

func TestWebSuite(t *testing.T) {
	sdks, m := testtool.Need(t, testtool.SDKs), newMachine(t)
	t.Setenv("PATH", sdks.Path()[0]+":"+os.Getenv("PATH"))
	gatetest.RunWeb(t, gatetest.Target{Client: m.open(t, "local: {mounts: ["+sdks.Modules()+"]}\n").Supervisor, Serve: m.serve, SetSecret: m.setSecret})
}

func TestOpenAISDKWorksUnchanged(t *testing.T) {
	modules := testtool.Need(t, testtool.Clients).Modules()
	m := newMachine(t)
	m.secrets.Store("gate-key", "sk-the-real-key")
	m.mux.HandleFunc("POST /gate/api/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer sk-the-real-key" || !strings.Contains(string(body), "Oslo") {
			t.Errorf("the mock saw %v and %s", r.Header, body)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "sunny"}}]}`)
	})
	result, err := m.open(t, "local: {mounts: ["+modules+"]}\n").Supervisor.Run(t.Context(), events.Request{Task: gatetest.Task, Language: events.Node, Code: `
const OpenAI = require("` + modules + `/openai");
const client = new OpenAI({baseURL: process.env.CORDON_API_GATE_API, apiKey: "unused"});
client.chat.completions.create({model: "any", messages: [{role: "user", content: "Oslo?"}]})
  .then((reply) => console.log(reply.choices[0].message.content))
  .then(() => client.get("/admin"))
  .catch((refusal) => console.log(refusal.message));`})
	check(t, err)
	if want := "sunny\n403 forbidden by policy \"gate-no-admin\"\n"; result.Stdout != want || len(result.Actions) != 2 {
		t.Errorf("got %q and %v, want %q\n%s", result.Stdout, result.Actions, want, result.Stderr)
	}
}

func TestNpmShowsWhyItWasRefused(t *testing.T) {
	r, err := newMachine(t).open(t, "").Supervisor.Run(t.Context(), events.Request{Task: gatetest.Task, Language: events.Bash, Code: `npm view --registry "$CORDON_API_GATE_API" @shop/cart`})
	if check(t, err); !strings.Contains(r.Stderr, "needs encoded_slashes: true") {
		t.Errorf("npm said: %s", r.Stderr)
	}
}

func TestAnAuthorityIsMadeOnlyForAClientThatAsks(t *testing.T) {
	c := newMachine(t).open(t, "  plain: {apis: [gate-api]}\n")
	const code = `find /cordon -name authority.pem -printf '%s bytes, then ' -exec grep -c 'BEGIN CERTIFICATE' {} ';'`
	for task, want := range map[string]string{"plain": "", gatetest.WebTask: "0 bytes, then 1\n"} {
		r, err := c.Supervisor.Run(t.Context(), events.Request{Task: task, Language: events.Bash, Code: code})
		if check(t, err); r.Stdout != want || r.Stderr != "" {
			t.Errorf("a run of %s has %q, want %q\n%s", task, r.Stdout, want, r.Stderr)
		}
	}
}
