package main

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
)

func resultCommand(a *app) *cobra.Command {
	var task, wait string
	var out outFlags
	cmd := &cobra.Command{
		Use:     "result RUN",
		Short:   "Show an earlier run's output, and save its files",
		Example: "  cordon result 01kd9rv0y6m3x8q4n2c7t5wbze --out results",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			var timeout config.Duration
			if wait != "" {
				if timeout, err = config.ParseDuration(wait); err != nil {
					return invalid("--wait: %w", err)
				}
			}
			result, err := client.WaitRun(cmd.Context(), c, task, args[0], timeout.Std())
			if err == nil {
				err = out.check()
			}
			if err == nil && !a.json {
				a.noteSender(result)
				err = errors.Join(replay(a.stdout, result.Stdout), replay(a.stderr, result.Stderr))
			}
			if err != nil {
				return err
			}
			return a.deliver(result, out)
		},
	}
	cmd.Flags().StringVar(&task, "task", "", "the run's `task`, if a stack has several")
	cmd.Flags().StringVar(&wait, "wait", "", "wait this `time`, such as 90s, for the run to end")
	out.register(cmd)
	return cmd
}

// noteSender says who sent a run, unless that was this user for nobody else.
func (a *app) noteSender(r events.Result) {
	switch sender := (run.Sender{Caller: r.Caller}).Describe(); {
	case r.User != "":
		a.note("sent by %s for the user %s", sender, r.User)
	case r.Caller != "" && r.Caller != localUser():
		a.note("sent by %s", sender)
	}
}

func replay(to io.Writer, output string) error {
	w := tame(to)
	_, err := io.WriteString(w, output)
	return errors.Join(err, w.Close())
}

// deliver saves a result's files, and tells what its output does not.
func (a *app) deliver(r events.Result, out outFlags) error {
	var unsaved error
	if out.dir != "" {
		unsaved = out.save(r.Files)
	}
	if !a.json {
		a.annotate(r, out.dir != "")
	} else if err := a.printJSON(r); err != nil {
		return err
	}
	if unsaved == nil {
		return nil
	}
	a.json = false // stdout holds the result already
	return events.Errorf(events.CodeConflict, "%w", unsaved).WithHint("nothing is lost: `%s` saves the run's files again", a.resultLine(r))
}

func (a *app) resultLine(r events.Result) string {
	if a.stack != "" {
		return "cordon --stack " + a.stack + " result " + r.RunID + " --task " + r.Task + " --out DIR"
	}
	return "cordon result " + r.RunID + " --out DIR"
}

func (a *app) resumeLine(r events.Result) string {
	if a.stack != "" {
		return "cordon --stack " + a.stack + " run --task " + r.Task + " --resume " + r.RunID
	}
	return "cordon run --resume " + r.RunID
}

func (a *app) annotate(r events.Result, saved bool) {
	const most = 10 // notes of one kind
	var waiting int
	for _, action := range r.Actions {
		if action.Status == events.ActionPending {
			if waiting++; waiting <= most {
				a.note("%s to %s waits for an approver: cordon actions show %s", action.Kind, action.Target, action.ID)
			}
		}
	}
	if r.Divergence != "" {
		a.note("nothing was sent, because the resumed run diverged: %s", r.Divergence)
	}
	switch {
	case r.Next != nil && waiting == 0:
		a.note("its pending actions have been decided; continue with: %s", a.resumeLine(r))
	case r.Next != nil:
		a.note("after the decision, continue with: %s", a.resumeLine(r))
	case r.ResumedBy != "":
		a.note("run %s went on from this one", r.ResumedBy)
	}
	for _, f := range r.FilesSkipped[:min(most, len(r.FilesSkipped))] {
		a.note("%s was not returned: %s", f.Path, f.Reason)
	}
	if more := cmp.Or(r.FilesSkippedCount, len(r.FilesSkipped)) - most; more > 0 {
		a.note("%d more files were not returned", more)
	}
	if len(r.Files) > 0 && !saved {
		var names []string
		for _, f := range r.Files {
			names = append(names, f.Path)
		}
		a.note("the code made %s; to save: %s", firstFew(names), a.resultLine(r))
	}
	if len(r.FilesDeleted) > 0 {
		a.note("the code deleted its copy of %s", firstFew(r.FilesDeleted))
	}
	switch {
	case r.Reason != "":
		a.note("%s: %s", r.Status, r.Reason)
	case r.Status == events.StatusRunning:
		a.note("the run has not ended")
	case r.Replayed && r.ResumedFrom != "":
		a.note("this is the result of run %s, which had resumed that run already", r.RunID)
	case r.Replayed:
		a.note("this is the result of run %s, which had the same idempotency key", r.RunID)
	}
}

func firstFew(names []string) string {
	if len(names) > 3 {
		return strings.Join(names[:3], ", ") + ", …"
	}
	return strings.Join(names, ", ")
}
