package main

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/review"
)

func limitsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "limits",
		Short: "Show today's (UTC) usage of each operation's limit, including reservations",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := a.reviewer(cmd.Context())
			if err != nil {
				return err
			}
			books, ok := r.(review.Bookkeeper)
			if !ok {
				return events.Errorf(events.CodeInternal, "this back end keeps no ledger")
			}
			ledger, err := books.Ledger(cmd.Context(), 1)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(ledger.Limits)
			}
			rows := [][]string{{"OPERATION", "TARGET", "COUNTS", "TODAY", "PER DAY", "PER RUN"}}
			for _, l := range ledger.Limits {
				today := "-" // which is counted only against a daily limit
				if l.PerDay != nil {
					today = limitOf(&l.Today)
				}
				rows = append(rows, []string{l.Operation, l.Target, cmp.Or(l.Sum, "calls"), today, limitOf(l.PerDay), limitOf(l.PerRun)})
			}
			return a.table(rows)
		},
	}
}

func limitOf(limit *float64) string {
	if limit == nil {
		return "no limit"
	}
	return strconv.FormatFloat(*limit, 'f', -1, 64)
}
