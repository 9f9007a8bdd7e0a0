package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/shared/pause"
)

func pauseCommand(a *app, paused bool) *cobra.Command {
	var reason string
	said := "resumed: runs and actions are accepted again"
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Accept runs and actions again",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(reason) > 1000 {
				return invalid("a reason may have at most 1000 bytes")
			}
			store, err := a.store(cmd.Context())
			if err != nil {
				return err
			}
			state, err := pause.Set(cmd.Context(), store, paused, a.operator(cmd.Context()), reason)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(state)
			}
			a.say("%s", said)
			return nil
		},
	}
	if paused {
		said = "paused: new runs and actions are refused until `cordon resume`"
		cmd.Use, cmd.Short = "pause", "Refuse new runs and actions"
		cmd.Long = "Pause refuses new runs, and denies every action that has not begun. Runs in progress continue.\n" +
			"Pending actions stay pending, and cannot be approved until resume."
		cmd.Example = "  cordon pause --reason 'looking into run 01kd9rv0y6m3x8q4n2c7t5wbze'"
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`text` for the log; callers who are refused see it too")
	return cmd
}

// operator names whoever moves the switch. Not knowing is no reason to hold a pause up.
func (a *app) operator(ctx context.Context) string {
	if a.stack == "" {
		return localUser()
	}
	if cfg, err := a.awsConfig(ctx); err == nil {
		if caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil); err == nil && caller.Arn != nil {
			return *caller.Arn
		}
	}
	return localUser()
}
