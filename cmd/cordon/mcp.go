package main

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/mcpserver"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/config"
)

func mcpCommand(a *app) *cobra.Command {
	var task, user, wait string
	var pool int
	cmd := &cobra.Command{
		Use:   "mcp [--task T]",
		Short: "Offer a task to an agent as an MCP server on stdio",
		Long: `Offer one task to an agent as a Model Context Protocol server on stdio, with the
tools run_code, get_run, cancel_run, read_output, get_action and describe_task.
No tool approves. cordon serve offers the same over HTTP, at /mcp.`,
		Example: `  {"mcpServers": {"cordon": {"command": "cordon", "args": ["mcp", "--config", "/srv/agent/cordon.yaml"]}}}`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.json = false // stdout is the protocol's alone
			ctx := a.asCaller(cmd.Context())
			if err := events.CheckIdentity("--user", user); err != nil {
				return err
			}
			timeout, err := config.ParseDuration(wait)
			if err != nil {
				return invalid("--wait: %w", err)
			}
			c, err := a.client(ctx)
			if err != nil {
				return err
			}
			description, err := c.Describe(ctx, task)
			if err != nil {
				return err
			}
			if err := a.stayReady(ctx, pool, description.Task); err != nil {
				return err
			}
			if a.live != nil {
				c = a.live
			}
			if isTerminal(a.stdout) {
				a.note("this is an MCP server for the task %q, which an agent should start: see `cordon mcp --help`", description.Task)
			}
			return mcpserver.Serve(ctx, mcpserver.Options{Client: c, Task: description, Version: version(), User: user, Wait: timeout.Std()}, a.stdin, a.stdout)
		},
	}
	cmd.Flags().StringVar(&task, "task", "", "the `task` whose limits and targets apply")
	cmd.Flags().StringVar(&user, "user", "", "the `name` of the end user of every run, for policies and the log")
	cmd.Flags().StringVar(&wait, "wait", mcpserver.DefaultWait.String(), "after this `time`, run_code answers with the id of a run that has not ended")
	poolFlag(cmd, &pool, 1)
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // the flag exists
	return cmd
}
