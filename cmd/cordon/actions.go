package main

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/review"
	"github.com/cordon/cordon/gate/review/remote"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/text"
)

func gateCommands(a *app) []*cobra.Command {
	actions := &cobra.Command{
		Use:   "actions",
		Short: "List actions, and approve or deny pending ones",
		Example: `  cordon actions list --status pending
  cordon actions show 01kd9rv2b8f4w7h1s5j9e3a6gp
  cordon actions approve 01kd9rv2b8f4w7h1s5j9e3a6gp`,
	}
	actions.AddCommand(actionsListCommand(a), actionsShowCommand(a), verdictCommand(a, true), verdictCommand(a, false), spendCommand(a), limitsCommand(a))
	return []*cobra.Command{actions, policyCommand(a), pauseCommand(a, true), pauseCommand(a, false)}
}

// reviewer returns the approval queue: the stack's if one is named, else this machine's.
func (a *app) reviewer(ctx context.Context) (review.Reviewer, error) {
	if a.live != nil {
		return a.live.Current().Gate, nil
	}
	if a.stack == "" {
		c, err := a.local(ctx)
		if err != nil {
			return nil, err
		}
		return c.Gate, nil
	}
	s, err := a.deployed(ctx)
	if err != nil {
		return nil, err
	}
	outputs, err := s.Need(stack.OutputReviewURL)
	if err != nil {
		return nil, err
	}
	return remote.Client{URL: outputs[0], AWS: s.AWS}, nil
}

// localUser names the user by what the kernel says, and not by the environment.
func localUser() string {
	uid := strconv.Itoa(os.Getuid())
	if u, err := user.LookupId(uid); err == nil {
		return "user:" + u.Username
	}
	return "uid:" + uid
}

func actionsListCommand(a *app) *cobra.Command {
	var f review.Filter
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List actions, the newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := a.reviewer(cmd.Context())
			if err != nil {
				return err
			}
			f.Status = events.ActionStatus(strings.ToLower(string(f.Status)))
			records, err := r.List(cmd.Context(), f)
			if err != nil {
				return err
			}
			if len(records) == cmp.Or(f.Limit, review.MaxList) {
				defer a.note("there may be more: add --before %s", records[len(records)-1].ID)
			}
			return a.printActions(records)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.Status), "status", "", "only those with this `status`: pending, done, denied, failed or unknown")
	flags.StringVar(&f.Task, "task", "", "only those of this `task`")
	flags.StringVar(&f.RunID, "run", "", "only those of the run with this `id`")
	flags.StringVar(&f.Before, "before", "", "only those older than the action with this `id`")
	flags.IntVar(&f.Limit, "limit", review.MaxList, "at most this `number`")
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // it fails only for an unknown flag
	return cmd
}

func (a *app) printActions(records []action.Record) error {
	if a.json {
		return a.printJSON(records)
	}
	if len(records) == 0 {
		a.note("there are no such actions")
		return nil
	}
	rows := [][]string{{"ID", "PROPOSED", "TASK", "STATUS", "ACTION", "TARGET", "CALLER", "REQUEST"}}
	for _, r := range records {
		summary := []rune(cmp.Or(r.Meaning, r.Summary))
		if len(summary) > 60 {
			summary = append(summary[:59], '…')
		}
		request := string(summary)
		if len(r.Repeats) > 0 {
			request = "REPEAT: " + request
		}
		rows = append(rows, []string{r.ID, r.Proposed.Local().Format(time.DateTime), r.Task, string(r.Status), r.Kind, r.Target, cmp.Or(r.Caller, "-"), request})
	}
	return a.table(rows)
}

func verdictCommand(a *app, approve bool) *cobra.Command {
	var comment string
	cmd := &cobra.Command{
		Use:   "deny ID",
		Short: "Deny a pending action; the agent sees your comment",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			reviewer, err := a.reviewer(cmd.Context())
			if err != nil {
				return err
			}
			rule := reviewer.Deny
			if approve {
				rule = reviewer.Approve
			}
			r, err := rule(cmd.Context(), args[0], action.Approver{Verified: localUser()}, comment)
			if err != nil {
				return err
			}
			if a.json {
				err = a.printJSON(r)
			} else {
				a.say("%s", text.Line(r.Kind+" to "+r.Target+": "+outcomeOf(r)))
			}
			if err == nil && approve && r.Status != events.ActionDone && r.Status != events.ActionPending {
				return exitStatus(1)
			}
			return err
		},
		ValidArgsFunction: a.completePending,
	}
	if approve {
		cmd.Use, cmd.Short = "approve ID", "Approve a pending action, and carry it out"
		cmd.Long = "Approve records your decision and returns once the action has been carried out.\n" +
			"It exits with 1 if the action was then denied, or failed.\n" +
			"If a secret is missing or the policy file is invalid, the action stays pending: fix that and approve again.\n" +
			"Without --stack, this command sends the action itself, so set the target's CORDON_SECRET_* variable."
	}
	cmd.Flags().StringVarP(&comment, "comment", "m", "", "`text` to record with the decision")
	return cmd
}

func outcomeOf(r action.Record) string {
	outcome := string(r.Status)
	switch {
	case r.Reason != "":
		outcome += ": " + r.Reason
	case r.Reply != nil:
		outcome += ": the API answered " + strconv.Itoa(r.Reply.Status)
	case r.Status == events.ActionPending:
		outcome += ": it is being carried out"
	}
	return outcome
}

func (a *app) completePending(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if r, err := a.reviewer(cmd.Context()); err == nil && len(args) == 0 {
		records, _ := r.List(cmd.Context(), review.Filter{Status: events.ActionPending}) // a shell has nowhere to show an error
		for _, r := range records {
			ids = append(ids, r.ID+"\t"+text.Line(r.Kind+" to "+r.Target)+map[bool]string{true: " (a repeat)"}[len(r.Repeats) > 0])
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func spendCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "spend",
		Short: "Show what each task has spent or reserved today (UTC)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := a.reviewer(cmd.Context())
			if err != nil {
				return err
			}
			spends, err := r.Spend(cmd.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(spends)
			}
			rows := [][]string{{"TASK", "TODAY", "PER DAY", "PER RUN"}}
			for _, s := range spends {
				rows = append(rows, []string{s.Task, s.Today.String(), budgetOf(s.PerDay), budgetOf(s.PerRun)})
			}
			return a.table(rows)
		},
	}
}

func budgetOf(limit *config.Money) string {
	if limit == nil {
		return "no limit"
	}
	return limit.String()
}
