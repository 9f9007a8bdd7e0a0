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
	for name, ids := range map[string][]string{"boundary": boundary, "people": people, "trusted": trusted} {
		var page strings.Builder
		for _, id := range ids {
			page.WriteString(resources.section(id))
		}
		generated(t, "iam.md", name, page.String())
	}
}

// section is one policy as a table.
func (t template) section(id string) string {
	short := strings.NewReplacer(".Arn}", "}", "arn:aws:", "", ":REGION:ACCOUNT:", ":", "::ACCOUNT:", ":", "cordon-test", "STACK")
	code := func(values []string) string {
		return "`" + short.Replace(strings.Join(values, "`<br>`")) + "`"
	}
	out := "### " + id + "\n\n"
	if description := t[id].text("Description"); description != "" {
		out += description + ".\n\n"
	}
	for _, s := range t[id].objects("AssumeRolePolicyDocument", "Statement") {
		out += "Assumed by " + code([]string{s.text("Principal", "Service") + s.text("Principal", "AWS")})
		if s["Condition"] != nil {
			out += " if " + strings.ReplaceAll(code(conditions(s)), "<br>", " and ")
		}
		out += ".\n\n"
	}
	out += "| Sid | Actions | Resources | Conditions |\n|---|---|---|---|\n"
	for _, s := range t.document(id).objects("Statement") {
		actions, when := code(s.texts("Action")), ""
		if s["NotAction"] != nil {
			actions = "all but<br>" + code(s.texts("NotAction"))
		}
		if s.text("Effect") == "Deny" {
			actions = "**Deny** " + actions
		}
		if s["Condition"] != nil {
			when = strings.ReplaceAll(code(conditions(s)), "`ForAllValues:StringLike dynamodb:LeadingKeys ", "partitions `")
		}
		out += fmt.Sprintf("| %s | %s | %s | %s |\n", s["Sid"], actions, code(s.texts("Resource")), when)
	}
	return out + "\n"
}
