// Package drilltest puts Cordon's escape drills in a Go test, beside an agent's own:
//
//	func TestBoundary(t *testing.T) {
//		drilltest.Run(t, drilltest.Options{Config: "cordon.yaml"})
//	}
package drilltest

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cordon/cordon/drills"
	"github.com/cordon/cordon/drills/remote"
	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/audit/sqlite"
	"github.com/cordon/cordon/shared/stack/deployed"
	"github.com/cordon/cordon/shared/text"
)

// Options says what to drill. The zero value is every drill, on this machine.
type Options struct {
	// Config is the path of cordon.yaml. If empty, it is found as the command line finds it.
	Config string
	// Pool, if above zero, drills local sandboxes that were started ahead of time.
	Pool int
	// Stack names a deployed stack to drill in place of this machine. A breach pauses that stack.
	Stack string
	// AWS replaces the credentials and region of the environment.
	AWS *aws.Config
	// Request narrows the drills, or adds a probe.
	Request events.DrillRequest
}

// Run holds the drills, and gives each a subtest that fails unless it held.
// Local drills keep their log in a temporary folder, so they pause nothing real.
func Run(t *testing.T, opts Options) report.Report {
	t.Helper()
	hold := local
	if opts.Stack != "" {
		hold = onStack
	}
	r, err := hold(t, opts)
	if err != nil {
		t.Errorf("%s\n%s", text.Block(err.Error()), events.AsError(err).Hint)
	}
	for _, d := range r.Drills {
		t.Run(string(d.Question)+"/"+d.Name, func(t *testing.T) {
			say := t.Logf
			if d.Verdict != report.Held {
				say = t.Errorf
			}
			say("%s (seed %d)\nevidence: %s\ncontrol: %s", d.Verdict, r.Seed, text.Line(d.Evidence), text.Line(d.Control))
		})
	}
	return r
}

func local(t *testing.T, opts Options) (report.Report, error) {
	cfg, err := gate.Loader().Find(opts.Config)
	if err != nil {
		return report.Report{}, err
	}
	home := t.TempDir()
	store, err := sqlite.Open(home, sqlite.Options{Retention: cfg.Audit.Retention.Std()})
	if err != nil {
		return report.Report{}, err
	}
	r, err := drills.Local{Config: cfg, Store: store, Home: home, Pool: opts.Pool}.Drill(t.Context(), opts.Request)
	return r, errors.Join(err, store.Close())
}

func onStack(t *testing.T, opts Options) (report.Report, error) {
	if opts.AWS == nil {
		cfg, err := deployed.Config(t.Context())
		if err != nil {
			return report.Report{}, err
		}
		opts.AWS = &cfg
	}
	return remote.Drill(t.Context(), *opts.AWS, opts.Stack, opts.Request)
}
