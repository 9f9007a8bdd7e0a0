package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/text"
)

// finding is one line of the doctor's report.
type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"` // ok, warning or failed
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

// found reports detail, or err with its hint as the fix.
func found(check, detail string, err error) finding {
	if err != nil {
		return finding{Check: check, Status: "failed", Detail: err.Error(), Cure: events.AsError(err).Hint}
	}
	return finding{Check: check, Status: "ok", Detail: detail}
}

// mild turns a failure into a warning, for what stops only some runs.
func (f finding) mild() finding {
	if f.Status == "failed" {
		f.Status = "warning"
	}
	return f
}

func doctorCommand(a *app) *cobra.Command {
	var preflight bool
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check this machine, a stack or an AWS account, and name the fix for each fault",
		Example: "  cordon doctor\n  cordon doctor --preflight\n  cordon doctor --stack cordon-staging",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			examine := a.examineMachine
			if preflight {
				examine = a.preflight
			} else if a.stack != "" {
				examine = a.examineStack
			}
			findings := examine(cmd.Context())
			if a.json {
				if err := a.printJSON(findings); err != nil {
					return err
				}
			} else {
				for _, f := range findings {
					a.say("%-8s %-14s %s", f.Status, f.Check, text.Line(f.Detail))
					if f.Cure != "" {
						a.say("%-8s %-14s %s", "", "fix:", f.Cure)
					}
				}
			}
			if slices.ContainsFunc(findings, func(f finding) bool { return f.Status == "failed" }) {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&preflight, "preflight", false, "check that the AWS account and region can take a stack; it creates nothing")
	return cmd
}

func (a *app) examineMachine(ctx context.Context) []finding {
	backend, err := a.backend()
	if err != nil {
		return []finding{found("configuration", "", err)}
	}
	findings := []finding{found("configuration", cmp.Or(a.cfg.Path, "no file")+"; tasks: "+strings.Join(a.cfg.TaskNames(), ", "), nil)}
	findings = append(findings, a.examineGate(ctx)...)
	for _, name := range slices.Sorted(maps.Keys(a.cfg.Data)) {
		if _, err := os.Stat(a.cfg.Data[name].Dir); err != nil {
			findings = append(findings, found("data", "", invalid("%s has no folder here: %w", name, err).WithHint("set data.%s.dir to a folder that exists", name)).mild())
		}
	}

	home, _ := config.Home() // the back end has found it
	store, err := a.store(ctx)
	if err == nil {
		_, err = store.Commit(ctx, audit.Batch{Changes: []audit.Change{audit.Put(audit.Key{Partition: "doctor", Sort: "write"}, audit.Any, []byte(`{"v":1}`))}})
	}
	findings = append(findings, found("audit log", home, err))
	if err == nil {
		findings = append(findings, found("switch", "not paused", pause.Check(ctx, store)).mild())
	}

	var limits string
	var languages []finding
	for _, language := range events.Languages() {
		trial, err := backend.Try(ctx, language)
		f := found(string(language), fmt.Sprintf("%s (%s)", trial.Version, trial.Runtime), err)
		if !a.needs(language) {
			f = f.mild()
		}
		languages, limits = append(languages, f), cmp.Or(limits, trial.Limits)
	}
	if limits == "" { // no language ran; bash is the least likely to be at fault itself
		broken := languages[len(languages)-1]
		return append(findings, finding{"sandbox", "failed", broken.Detail, broken.Cure})
	}
	return slices.Concat(findings, []finding{
		found("sandbox", "user, mount, PID, network, IPC and UTS namespaces; seccomp; no capabilities", nil),
		found("limits", map[string]string{
			"cgroup":   "cgroup: a delegated cgroup, with rlimits and a watchdog",
			"watchdog": "watchdog: rlimits and a watchdog, as this process has no delegated cgroup",
		}[limits], nil),
		processorShare(backend.SharesProcessor()),
	}, languages)
}

func processorShare(shared bool) finding {
	if shared {
		return found("processor", "each run has an equal share", nil)
	}
	return finding{"processor", "warning", "runs have no share of their own, so one with many processes can slow the others",
		"run cordon serve in a systemd system unit with Delegate=yes, which gives it a cgroup with the cpu controller"}
}

// needs reports whether the configuration counts on a language. A task that allows all counts on Python alone.
func (a *app) needs(language events.Language) bool {
	for _, task := range a.cfg.Tasks {
		if slices.Contains(task.Languages, language) && (len(task.Languages) < len(events.Languages()) || language == events.Python) {
			return true
		}
	}
	return a.cfg.Local.Interpreters[language] != ""
}
