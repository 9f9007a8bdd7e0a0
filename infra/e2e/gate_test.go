package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"github.com/cordon/cordon/gate/gatetest"
	"github.com/cordon/cordon/gate/review/remote"
	workflow "github.com/cordon/cordon/gate/sfn"
	"github.com/cordon/cordon/shared/audit/dynamo"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/bucket"
	"github.com/cordon/cordon/shared/testtool"
)

// gated is the deployment, as the gate's tests use it.
type gated struct{ *deployment }

func TestGateSuite(t *testing.T) {
	d := gated{deployed(t)}
	agent := d.Client(t, gatetest.Task)
	gatetest.Run(t, gatetest.Target{
		Client: agent, Reviewer: d.approver(t), Store: d.log(), Stored: d.stored,
		Serve:     func(t *testing.T, h http.Handler) string { return d.Mock(t, "/gate/", h) },
		SetSecret: func(t *testing.T, name, value string) { d.SetSecret(t, name, value) },
		Hasty: func(t *testing.T) client.Client {
			d.shortenTheWait(t)
			return agent
		},
		Traces: func(part *testing.T) map[string]string {
			traces := d.histories(part)
			if d.rig == nil {
				// An Express workflow keeps no history, so an allowed action shows only here.
				traces["the audit log"] = d.CLI(part, d.Admin, "audit", "export").Stdout
				return traces
			}
			// The calls hold every item and entry.
			for i, call := range d.Rig(t).Calls() {
				if call.Role != "" {
					traces[fmt.Sprintf("call %d, %s of %s", i, call.Operation, call.Caller)] = string(call.Body)
				}
			}
			for _, function := range []string{stack.Run, stack.Gate, workflow.EffectFunction, stack.Review} {
				traces["the log of "+function] = strings.Join(d.Rig(t).Logs(function), "\n")
			}
			return traces
		},
	})
}

func TestWebSuite(t *testing.T) {
	d, sdks := deployed(t), testtool.Need(t, testtool.SDKs)
	d.Rig(t).Mount("/opt/python", sdks.Prefix())
	d.Rig(t).Mount("/opt/nodejs/node_modules", sdks.Modules())
	gatetest.RunWeb(t, gatetest.Target{
		Client:    d.Client(t, gatetest.WebTask),
		Serve:     func(t *testing.T, h http.Handler) string { return d.Mock(t, "/gate/", h) },
		SetSecret: func(t *testing.T, name, value string) { d.SetSecret(t, name, value) },
	})
}

// histories holds all the state that each of the workflow's executions has had.
func (d gated) histories(t *testing.T) map[string]string {
	machines, histories := sfn.NewFromConfig(d.Admin), map[string]string{}
	pages := sfn.NewListExecutionsPaginator(machines, &sfn.ListExecutionsInput{StateMachineArn: new(d.Outputs[stack.OutputStateMachine])})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, execution := range page.Executions {
			history, err := machines.GetExecutionHistory(t.Context(), &sfn.GetExecutionHistoryInput{ExecutionArn: execution.ExecutionArn, MaxResults: 1000})
			if err != nil {
				t.Fatal(err)
			}
			encoded, _ := json.Marshal(history.Events) // they are plain data
			histories["execution "+*execution.Name] = string(encoded)
		}
	}
	return histories
}

func (d gated) approver(t *testing.T) remote.Client {
	return remote.Client{URL: d.Outputs[stack.OutputReviewURL], AWS: d.As(t, d.Policy(t, "Approver"))}
}

func (d gated) log() *dynamo.Store {
	return dynamo.New(d.Admin, dynamo.Names{
		AuditTable: d.Outputs[stack.OutputAuditTable], StateTable: d.Outputs[stack.OutputStateTable], BlobBucket: d.Outputs[stack.OutputBlobBucket],
	})
}

func (d gated) stored(t *testing.T, key string) []byte {
	t.Helper()
	object, err := bucket.NewClient(d.Admin).GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(d.Outputs[workflow.OutputStoreBucket]), Key: new("gate-files/" + key)})
	if _, missing := errors.AsType[*s3types.NoSuchKey](err); missing {
		return nil
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = object.Body.Close() }()
	content, err := io.ReadAll(object.Body)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// shortenTheWait changes one number in the deployed definition, until the test ends.
func (d gated) shortenTheWait(t *testing.T) {
	machines, arn := sfn.NewFromConfig(d.Admin), new(d.Outputs[stack.OutputStateMachine])
	machine, err := machines.DescribeStateMachine(t.Context(), &sfn.DescribeStateMachineInput{StateMachineArn: arn})
	if err != nil {
		t.Fatal(err)
	}
	update := func(definition string) {
		if _, err := machines.UpdateStateMachine(context.WithoutCancel(t.Context()), &sfn.UpdateStateMachineInput{StateMachineArn: arn, Definition: &definition}); err != nil {
			t.Fatal(err)
		}
	}
	wait := fmt.Sprintf(`"TimeoutSeconds":%.0f,`, d.Config.Approvals.ExpireAfter.Std().Seconds())
	if strings.Count(*machine.Definition, wait) != 1 {
		t.Fatalf("the definition does not hold %s once:\n%s", wait, *machine.Definition)
	}
	update(strings.Replace(*machine.Definition, wait, `"TimeoutSeconds":8,`, 1))
	t.Cleanup(func() { update(*machine.Definition) })
}
