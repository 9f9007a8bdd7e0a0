// Package local puts Cordon together on one Linux machine: the SQLite log, the
// Linux sandbox, the gate and the supervisor.
package local

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/audit/sqlite"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/presence"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/sandbox/linux"
)

// Options says where a Cordon keeps its state and what it runs code in.
type Options struct {
	// Home is the folder of state.
	Home string
	// Backend, if nil, is made for the configuration. Either way Close closes it.
	Backend *linux.Backend
	// Secrets is secret.Env if nil.
	Secrets secret.Source
}

// Cordon is the whole product in this process. Many may share one Home.
type Cordon struct {
	Store      *sqlite.Store
	Backend    *linux.Backend
	Supervisor *run.Supervisor
	Gate       *gate.Gate

	opts     *Options
	presence *presence.Token
	notices  *notices
}

// Open starts a Cordon, and closes what dead processes left open.
func Open(ctx context.Context, cfg *config.Config, opts Options) (_ *Cordon, err error) {
	if opts.Secrets == nil {
		opts.Secrets = secret.Env
	}
	if cfg, err = gate.Loader().Complete(cfg); err != nil {
		return nil, err
	}
	c := &Cordon{Backend: opts.Backend, opts: &opts, notices: &notices{secrets: opts.Secrets}}
	if c.Backend == nil {
		if c.Backend, err = linux.New(cfg, opts.Home); err != nil {
			return nil, err
		}
	}
	if c.Store, err = sqlite.Open(opts.Home, sqlite.Options{Retention: cfg.Audit.Retention.Std()}); err != nil {
		return nil, events.Errorf(events.CodeAudit, "%w", err)
	}
	if c.presence, err = presence.Hold(opts.Home); err != nil {
		return nil, errors.Join(events.Errorf(events.CodeAudit, "the state folder cannot be locked: %w", err), c.Store.Close())
	}
	c.assemble(cfg, nil)
	// A log that cannot be written can still be read and verified.
	if err := c.Recover(ctx); err != nil {
		slog.Warn("what an earlier process left open cannot be closed", "error", err)
	}
	return c, nil
}

func (c *Cordon) assemble(cfg *config.Config, policy func() ([]byte, error)) {
	notify := func(_ context.Context, r action.Record) { c.notices.add(cfg, r) }
	c.Gate = gate.New(gate.Options{Config: cfg, Policy: policy, Store: c.Store, Secrets: c.opts.Secrets, Presence: c.presence, Notify: notify})
	c.Supervisor = &run.Supervisor{Config: cfg, Store: c.Store, Backend: c.Backend, Gate: c.Gate, Data: linux.Data(cfg.Data), Owner: c.presence.ID(), Owners: c.presence}
}

// With returns a Cordon on the same log, with another configuration and a policy
// that is never read again. Close only its Backend, once its runs have returned.
func (c *Cordon) With(cfg *config.Config, policy []byte) (_ *Cordon, err error) {
	if cfg, err = gate.Loader().Complete(cfg); err != nil {
		return nil, err
	}
	next := &Cordon{Store: c.Store, opts: c.opts, presence: c.presence, notices: c.notices}
	if next.Backend, err = linux.New(cfg, c.opts.Home); err != nil {
		return nil, err
	}
	next.assemble(cfg, func() ([]byte, error) { return policy, nil })
	return next, nil
}

// endTime is longer than a live supervisor can take to record a run's end.
const endTime = 5 * time.Minute

// Recover ends the runs and actions of processes that have died or could not
// record their end, as on a full disk, and the actions that have expired.
// It also removes the content that is past its retention.
func (c *Cordon) Recover(ctx context.Context) error {
	_, err := run.CloseLost(ctx, c.Store, func(open run.Open) bool {
		return c.presence.Gone(open.Owner) || time.Since(open.Deadline) > endTime
	})
	return errors.Join(err, c.Gate.Recover(ctx), c.Store.Sweep(ctx))
}

// Leave is a quicker Close, for a process that is about to exit.
func (c *Cordon) Leave() error {
	defer c.Backend.Close()
	defer c.notices.sending.Wait()
	return c.Store.Leave()
}

// Close is called once every run has returned.
func (c *Cordon) Close() error {
	defer c.Backend.Close()
	defer c.notices.sending.Wait()
	return errors.Join(c.Store.Close(), c.presence.Close())
}
