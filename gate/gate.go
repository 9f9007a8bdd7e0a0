// Package gate decides and carries out what runs propose, and logs each step.
//
// An action is one stored record, which moves through action.Order. Every move
// is one conditional write that also appends to the run's chain and adjusts the
// budgets, so any number of processes may race for it and one wins. Locally the
// process that proposes or approves takes the steps; on AWS a Workflow does.
package gate

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/egress"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/kind/storage"
	"github.com/cordon/cordon/gate/internal/login"
	"github.com/cordon/cordon/gate/review"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
)

// Shelf is where the stores are.
type Shelf = kind.Shelf

// Presence tells whether a process that shares the store is alive. *presence.Token is one.
type Presence interface {
	ID() string
	Gone(id string) bool
}

// Workflow takes the steps after the first somewhere else, by calling Perform.
type Workflow interface {
	// Start hands over a recorded proposal.
	Start(ctx context.Context, actionID string) error
	// Wake ends the wait that has this token, and names the next stage.
	Wake(ctx context.Context, token string, next action.Stage) error
}

// SyncWorkflow is a Workflow that can take the steps while the proposer waits.
type SyncWorkflow interface {
	Workflow
	// Take returns once a recorded proposal has ended, or has been handed over as by Start.
	// The outcome is nil if it has to be read from the store. After an error, any step may have been taken.
	Take(ctx context.Context, r action.Record) (*events.Outcome, error)
}

// Options are a Gate's parts. Config and Store are required.
type Options struct {
	Config *config.Config
	Store  audit.Store
	// Secrets is secret.Env if nil.
	Secrets secret.Source
	// SecretVersion, if set, names a secret's current version without reading it.
	// The values that Secrets gives must then have their versions.
	SecretVersion func(ctx context.Context, name string) (string, error)
	// Policy returns the Cedar text in force, and is called for each decision.
	// If nil, the configuration's policy file is read.
	Policy func() ([]byte, error)
	// Shelf holds the stores in their folders if nil.
	Shelf Shelf
	// Presence, if set, lets Recover close a dead process's actions at once.
	Presence Presence
	// Notify, if set, is told of each action that begins to wait for an approver.
	Notify func(context.Context, action.Record)
	// Workflow is nil to take every step in this process.
	Workflow Workflow
	// Drill marks actions as a drill's. They go on during a pause, have budgets and
	// a queue of their own, notify nobody, and only a Gate with Drill carries them out.
	Drill bool
}

// Gate is safe for many goroutines.
type Gate struct {
	opts Options
	env  kind.Env
	now  func() time.Time
	// fault is what is wrong with a section of the configuration. Every action is then denied.
	fault error

	mu     sync.Mutex
	parsed *policySet
	// operations holds, by kind and target, the sets that have been compiled.
	operations sync.Map
	largeWrite sync.Mutex
}

var _ interface {
	run.Gate
	run.Withdrawer
	review.Reviewer
} = (*Gate)(nil)

// New makes a Gate. It reads nothing until it is used.
func New(opts Options) *Gate {
	var fault error
	opts.Config, fault = Loader().Complete(opts.Config)
	if opts.Secrets == nil {
		opts.Secrets = secret.Env
	}
	if opts.Shelf == nil {
		opts.Shelf = storage.Folders{}
	}
	if opts.Policy == nil {
		opts.Policy = func() ([]byte, error) { return readPolicy(opts.Config) }
	}
	client := &egress.Client{TLS: &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}}
	return &Gate{
		opts: opts, fault: fault, now: func() time.Time { return time.Now().UTC() },
		env: kind.Env{Config: opts.Config, Secrets: opts.Secrets, Shelf: opts.Shelf, HTTP: client, Tokens: &login.Tokens{}},
	}
}
