package infra_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated files, and the generated parts of docs/")

// generated holds the part of a page between <!-- name --> and <!-- end --> to want.
func generated(t *testing.T, page, name, want string) {
	t.Helper()
	path, begin, end := "../docs/"+page, "<!-- "+name+" -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(string(must(os.ReadFile(path))), begin)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Errorf("%s has no part named %s", page, name)
	case *update:
		must(0, os.WriteFile(path, []byte(before+begin+want+end+after), 0o600))
	case got != want:
		t.Errorf("docs/%s is out of date in the part %s; run go test ./infra -run Docs -update", page, name)
	}
}

func TestDocsListEveryRight(t *testing.T) {
	resources := example().template()
	boundary := []string{"SandboxRole", "TaskRole-payroll", "S3Endpoint"}
	people := []string{"CallerPolicy-report", "ApproverPolicy", "AuditorPolicy", "OperatorPolicy"}
	trusted := slices.DeleteFunc(resources.of("AWS::IAM::Role"), func(id string) bool {
		return id == "SandboxRole" || strings.HasPrefix(id, "TaskRole-")
	})
	for name, ids := range map[string][]string{"boundary": boundary, "people": people} {
		generated(t, "iam.md", name, resources.sections(ids, nil))
	}

	// A statement that several trusted roles have is shown once.
	var shared []string
	uses := map[string]int{}
	for _, id := range trusted {
		for _, s := range resources.document(id).objects("Statement") {
			if uses[row(s)]++; uses[row(s)] == 2 {
				shared = append(shared, row(s))
			}
		}
	}
	slices.Sort(shared)
	generated(t, "iam.md", "trusted", resources.sections(trusted, shared)+"### Shared statements\n\n"+table(shared))
}

// sections shows each policy as a table. It gives only the Sid of a row that is in shared.
func (t template) sections(ids, shared []string) (out string) {
	for _, id := range ids {
		out += "### " + id + "\n\n"
		if description := t[id].text("Description"); description != "" {
			out += description + ".\n\n"
		}
		for _, s := range t[id].objects("AssumeRolePolicyDocument", "Statement") {
			out += "Assumed by " + inCode([]string{s.text("Principal", "Service") + s.text("Principal", "AWS")})
			if s["Condition"] != nil {
				out += " if " + strings.ReplaceAll(inCode(conditions(s)), "<br>", " and ")
			}
			out += ".\n\n"
		}
		var rows, sids []string
		for _, s := range t.document(id).objects("Statement") {
			if slices.Contains(shared, row(s)) {
				sids = append(sids, s.text("Sid"))
			} else {
				rows = append(rows, row(s))
			}
		}
		out += table(rows)
		if len(sids) > 0 {
			slices.Sort(sids)
			out += "Also has these [shared statements](#shared-statements): " + strings.Join(sids, ", ") + ".\n\n"
		}
	}
	return out
}

func table(rows []string) string {
	return "| Sid | Actions | Resources | Conditions |\n|---|---|---|---|\n" + strings.Join(rows, "") + "\n"
}

func row(s object) string {
	actions, when := inCode(s.texts("Action")), ""
	if s["NotAction"] != nil {
		actions = "all but<br>" + inCode(s.texts("NotAction"))
	}
	if s.text("Effect") == "Deny" {
		actions = "**Deny** " + actions
	}
	if s["Condition"] != nil {
		when = strings.ReplaceAll(inCode(conditions(s)), "`ForAllValues:StringLike dynamodb:LeadingKeys ", "partitions `")
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", s["Sid"], actions, inCode(s.texts("Resource")), when)
}

func inCode(values []string) string {
	short := strings.NewReplacer(".Arn}", "}", "arn:aws:", "", ":REGION:ACCOUNT:", ":", "::ACCOUNT:", ":", "cordon-test", "STACK")
	return "`" + short.Replace(strings.Join(values, "`<br>`")) + "`"
}
