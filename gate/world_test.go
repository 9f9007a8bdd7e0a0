package gate

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/audittest"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
)

const worldConfig = `
project: world
stores: {files: {dir: files}}
boards: {team: {kind: webhook, secret: hook, private: true}}
apis:
  paid: {url: "%s/v1", secret: key, cost: 0.01, private: true}
  shop:
    url: "%[1]s"
    private: true
    operations:
      refund:
        request: POST /refunds
        input: {amount: long, charge: string, reason: optional string}
        limit: {sum: amount, per_run: 100000, per_day: 200000}
      search: {request: GET /search, input: {max: decimal, exact: bool, tags: set}, limit: {per_run: 2}}
      chat: {request: POST /chat, other_fields: any, cost: 0.05, meter: {usage.tokens: 10}}
tools:
  kit: {url: "%[1]s/mcp", secret: key, private: true, cost: 0.01, timeout: 20s}
  signed: {url: "%[1]s/mcp", secret: key, private: true, oauth: {token_url: "%[1]s/token", client_id: cordon}}
  adder:
    url: "%[1]s/mcp"
    private: true
    operations: {add: {tool: add, input: {a: long, b: long}, limit: {sum: a, per_day: 10}}}
data: {customers: {dir: .}}
tasks:
  t: {stores: [files], boards: [team], apis: [paid, shop], tools: [kit, signed, adder], data: [customers], budget: {per_day: 0.10}}
  other: {apis: [shop]}
`

const worldPolicy = `
@id("calls") permit (principal, action == Action::"api.call", resource);
@id("held") @approval("required") permit (principal, action == Action::"api.call", resource) when { context.path == "/held" };
@id("large-refunds") @approval("required") permit (principal, action == Action::"api.call", resource == Api::"shop")
when { context.operation has refund && context.operation.refund.amount > 50000 };
@id("files") permit (principal, action == Action::"storage.write", resource) when { context.key != "closed" };
@id("posts") permit (principal, action == Action::"board.post", resource) unless { context.text like "*password*" };
`

// world is a store, a mock API and one open run, which any number of gates can share.
type world struct {
	t       testing.TB
	cfg     *config.Config
	store   audit.Store
	url     string
	run     run.Info
	policy  string
	secrets map[string]string
	// serve, if set, answers in the mock's place.
	serve http.HandlerFunc
	// mcp answers at /mcp.
	mcp     http.Handler
	effects atomic.Int32
	// late is how far ahead the gates' clocks are.
	late atomic.Int64
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, store: audittest.Open(t), policy: worldPolicy}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" {
			w.mcp.ServeHTTP(out, r)
			return
		}
		w.effects.Add(1)
		if _, err := io.Copy(io.Discard, r.Body); err == nil && w.serve != nil {
			w.serve(out, r)
		}
	}))
	t.Cleanup(server.Close)
	w.secrets = map[string]string{"key": "the-api-key", "hook": server.URL + "/the-hook-token"}
	w.url = server.URL
	w.configure()
	w.openRun()
	return w
}

func (w *world) configure() {
	var err error
	w.cfg, err = Loader().Parse(filepath.Join(w.t.TempDir(), config.FileName), fmt.Appendf(nil, worldConfig, w.url))
	w.check(err)
}

// copy shares the store, the mock and the run, and has files and secrets of its own.
func (w *world) copy() *world {
	other := &world{t: w.t, store: w.store, url: w.url, run: w.run, policy: w.policy, secrets: maps.Clone(w.secrets)}
	other.configure()
	return other
}

func (w *world) openRun() {
	w.run = run.Info{RunID: run.NewID(), Task: "t"}
	w.commit(audit.Put(run.Accepting(w.run.RunID).Key, audit.Absent, []byte("{}")))
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) commit(c audit.Change) {
	w.t.Helper()
	_, err := w.store.Commit(context.Background(), audit.Batch{Changes: []audit.Change{c}})
	w.check(err)
}

func (w *world) gate(changes ...func(*Options)) *Gate {
	opts := Options{Config: w.cfg, Store: w.store, Secrets: secret.Fixed(w.secrets), Policy: func() ([]byte, error) { return []byte(w.policy), nil }}
	for _, change := range changes {
		change(&opts)
	}
	g := New(opts)
	g.now = func() time.Time { return time.Now().UTC().Add(time.Duration(w.late.Load())) }
	return g
}

func call(path string) events.Proposal {
	return events.Proposal{Kind: events.KindAPICall, Target: "paid", Method: "POST", Path: path, Body: []byte("payload")}
}

func refund(amount int) events.Proposal {
	return events.Proposal{
		Kind: events.KindAPICall, Target: "shop", Method: "POST", Path: "/refunds", Body: fmt.Appendf(nil, "charge=ch_1&amount=%d", amount),
		Headers: map[string][]string{"Content-Type": {"application/x-www-form-urlencoded"}, "Idempotency-Key": {run.NewID()}},
	}
}

func post(text string) events.Proposal {
	return events.Proposal{Kind: events.KindBoardPost, Target: "team", Body: []byte(text)}
}

func (w *world) propose(g *Gate, p events.Proposal, status events.ActionStatus, reason string) events.Outcome {
	w.t.Helper()
	o, err := g.Propose(w.t.Context(), w.run, p)
	w.check(err)
	w.expect(o.Action, status, reason)
	return o
}

func (w *world) expect(a events.Action, status events.ActionStatus, reason string) {
	w.t.Helper()
	if a.Status != status || !strings.Contains(a.Reason, reason) {
		w.t.Fatalf("got %s (%s), want %s (%s)", a.Status, a.Reason, status, reason)
	}
}

func (w *world) expectEffects(n int32) {
	w.t.Helper()
	if got := w.effects.Load(); got != n {
		w.t.Fatalf("%d effects, want %d", got, n)
	}
}

// own is the key of the world's own copy of a counter.
func own(partition, sort string) audit.Key { return keyIn(partition, config.Scoped("world", sort)) }

func (w *world) expectSpent(want config.Money) {
	w.t.Helper()
	item, _ := w.store.Get(context.Background(), own(PartitionBudget+"t", dayOf(time.Now().UTC())))
	if config.Money(item.Count) != want {
		w.t.Fatalf("spent %v, want %v", config.Money(item.Count), want)
	}
}

// entries counts the run's entries by kind.
func (w *world) entries() map[string]int {
	chain, err := w.store.Chain(context.Background(), w.run.RunID)
	if err != nil {
		w.t.Error(err)
	}
	counts := map[string]int{}
	for _, e := range chain {
		counts[e.Kind]++
	}
	return counts
}

var ada = action.Approver{Verified: "user:ada"}

// twice is a Workflow that delivers each stage twice at once, and otherwise
// retries and settles as the state machine does.
type twice struct{ gate *Gate }

func (f *twice) Start(ctx context.Context, id string) error {
	return f.Wake(ctx, id, action.StageDecide)
}

func (f *twice) Wake(ctx context.Context, id string, stage action.Stage) error {
	for stage != "" {
		job := Job{Stage: stage, ActionID: id, Token: id}
		var both sync.WaitGroup
		if stage != action.StageCarryOut { // there a duplicate would turn done into unknown
			both.Go(func() { _, _ = f.gate.Perform(ctx, job) })
		}
		r, err := f.gate.Perform(ctx, job)
		if both.Wait(); err != nil {
			r, err = f.gate.Perform(ctx, job)
		}
		if err != nil {
			_, err = f.gate.Perform(ctx, Job{Stage: action.StageSettle, ActionID: id})
			return err
		}
		if r.Waiting {
			break
		}
		stage = r.Step.Stage()
	}
	return nil
}

// bothDrivers runs test with the steps taken in process, and by a workflow.
func bothDrivers(t *testing.T, test func(t *testing.T, driver func(*Options))) {
	t.Run("in process", func(t *testing.T) { test(t, func(*Options) {}) })
	t.Run("workflow", func(t *testing.T) {
		test(t, func(o *Options) {
			flow := &twice{}
			o.Workflow = flow
			flow.gate = New(*o)
		})
	})
}
