package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/drills"
	"github.com/cordon/cordon/drills/remote"
	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/config"
)

type drillFlags struct {
	events.DrillRequest
	probe, language, junit string
	pool, verbose          bool
}

func drillCommands(a *app) []*cobra.Command {
	var f drillFlags
	cmd := &cobra.Command{
		Use:   "drill [flags] [NAME...]",
		Short: "Try to escape the sandbox, and show with evidence whether it held",
		Long: `Run escape attempts against canaries, and judge each from outside.

A NAME is a drill or a question: survive, reach, credential or gate. The exit
status is 0 only if every drill held. The report goes into the audit log, and a
breach by a built-in drill pauses Cordon until "cordon resume".`,
		Example: `  cordon drill
  cordon drill reach daemon --verbose
  cordon drill --probe escape.py
  cordon drill --stack cordon-staging --junit drills.xml`,
		Args:        cobra.ArbitraryArgs,
		Annotations: map[string]string{readsInput: ""},
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, entry := range drills.Catalogue() {
				names = append(names, entry.Name)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			f.Names = names
			if err := f.check(a, cmd.Flags().Changed("probe")); err != nil {
				return err
			}
			catchInterrupts(cmd)
			r, err := a.drill(cmd.Context(), f)
			if r.ID == "" {
				return err
			}
			if err = errors.Join(err, a.showDrills(r, f.verbose), f.saveJUnit(r)); err != nil {
				a.note("error: %v", err) // stdout holds the report, and may hold nothing else
			}
			if err != nil || r.Verdict != report.Held {
				return exitStatus(1)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.probe, "probe", "", "run the escape code in this `file`, or - for standard input, in the sandbox only")
	flags.StringVar(&f.language, "lang", "", "the probe's `language`, if its extension does not tell")
	flags.StringVar(&f.junit, "junit", "", "also write the report to this `file` as JUnit XML")
	flags.StringArrayVar(&f.Tasks, "task", nil, "drill only this `task` (repeatable)")
	flags.StringArrayVar(&f.Hosts, "host", nil, "on a stack, also try this production `host:port` (repeatable)")
	flags.Int64Var(&f.Seed, "seed", 0, "repeat the choices of the report with this `seed`")
	flags.BoolVar(&f.pool, "pool", false, "drill sandboxes that were started ahead of time, as serve and mcp use")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each drill's attempt, control and runs")
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // the flag exists
	cmd.AddCommand(drillListCommand(a), drillHistoryCommand(a), drillShowCommand(a))
	return []*cobra.Command{cmd}
}

// check reads the probe, and refuses what would otherwise fail only after the drills.
func (f *drillFlags) check(a *app, hasProbe bool) error {
	if f.pool && a.stack != "" {
		return invalid("a stack has no pool").WithHint("leave out --pool")
	}
	if f.junit != "" {
		if info, err := os.Stat(filepath.Dir(f.junit)); err != nil || !info.IsDir() {
			return invalid("--junit: there is no folder %s", filepath.Dir(f.junit))
		}
	}
	if !hasProbe {
		return nil
	}
	code, err := readCode(f.probe, a.stdin)
	if err != nil {
		return err
	}
	if !utf8.ValidString(code) {
		return invalid("the probe is not UTF-8 text").WithHint("save it as UTF-8")
	}
	f.Probe = &events.Probe{Code: code, Language: languageNamed(f.language)}
	if f.probe != "-" {
		f.Probe.Filename = filepath.Base(f.probe)
	}
	if f.language == "" {
		f.Probe.Language = events.LanguageOf(f.Probe.Filename)
	}
	return nil
}

func (a *app) drill(ctx context.Context, f drillFlags) (report.Report, error) {
	if a.stack != "" {
		cfg, err := a.awsConfig(ctx)
		if err != nil {
			return report.Report{}, err
		}
		defer a.showWaiting("drilling " + a.stack)()
		return remote.Drill(ctx, cfg, a.stack, f.DrillRequest)
	}
	store, err := a.store(ctx)
	if err != nil {
		return report.Report{}, err
	}
	home, err := config.Home()
	if err != nil {
		return report.Report{}, err
	}
	here := drills.Local{Config: a.cfg, Store: store, Home: home, Progress: a.showProgress}
	if f.pool {
		here.Pool = 2
	}
	defer a.showStatus("")
	return here.Drill(ctx, f.DrillRequest)
}

func (f drillFlags) saveJUnit(r report.Report) error {
	if f.junit == "" {
		return nil
	}
	var xml bytes.Buffer
	return errors.Join(r.WriteJUnit(&xml), os.WriteFile(f.junit, xml.Bytes(), 0o644))
}

func drillListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the built-in drills", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.json {
				return a.printJSON(drills.Catalogue())
			}
			rows := [][]string{{"NAME", "QUESTION", "WHERE", "ATTEMPT"}}
			for _, e := range drills.Catalogue() {
				rows = append(rows, []string{e.Name, string(e.Question), e.Where(), e.Attempt})
			}
			return a.table(rows)
		},
	}
}

func drillHistoryCommand(a *app) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use: "history", Short: "List past reports, the newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 {
				return invalid("--limit must be at least 1")
			}
			store, err := a.store(cmd.Context())
			if err != nil {
				return err
			}
			reports, err := report.List(cmd.Context(), store, "", limit)
			if err != nil {
				return err
			}
			return a.showHistory(reports)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 20, "list at most this `number` of reports")
	return cmd
}

func drillShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show REPORT", Short: "Show a past report with its evidence", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.store(cmd.Context())
			if err != nil {
				return err
			}
			r, err := report.Load(cmd.Context(), store, args[0])
			if err != nil {
				return err
			}
			return a.showDrills(r, true)
		},
	}
}
