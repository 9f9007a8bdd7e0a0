package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/reload"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/local"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/sqlite"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/sandbox/linux"
)

// app is what every command shares: the global flags, and the back end that
// they choose. Each part is opened on first use, from one goroutine.
type app struct {
	configPath, stack string
	json              bool
	stdin             io.Reader
	stdout, stderr    io.Writer
	started           bool

	cfg     *config.Config
	boxes   *linux.Backend
	cordon  *local.Cordon
	home    *sqlite.Store // set by homeStore
	live    *reload.Live  // set by stayReady
	remote  stackState
	closers []func() error
}

func (a *app) config() (_ *config.Config, err error) {
	if a.cfg == nil {
		a.cfg, err = gate.Loader().Find(a.configPath)
	}
	return a.cfg, err
}

// backend returns the Linux sandbox, without opening the log.
func (a *app) backend() (*linux.Backend, error) {
	if a.boxes != nil {
		return a.boxes, nil
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	home, err := config.Home()
	if err != nil {
		return nil, err
	}
	if a.boxes, err = linux.New(cfg, home); err == nil {
		a.onClose(func() error { a.boxes.Close(); return nil })
	}
	return a.boxes, err
}

// local returns Cordon on this machine, whatever --stack says.
func (a *app) local(ctx context.Context) (*local.Cordon, error) {
	if a.cordon != nil {
		return a.cordon, nil
	}
	backend, err := a.backend()
	if err != nil {
		return nil, err
	}
	home, err := config.Home()
	if err != nil {
		return nil, err
	}
	if a.cordon, err = local.Open(ctx, a.cfg, local.Options{Home: home, Backend: backend}); err == nil {
		a.onClose(a.cordon.Leave)
	}
	return a.cordon, err
}

// client returns what runs code: the stack if one is named, else this machine.
func (a *app) client(ctx context.Context) (client.Client, error) {
	if a.stack != "" {
		return a.stackClient(ctx)
	}
	if a.live != nil {
		return a.live, nil
	}
	c, err := a.local(ctx)
	if err != nil {
		return nil, err
	}
	return c.Supervisor, nil
}

// store returns the audit log: the stack's if one is named, else this machine's.
func (a *app) store(ctx context.Context) (audit.Store, error) {
	if a.stack != "" {
		return a.stackStore(ctx)
	}
	c, err := a.local(ctx)
	if err != nil {
		return nil, err
	}
	return c.Store, nil
}

// onClose has f called when the command has returned, the latest first.
func (a *app) onClose(f func() error) { a.closers = append(a.closers, f) }

func (a *app) close() (err error) {
	for _, f := range slices.Backward(a.closers) {
		err = errors.Join(err, f())
	}
	return err
}

// completeTasks offers the configuration's tasks to the shell.
func (a *app) completeTasks(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	cfg, err := a.config()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return cfg.TaskNames(), cobra.ShellCompDirectiveNoFileComp
}
