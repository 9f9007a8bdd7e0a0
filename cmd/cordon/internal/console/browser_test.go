//go:build linux

package console

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/cmd/cordon/internal/server"
	"github.com/cordon/cordon/cmd/cordon/internal/service/servicetest"
	"github.com/cordon/cordon/cmd/cordon/internal/token"
	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/testtool"
)

// TestPagesInChromium runs the cases in testdata, at each width against a Cordon of its own.
// CORDON_SCREENSHOTS names a folder for pictures of the pages, and CORDON_CASES a pattern of the cases to run.
func TestPagesInChromium(t *testing.T) {
	t.Parallel()
	sites, err := json.Marshal(map[string]any{"desktop": newStage(t), "phone": newStage(t)})
	check(t, err)
	_, err = os.ReadDir("testdata") // go test does not see what node reads, and would reuse a stale result
	check(t, err)
	cmd := exec.CommandContext(t.Context(), "node", "--test-reporter=spec", "testdata/browser.cjs")
	cmd.Env = append(os.Environ(), "NODE_PATH="+testtool.Need(t, testtool.Console).Modules(), "SITES="+string(sites),
		"CHROMIUM="+testtool.Program(t, "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"))
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Run())
}

func mocks() *http.ServeMux {
	tools := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	tools.AddTool(&mcp.Tool{Name: "create_issue", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "the project is archived"}}}, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	mux.HandleFunc("/v1/refunds", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for charge, status := range map[string]int{"ch_declined": 402, "ch_broken": 500} {
			if strings.Contains(string(body), charge) {
				http.Error(w, `{"error":{"message":"\u6b8b\u9ad8\u4e0d\u8db3"}}`, status)
				return
			}
		}
		_, _ = io.WriteString(w, `{"id":"re_1"}`)
	})
	return mux
}

// stage does for the cases what an agent, an operator or the passing of time would.
type stage struct {
	*servicetest.World
	policy  []byte
	refused atomic.Bool
}

// cue is the arguments of any of a stage's routes.
type cue struct {
	Request         events.Request
	Report          report.Report
	Caller, ID      string
	Key, Text       string
	On, Past, Drill bool
	DaysAgo, Seq    int
	Dollars         float64
}

func newStage(t *testing.T) map[string]string {
	configuration, err := os.ReadFile("testdata/cordon.yaml")
	check(t, err)
	policy, err := os.ReadFile("testdata/policy.cedar")
	check(t, err)
	s := &stage{World: servicetest.NewWith(t, string(configuration), string(policy), mocks()), policy: policy}
	s.Service.ConfigFault = func() error {
		return map[bool]error{true: errors.New("the files on disk were refused: cordon.yaml:3: unknown key")}[s.refused.Load()]
	}
	mux := http.NewServeMux()
	mux.Handle("/", server.New(server.Options{Service: s.Service, Console: New(s.Service), Concurrency: 1}))
	for name, act := range s.routes() {
		mux.HandleFunc("POST /stage/"+name, func(w http.ResponseWriter, r *http.Request) {
			var c cue
			var answer any
			err := json.NewDecoder(r.Body).Decode(&c)
			if err == nil {
				answer, err = act(r.Context(), c)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	return map[string]string{"url": web.URL, "token": s.Approver, "rival": s.Token(t, "rival", token.Approver)}
}

func (s *stage) routes() map[string]func(context.Context, cue) (any, error) {
	return map[string]func(context.Context, cue) (any, error){
		"run":    s.run,
		"alter":  s.alter,
		"posts":  func(context.Context, cue) (any, error) { return s.Posts(), nil },
		"refuse": func(_ context.Context, c cue) (any, error) { return s.refused.Swap(c.On), nil },
		"pause": func(ctx context.Context, c cue) (any, error) {
			return pause.Set(ctx, s.Store, c.On, "user:operator", c.Text)
		},
		"store": func(_ context.Context, c cue) (any, error) {
			path := filepath.Join(filepath.Dir(s.Supervisor.Config.Path), "reports", c.Key)
			written := time.Now().Add(time.Second).AddDate(0, 0, -c.DaysAgo) // a file's clock is coarse
			return nil, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.Text), 0o600), os.Chtimes(path, written, written))
		},
		"drill": func(ctx context.Context, c cue) (any, error) {
			c.Report.Version, c.Report.ID, c.Report.Backend, c.Report.Started = report.Version, run.NewID(), "linux", time.Now().AddDate(0, 0, -c.DaysAgo)
			return c.Report.ID, report.Record(ctx, s.Store, c.Report)
		},
		"spent": func(ctx context.Context, c cue) (any, error) {
			sort := time.Now().UTC().AddDate(0, 0, -c.DaysAgo).Format(time.DateOnly) + "/report/token:nightly"
			return s.Store.Commit(ctx, audit.Batch{Changes: []audit.Change{audit.Add(audit.Key{Partition: gate.PartitionSpent, Sort: sort}, int64(c.Dollars*1e6), 1e9)}})
		},
	}
}

// run with Past uses an earlier configuration, which had the task retired and gave approvers no time.
func (s *stage) run(ctx context.Context, c cue) (any, error) {
	cfg := *s.Supervisor.Config
	if c.Past {
		retired := cfg.Tasks["report"]
		retired.Name = "retired"
		cfg.Tasks = maps.Clone(cfg.Tasks)
		cfg.Tasks[retired.Name], cfg.Approvals.ExpireAfter = retired, config.Duration(time.Millisecond)
	}
	cordon, err := s.With(&cfg, s.policy)
	if err != nil {
		return nil, err
	}
	cordon.Supervisor.Drill = c.Drill
	result, err := cordon.Supervisor.Run(client.WithCaller(ctx, c.Caller), c.Request)
	return result, errors.Join(err, cordon.Recover(ctx))
}

// alter removes one of a run's entries behind Cordon's back.
func (s *stage) alter(ctx context.Context, c cue) (any, error) {
	db, err := sql.Open("sqlite", filepath.Join(s.Home, "audit.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "DELETE FROM entries WHERE chain = ? AND seq = ?", c.ID, c.Seq)
	return nil, err
}
