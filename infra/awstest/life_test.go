//go:build aws

package awstest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/infra/rig/assembly"
	"github.com/cordon/cordon/shared/client/clienttest"
	"github.com/cordon/cordon/shared/client/lambda"
	"github.com/cordon/cordon/shared/sandbox/sandboxtest"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/bucket"
	"github.com/cordon/cordon/shared/stack/deployed"
)

// The tasks of testdata/cordon.yaml. The update puts the last in the place of the one before.
const mainTask, timedTask, oldTask, newTask = "run", "timed", "old", "new"

// configure writes the configuration, in which task is also a tag's value.
func (tr *trip) configure(t *testing.T, task string) {
	settings := map[string]any{
		"Name": tr.name, "Task": task, "Emulated": tr.results.emulated,
		"Architecture": "arm64", "S3": "https://s3." + tr.admin.Region + ".amazonaws.com",
	}
	if tr.results.emulated {
		settings["Architecture"], settings["S3"] = assembly.Architecture(), *tr.admin.BaseEndpoint
	}
	var text strings.Builder
	if err := errors.Join(
		get(template.ParseFiles("testdata/cordon.yaml"))(t).Execute(&text, settings),
		os.WriteFile(tr.config(), []byte(text.String()), 0o600),
		os.WriteFile(filepath.Join(tr.dir, stack.PolicyFile), get(os.ReadFile("testdata/policy.cedar"))(t), 0o600),
	); err != nil {
		t.Fatal(err)
	}
}

func (tr *trip) preflight(t *testing.T) {
	tr.configure(t, oldTask)
	out, err := tr.cordon(t, "doctor", "--preflight", "--json")
	var findings []struct{ Check, Status string }
	if json.Unmarshal(out, &findings) != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		switch {
		case f.Status != "failed":
		case f.Check != "bootstrap": // It is the last, so nothing is made for an account that will not do.
			t.Fatal(err)
		default:
			tr.make(t, "bootstrap")
		}
	}
	t.Logf("%s", get(tr.cordon(t, "doctor", "--preflight"))(t))
}

// prepare makes what a user has before deploying.
func (tr *trip) prepare(t *testing.T) {
	buckets, create := bucket.NewClient(tr.admin), &s3.CreateBucketInput{Bucket: &tr.name}
	if tr.admin.Region != "us-east-1" { // S3 refuses to be told its default.
		create.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(tr.admin.Region)}
	}
	get(buckets.CreateBucket(t.Context(), create))(t)
	for key, content := range sandboxtest.DataObjects() {
		get(buckets.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &tr.name, Key: new("sales/" + key), Body: strings.NewReader(content)}))(t)
	}
	// No post to this board is approved.
	get(secretsmanager.NewFromConfig(tr.admin).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &tr.name, SecretString: new("https://board.invalid/")}))(t)
}

func (tr *trip) deploy(t *testing.T) {
	flags := "FLAGS=--require-approval never"
	if tr.results.emulated {
		flags += " --method direct" // It can create a stack by a change set, but not update one.
	}
	tr.make(t, "deploy", flags)
	tr.stack = get(deployed.Open(t.Context(), tr.admin, tr.stackName))(t)
}

func (tr *trip) callerPolicy(task string) *string {
	return new(tr.stack.Outputs["CallerPolicyPrefix"] + task)
}

// attach makes an agent. It leaves the policies attached, for the update and the destroy to meet.
func (tr *trip) attach(t *testing.T) {
	roles, root := iam.NewFromConfig(tr.admin), "arn:"+get(arn.Parse(tr.stack.ID))(t).Partition+":iam::"+tr.account+":root"
	trust := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"` + root + `"},"Action":"sts:AssumeRole"}]}`
	tr.role = *get(roles.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: &tr.name, AssumeRolePolicyDocument: &trust}))(t).Role.Arn
	keys := tr.admin.Copy()
	keys.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(tr.admin), tr.role))
	tr.agent = lambda.New(keys, tr.stackName)
	for _, task := range []string{mainTask, timedTask, clienttest.Task, oldTask} {
		tr.admit(t, task)
	}
}

func (tr *trip) admit(t *testing.T, task string) {
	get(iam.NewFromConfig(tr.admin).AttachRolePolicy(t.Context(), &iam.AttachRolePolicyInput{RoleName: &tr.name, PolicyArn: tr.callerPolicy(task)}))(t)
	if err := eventually(func() error { _, err := tr.agent.Describe(t.Context(), task); return err }); err != nil {
		t.Fatal(err)
	}
}

// update changes a tag, adds a task, and removes one whose policy is attached.
func (tr *trip) update(t *testing.T) {
	checkpoint := filepath.Join(tr.dir, "checkpoint")
	if err := os.WriteFile(checkpoint, get(tr.cordon(t, "audit", "checkpoint"))(t), 0o600); err != nil {
		t.Fatal(err)
	}
	tr.configure(t, newTask)
	tr.deploy(t)
	if _, err := iam.NewFromConfig(tr.admin).GetPolicy(t.Context(), &iam.GetPolicyInput{PolicyArn: tr.callerPolicy(oldTask)}); codeOf(err) != "NoSuchEntity" {
		t.Errorf("the removed task's policy was left behind: %v", err)
	}
	tr.admit(t, newTask)
	if err := eventually(func() error { _, err := tr.run(t, events.Request{Task: newTask, Code: "pass"}); return err }); err != nil {
		t.Error(err)
	}
	get(tr.cordon(t, "audit", "verify", "--checkpoint", checkpoint))(t)
}
