package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/merkle"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/stack/deployed"
)

func auditCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read and verify the log of every run and action",
		Example: `  cordon audit list
  cordon audit show last
  cordon audit verify`,
	}
	cmd.AddCommand(
		auditListCommand(a), auditShowCommand(a), auditBlobCommand(a), auditExportCommand(a),
		auditVerifyCommand(a), auditReceiptCommand(a), auditKeyCommand(a), auditCheckpointCommand(a),
	)
	for _, sub := range cmd.Commands() {
		run := sub.RunE
		sub.RunE = func(cmd *cobra.Command, args []string) error { return a.explainLog(run(cmd, args)) }
	}
	return []*cobra.Command{cmd}
}

// explainLog gives an error of the log a code and a hint.
func (a *app) explainLog(err error) error {
	_, said := errors.AsType[exitStatus](err)
	_, damaged := errors.AsType[*audit.DamageError](err)
	refusal, coded := errors.AsType[*events.Error](err)
	switch {
	case err == nil, said:
		return err
	case damaged, errors.Is(err, merkle.ErrDamaged):
		return events.Errorf(events.CodeAudit, "%w", err).WithHint("`cordon audit verify` names all that is wrong")
	case coded && (refusal.Code != events.CodeAudit || refusal.Unwrap() == nil || a.stack == ""):
		return err
	case coded:
		err = refusal.Unwrap()
	}
	if a.stack != "" {
		return deployed.Explain("reading the audit log", err)
	}
	return events.Errorf(events.CodeAudit, "%w", err)
}

// period is the flags --since and --until.
type period struct{ since, until string }

func (p *period) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.since, "since", "", "only from this `time` on: 2026-12-01, 2026-12-01T09:00:00+01:00, or an age such as 2h or 7d")
	cmd.Flags().StringVar(&p.until, "until", "", "only before this `time`; one without a zone is in UTC")
}

func (p period) parse() (since, until time.Time, err error) {
	if since, err = parseMoment("--since", p.since); err == nil {
		until, err = parseMoment("--until", p.until)
	}
	if err == nil && !until.IsZero() && !since.Before(until) {
		err = invalid("--since %s is not before --until %s", timeline.Clock(since), timeline.Clock(until))
	}
	return since, until, err
}

func parseMoment(flag, value string) (time.Time, error) {
	if value = strings.TrimSpace(value); value == "" {
		return time.Time{}, nil
	}
	stamp := strings.ToUpper(strings.Replace(value, " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, stamp); err == nil {
			return t, nil
		}
	}
	if age, err := config.ParseDuration(strings.TrimSuffix(value, " ago")); err == nil {
		return time.Now().Add(-age.Std()), nil
	}
	return time.Time{}, invalid("%s %q is not a time", flag, value).
		WithHint("write a date as 2026-12-01, a moment as 2026-12-01T09:00:00Z, or an age as 30m, 2h or 7d")
}

func runStatuses() []string {
	return []string{
		string(events.StatusOK), string(events.StatusError), string(events.StatusTimeout),
		string(events.StatusOutOfMemory), string(events.StatusLost), string(events.StatusRunning),
	}
}

func auditListCommand(a *app) *cobra.Command {
	var f run.Filter
	var when period
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List runs, the newest first",
		Example: `  cordon audit list --task report --since 24h
  cordon audit list --caller token:nightly --user ada --since 7d
  cordon audit list --status lost --limit 0 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if f.Since, f.Until, err = when.parse(); err != nil {
				return err
			}
			f.Before = strings.ToLower(f.Before)
			_, notID := ulid.ParseStrict(f.Before)
			switch {
			case f.Status != "" && !slices.Contains(runStatuses(), string(f.Status)):
				return invalid("%q is not a run's status", f.Status).WithHint("use one of %s", strings.Join(runStatuses(), ", "))
			case f.Limit < 0:
				return invalid("--limit cannot be negative").WithHint("0 lists every run")
			case f.Before != "" && notID != nil:
				return invalid("--before %q is not a run's id", f.Before).WithHint("for a time, use --until")
			}
			return a.listRuns(cmd.Context(), f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Project, "project", "", "only runs of this `project`, and those from before there were projects")
	flags.StringVar(&f.Task, "task", "", "only runs of this `task`")
	flags.StringVar(&f.Caller, "caller", "", "only runs of this `caller`, as the list shows it: token:NAME, user:NAME or an IAM ARN")
	flags.StringVar(&f.User, "user", "", "only runs that served this `user`")
	flags.StringVar((*string)(&f.Status), "status", "", "only runs with this `status`: "+strings.Join(runStatuses(), ", "))
	flags.IntVar(&f.Limit, "limit", 50, "at most `n` runs; 0 for all")
	flags.StringVar(&f.Before, "before", "", "only runs before this `run`, which gives the next page")
	when.register(cmd)
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // the flags exist
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(runStatuses(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) listRuns(ctx context.Context, f run.Filter) error {
	store, err := a.store(ctx)
	if err != nil {
		return err
	}
	limit := f.Limit
	if limit > 0 && limit < math.MaxInt {
		f.Limit++ // one more shows whether there is another page
	}
	runs, err := run.List(ctx, store, f)
	if err != nil {
		return err
	}
	if limit > 0 && len(runs) > limit {
		runs = runs[:limit]
		defer a.note("there are more; for the next page add --before %s", runs[limit-1].RunID)
	}
	if a.json {
		return a.printJSON(runs)
	}
	if len(runs) == 0 {
		a.note("no runs were found")
		if f.Caller != "" && !strings.Contains(f.Caller, ":") {
			a.note("a caller is written like token:%s or user:%[1]s", f.Caller)
		}
		return nil
	}
	rows := [][]string{{"RUN", "STARTED", "TASK", "LANGUAGE", "STATUS", "EXIT", "TIME", "CALLER", "USER", "PROJECT"}}
	for _, r := range runs {
		exit, took := strconv.Itoa(r.ExitCode), timeline.Duration(r.DurationMS).String()
		if r.Status == events.StatusRunning {
			exit, took = "-", "-"
		}
		if r.Drill {
			r.Task += " (a drill)"
		}
		rows = append(rows, []string{
			r.RunID, timeline.Clock(r.Started), r.Task, string(r.Language), string(r.Status), exit, took,
			cmp.Or(r.Caller, "-"), cmp.Or(r.User, "-"), cmp.Or(r.Project, "-"),
		})
	}
	return a.table(rows)
}

// chainNamed reads a command's RUN: an id in either case, or "last".
func chainNamed(ctx context.Context, store audit.Store, name string) (string, error) {
	if name = strings.ToLower(strings.TrimSpace(name)); name != "last" {
		return name, nil
	}
	runs, err := run.List(ctx, store, run.Filter{Limit: 1})
	if err != nil {
		return "", err
	}
	if len(runs) == 0 {
		return "", events.Errorf(events.CodeNotFound, "there has been no run yet")
	}
	return runs[0].RunID, nil
}
