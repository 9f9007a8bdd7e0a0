package infra_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/infra"
	"github.com/cordon/cordon/shared/stack"
)

func configFile(t *testing.T, source string) string {
	path := filepath.Join(t.TempDir(), "cordon.yaml")
	must(0, os.WriteFile(path, []byte(source), 0o600))
	return path
}

func report(t *testing.T, f faults) {
	t.Helper()
	if len(f) > 0 {
		t.Error(strings.Join(f, "\n"))
	}
}

// asset returns the folder that a function's Code or a layer's Content names, and its files.
func (a assembly) asset(location object) (dir string, files []string) {
	dir = filepath.Join(a.dir, "asset."+strings.TrimSuffix(location.text("S3Key"), ".zip"))
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, fmt.Sprintf("%s %o", name, must(entry.Info()).Mode()))
		}
		return err
	}))
	return dir, files
}

func TestBundles(t *testing.T) {
	var f faults
	a := example()
	resources := a.template()

	dir, files := a.asset(resources["RunFunction"].object("Code"))
	f.same("the run function", files, "bootstrap 755", "cordon.yaml 644", "policy.cedar 644", "stack.json 644")
	settings := must(stack.ParseSettings(must(os.ReadFile(filepath.Join(dir, stack.SettingsFile)))))
	f.same("the subnets that session policies name", settings.Tasks["report"].Subnets,
		resources["Subnet1-report"].text("CidrBlock"), resources["Subnet2-report"].text("CidrBlock"))

	dir, files = a.asset(resources[reporter].object("Code"))
	f.same("a sandbox, which must not see the configuration", files, "runner 755")
	f.need(string(must(os.ReadFile(filepath.Join(dir, "runner")))) == "sandbox", "the runner is another function's binary")

	f.same("report's layers", resources[reporter].texts("Layers"),
		"{/aws/service/aws-sdk-pandas/3.14.0/py3.13/arm64/layer-arn}", "{Packages-report-python}")
	f.same("payroll's layers", resources["Sandbox-payroll-node"].texts("Layers"),
		"arn:aws:lambda:us-east-1:111122223333:layer:fonts:3", "{Packages-payroll-node}")
	_, files = a.asset(resources["Packages-report-python"].object("Content"))
	f.need(slices.Contains(files, "python/slug.py 644"), "the Python layer holds %q", files)
	_, files = a.asset(resources["Packages-payroll-node"].object("Content"))
	f.same("the Node.js layer", files, "nodejs/node_modules/slug/index.cjs 644", "nodejs/node_modules/slug/package.json 644")
	for _, id := range resources.of("AWS::Lambda::Function") {
		f.same(id+"'s architecture", resources[id].texts("Architectures"), "arm64")
	}
	report(t, f)
}

func TestInAnotherStack(t *testing.T) {
	config := configFile(t, "aws: {architecture: x86-64}\ntasks: {a-b: {languages: [bash]}, ab: {languages: [node]}, report: {languages: [python]}}")
	a, err := synthesize(infra.Props{Config: config, Stage: "prod", S3PrefixList: "pl-0123"}, func(stack awscdk.Stack, cordon *infra.Cordon) {
		awsiam.NewRole(stack, new("Agent"), &awsiam.RoleProps{
			AssumedBy: awsiam.NewAccountRootPrincipal(), ManagedPolicies: &[]awsiam.IManagedPolicy{cordon.CallerPolicies["a-b"]},
		})
	}, nag)
	if err != nil {
		t.Fatal(err)
	}
	f, resources := faults(a.findings), a.template()
	f.same("the agent's policies", resources["cordon-test/Agent"].texts("ManagedPolicyArns"), "{CallerPolicy-a-b}")
	f.same("the sandboxes", resources.sandboxes(), "Sandbox-a-b-python", "Sandbox-ab-node", reporter)
	f.is("the prefix list", resources["SecurityGroup"].at("SecurityGroupEgress", 0, "DestinationPrefixListId"), `"pl-0123"`)
	f.is("the days that prod keeps logs", resources["DnsLogs"]["RetentionInDays"], "365")
	f.same("report's subnet, among other tasks", resources["Subnet1-report"].texts("CidrBlock"), example().template()["Subnet1-report"].text("CidrBlock"))
	for _, id := range resources.of("AWS::Lambda::Function") {
		f.same(id+"'s architecture", resources[id].texts("Architectures"), "x86_64")
	}
	report(t, f)
}

func TestWithoutAConfiguration(t *testing.T) {
	a, err := synthesize(infra.Props{}, nag)
	if err != nil {
		t.Fatal(err)
	}
	f, resources := faults(a.findings), a.template()
	f.same("the sandboxes", resources.sandboxes(), "Sandbox-default-node", "Sandbox-default-python")
	f.same("the names that resolve", resources["BucketNames"].texts("Domains"), "{Mailbox}.s3.REGION.amazonaws.com")
	_, files := a.asset(resources["RunFunction"].object("Code"))
	f.same("the run function", files, "bootstrap 755", "cordon.yaml 644", "stack.json 644")
	report(t, f)
}

func TestRefusals(t *testing.T) {
	numbered := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	for _, test := range []struct{ config, want string }{
		{"tasks: {a: {timeuot: 1s}}", `cordon.yaml:1: unknown key "timeuot"`},
		{"tools: {t: {comand: [t]}}", `cordon.yaml:1: unknown key "comand"`},
		{"data: {d: {dir: .}}\ntasks: {a: {data: [d]}}", "has no place on AWS"},
		{"data: {" + numbered(12, "d%d: {s3: 's3://a-bucket-numbered-%[1]d/some/prefix/'}") + "}\ntasks: {a: {data: [" + numbered(12, "d%d") + "]}}", "and STS takes 2048"},
		{"tasks: {t8: {}, t74: {}}", "give the same subnets"},
		{"tasks: {" + numbered(30, "a-task-with-a-long-name-%d: {}") + "}", "and AWS takes 10240"},
		{"tasks: {a: {packages: {layers: [fonts]}}}", "tasks.a.packages.layers"},
		{"tasks: {a: {packages: {pandas: true}}}", "is not a version"},
		{"tasks: {a: {languages: [node], packages: {requirements: r.txt}}}", "runs neither python nor bash"},
		{"tasks: {a: {packages: {pandas: 3.14.0, layers: [" + numbered(5, "'arn:aws:lambda:us-east-1:111122223333:layer:l%d:1'") + "]}}}", "needs 6 layers"},
		{"tasks: {a: {packages: {package_json: absent.json}}}", "absent.json: no such file"},
		{"drills: {every: 7d}", "drills.every is longer than 6 days"},
		{"policy: absent.cedar", "absent.cedar: no such file"},
		{"aws: {tags: {'aws:owner': x}}", "is reserved"},
		{"aws: {tags: {team: 'R&D'}}", `aws.tags: "team"`},
		{"aws: {permissions_boundary: 'arn:aws:iam::111122223333:role/x'}", "aws.permissions_boundary"},
		{"aws: {alarm_emails: ['a@example.com, b@example.com']}", "aws.alarm_emails"},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := synthesize(infra.Props{Config: configFile(t, test.config)})
			if !events.HasCode(err, events.CodeConfig) || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
