package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/text"
)

func policyReplayCommand(a *app) *cobra.Command {
	var file, since string
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Show which logged actions a policy file would decide differently",
		Long: "Replay asks the policies again about each logged action of this project, with the input that was recorded.\n" +
			"With --stack it reads that stack's log. Budgets and limits play no part.",
		Example: "  cordon policy replay --policy stricter.cedar --since 7d",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.replayPolicy(cmd.Context(), file, since) },
	}
	draftFlag(cmd, &file)
	cmd.Flags().StringVar(&since, "since", "", "only actions since this `time`: a date, or an age such as 7d")
	return cmd
}

func (a *app) replayPolicy(ctx context.Context, file, since string) error {
	cfg, err := a.configWith(file)
	if err != nil {
		return err
	}
	r := gate.Replay{Config: cfg}
	if r.Since, err = parseMoment("--since", since); err != nil {
		return err
	}
	if r.Store, err = a.store(ctx); err != nil {
		return err
	}
	r.Table = r.Store.(audit.Table) // both stores are

	// There may be more changes than fit in memory, so the array is written as they come.
	before := "["
	r.Changed = func(c gate.Change) error {
		if !a.json {
			a.say("%s", text.Line(fmt.Sprintf("%s  %s: %s to %s: was %s, now %s", c.ID, c.Task, c.Kind, c.Target, c.Was, decidedBy(string(c.Now), c.Policies))))
			return nil
		}
		line, err := json.Marshal(c)
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "%s\n  %s", before, line)
		}
		before = ","
		return err
	}
	counts, err := r.Run(ctx)
	if err != nil {
		return err
	}
	report := a.say
	if a.json {
		a.say("%s", map[bool]string{true: "[]", false: "\n]"}[counts.Changed == 0])
		report = a.note
	}
	report("%d of %d actions would be decided differently", counts.Changed, counts.Replayed)
	if counts.Unrecorded+counts.Expired+counts.Unjudged > 0 {
		report("not replayed: %d with no recorded input, %d whose input has expired or was not kept, %d that never reached the policies",
			counts.Unrecorded, counts.Expired, counts.Unjudged)
	}
	return nil
}
