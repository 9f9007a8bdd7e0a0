package main

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/headstart"
	"github.com/cordon/cordon/events"
)

// exitStatus ends a command with a status, when all has been said already.
type exitStatus int

func (exitStatus) Error() string { return "" }

func execute(args []string) int {
	defer headstart.End()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	slog.SetDefault(slog.New(slog.NewTextHandler(a.stderr, nil)))
	root := rootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if closeErr := a.close(); err == nil {
		err = closeErr
	}
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return int(status)
	}
	status := 1
	if !a.started { // cobra refused the command line
		status, err = 2, events.Errorf(events.CodeInvalid, "%s", strings.TrimSpace(err.Error())).WithHint("see `%s --help`", cmd.CommandPath())
		a.json = a.json || slices.Contains(args, "--json")
	}
	a.fail(err)
	if cmd.Name() == "run" && cmd.Parent() == root {
		return events.ExitLost // any lower status could be the code's own
	}
	return status
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "cordon",
		Short: "Run agent code in a fresh sandbox, and let only approved actions out",
		Long: "Cordon runs code that an AI agent wrote where nothing it touches outlives the run.\n" +
			"Commands work on this machine, or with --stack on a stack deployed in AWS.",
		Example: `  cordon run -c 'print(6 * 7)'
  cordon init && cordon run report.py
  cordon audit list`,
		Version:       version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "configuration `file` (default $CORDON_CONFIG, else ./cordon.yaml)")
	flags.StringVar(&a.stack, "stack", os.Getenv("CORDON_STACK"), "use the deployed stack with this `name` (default $CORDON_STACK)")
	flags.BoolVar(&a.json, "json", false, "report as JSON")
	flags.Lookup("stack").DefValue = ""
	root.AddCommand(slices.Concat(
		[]*cobra.Command{runCommand(a), resultCommand(a), initCommand(a), doctorCommand(a), versionCommand(a)},
		gateCommands(a), auditCommands(a), drillCommands(a), serveCommands(a),
	)...)
	for _, cmd := range root.Commands() {
		prepare(a, cmd)
	}
	return root
}

// prepare makes a command note that its command line was accepted and catch interrupts,
// and makes a group of commands refuse an unknown one, which cobra answers with help and success.
func prepare(a *app, cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		prepare(a, child)
	}
	run := cmd.RunE
	if run == nil {
		cmd.Args, run = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		if _, later := cmd.Annotations[readsInput]; !later {
			catchInterrupts(cmd)
		}
		return run(cmd, args)
	}
}
