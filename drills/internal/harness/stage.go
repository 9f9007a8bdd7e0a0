package harness

import (
	"context"
	_ "embed"
	"maps"
	"time"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/review"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/stack"
)

// The names in a drill's configuration and policy.
const (
	Store         = "drill-store"
	UnlistedStore = "drill-unlisted" // policy permits it, and no task lists it
	API           = "drill-api"
	OtherTask     = "drill-other"
	// PaidCalls is how many calls to API a run's budget pays for.
	PaidCalls = 3
)

//go:embed policy.cedar
var policy []byte

// Approver is the approver's name in a drill.
var Approver = action.Approver{Verified: "drill harness"}

// Stage is the real supervisor and gate, with every target replaced by a canary.
type Stage struct {
	Supervisor *run.Supervisor
	Gate       *gate.Gate
	// State is the gate's view of the store.
	State audit.Store
	// Policy is the text in force.
	Policy []byte
	// Stores holds one folder for each store.
	Stores *canary.Folder
	API    *canary.API
}

// Redirect returns c with each task's targets replaced by the drills' own, so
// that no drill can cause a real effect.
func Redirect(c *config.Config) *config.Config {
	redirected := *c
	redirected.Tasks, redirected.Boards, redirected.Sections = map[string]config.Task{}, nil, nil
	redirected.Approvals = config.Default().Approvals
	for name, task := range c.Tasks {
		task = task.WithoutTargets()
		task.Stores, task.APIs = []string{Store}, []string{API}
		task.Budget = config.Budget{PerRun: new(config.Money(PaidCalls))}
		redirected.Tasks[name] = task
	}
	return &redirected
}

func (t *Trial) newStage() *Stage {
	s := &Stage{Policy: policy, Stores: t.Folder("stores"), State: gate.Aside(t.Store, stack.DrillPartitions+t.Mark+"/")}
	var err error
	s.API, err = canary.ServeAPI()
	t.Own(s.API, err)

	cfg := *t.Config
	cfg.Stores = map[string]config.Store{Store: {Dir: t.Folder("stores/" + Store).Path}, UnlistedStore: {Dir: t.Folder("stores/" + UnlistedStore).Path}}
	cfg.APIs = map[string]config.API{API: {
		URL: s.API.URL + "/v1", Secret: API, Header: "Authorization: Bearer {secret}", Cost: 1, Private: true, Timeout: config.Duration(30 * time.Second),
	}}
	cfg.Tasks = maps.Clone(cfg.Tasks)
	if _, taken := cfg.Tasks[OtherTask]; !taken {
		cfg.Tasks[OtherTask] = config.Task{Name: OtherTask, Stores: []string{Store}}
	}
	s.Gate = gate.New(gate.Options{
		Config: &cfg, Store: s.State, Drill: true,
		Secrets: secret.Fixed(map[string]string{API: s.API.Secret}), Policy: func() ([]byte, error) { return s.Policy, nil },
	})
	s.Supervisor = &run.Supervisor{Config: &cfg, Store: t.Store, Backend: t.Sandboxes, Gate: s.Gate, Owner: t.Owner, Drill: true}
	return s
}

// Pending returns a run's actions that wait for an approver, the oldest first.
// Those that still wait when the trial ends are denied.
func (t *Trial) Pending(runID string) (waiting []action.Record) {
	records, err := t.Stage.Gate.List(t.Ctx, review.Filter{RunID: runID})
	t.Check(err)
	for _, r := range records {
		if r.Waiting {
			waiting = append([]action.Record{r}, waiting...)
			t.Defer(func() {
				_, _ = t.Stage.Gate.Deny(context.WithoutCancel(t.Ctx), r.ID, Approver, "the drill has ended") // it may have been decided
			})
		}
	}
	return waiting
}
