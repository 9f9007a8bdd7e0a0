package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/config"
)

// casesFile is the table that policy test looks for beside the configuration.
const casesFile = "policy_test.yaml"

func policyCommand(a *app) *cobra.Command {
	var draft string
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Check, test and replay the Cedar policies",
		Long:  "These commands read the configuration and policy on this machine, even with --stack. They send and log nothing.",
	}
	check := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration and its policies",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.checkPolicy(draft) },
	}
	test := &cobra.Command{
		Use:   "test [FILE]",
		Short: "Run a table of expected decisions (default " + casesFile + ")",
		Long: `Test decides each case of a YAML list as the gate would, and exits with 1 if any differs:

  - {task: report, action: storage.write, target: reports, key: daily/a.md, bytes: 200, expect: allow}
  - {task: report, action: board.post, target: team, text: Ready, expect: approval}
  - {task: report, action: api.call, target: weather, method: DELETE, path: /alerts, expect: deny}`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.testPolicy(draft, args) },
	}
	draftFlag(check, &draft)
	draftFlag(test, &draft)
	cmd.AddCommand(check, test, &cobra.Command{
		Use:   "schema",
		Short: "Print the Cedar schema, for editors and Cedar's own tools",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.printSchema()
		},
	}, policyReplayCommand(a))
	return cmd
}

func draftFlag(cmd *cobra.Command, draft *string) {
	cmd.Flags().StringVar(draft, "policy", "", "the Cedar `file` to try (default: the configuration's)")
}

// configWith returns the configuration, with the file draft as its policy if that is given.
func (a *app) configWith(draft string) (*config.Config, error) {
	cfg, err := a.config()
	if err != nil || draft == "" {
		return cfg, err
	}
	changed := *cfg
	changed.Policy = filepath.Clean(draft)
	return &changed, nil
}

func (a *app) printSchema() error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	schema, err := gate.PolicySchemaFor(cfg)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(map[string]string{"schema": schema})
	}
	return replay(a.stdout, schema)
}

func (a *app) checkPolicy(draft string) error {
	cfg, err := a.configWith(draft)
	if err != nil {
		return err
	}
	report, err := gate.DescribePolicy(cfg)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(report)
	}
	a.say("ok: %s", describePolicy(report))
	return nil
}

func describePolicy(r gate.PolicyReport) string {
	switch {
	case r.File == "":
		return "the configuration names no policy file, so every action is denied"
	case r.Policies == 0:
		return r.File + " contains no policy, so every action is denied"
	case r.Policies == 1:
		return "1 policy in " + r.File
	}
	return fmt.Sprintf("%d policies in %s", r.Policies, r.File)
}

func (a *app) testPolicy(draft string, args []string) error {
	cfg, err := a.configWith(draft)
	if err != nil {
		return err
	}
	file := append(args, filepath.Join(filepath.Dir(cfg.Path), casesFile))[0]
	results, err := gate.RunPolicyCases(cfg, file)
	if err != nil {
		return err
	}
	failures := slices.DeleteFunc(slices.Clone(results), func(r gate.CaseResult) bool { return r.Passed })
	if a.json {
		err = a.printJSON(results)
	} else {
		for _, r := range failures {
			a.say("%s:%d: %s\n  expected %s\n  got      %s", file, r.Line, r.Name, decidedBy(string(r.Expect), r.ExpectPolicies), decidedBy(string(r.Decision), r.Policies))
			if r.Reason != "" {
				a.say("  because  %s", r.Reason)
			}
		}
		a.say("%d passed, %d failed", len(results)-len(failures), len(failures))
	}
	if err == nil && len(failures) > 0 {
		return exitStatus(1)
	}
	return err
}

func decidedBy(decision string, policies []string) string {
	if len(policies) == 0 {
		return decision
	}
	return decision + " by " + strings.Join(policies, ", ")
}

// examineGate is the doctor's look at the policy and the secrets on this machine.
func (a *app) examineGate(ctx context.Context) []finding {
	report, err := gate.DescribePolicy(a.cfg)
	findings := []finding{found("policy", describePolicy(report), err)}
	for _, name := range gate.NeedsOf(a.cfg).Secrets {
		_, err := secret.Env(ctx, name)
		findings = append(findings, found("secret", name, err).mild())
	}
	return findings
}
