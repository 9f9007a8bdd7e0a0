//go:build linux && manual

package main

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/infra/rig"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/run"
)

// emulatedAccount is the AWS account of one folder's transcripts, of which only one may start it.
type emulatedAccount struct {
	t       *testing.T
	control *rig.Control
}

// emulator points a transcript at an empty emulated account, which refuses what the offline evaluator would.
func (a *emulatedAccount) start(ts *testscript.TestScript, _ bool, _ []string) {
	r, err := rig.Start(a.t.Context(), "127.0.0.1:0")
	ts.Check(err)
	a.t.Cleanup(r.Close)
	a.control = r.Watch(a.t)
	a.control.Enforce()
	a.control.ExpectDenied(func(rig.Call) bool { return true }) // As on AWS, a denial shows in what it breaks.
	ts.Setenv("AWS_ENDPOINT_URL", r.URL)
}

// unsealed TABLE stops the audit table's stream for good, and leaves an entry of two days ago that the sealer never saw.
func (a *emulatedAccount) writeUnsealed(ts *testscript.TestScript, _ bool, args []string) {
	a.control.Edit("AWS::Lambda::EventSourceMapping", func(mapping map[string]any) { mapping["Enabled"] = false })
	row, err := audit.Link(audit.Row{}, audit.Record{Chain: run.NewID(), Task: "default", Kind: run.KindStarted, Data: run.Started{}}, time.Now().Add(-48*time.Hour))
	ts.Check(err)
	_, err = dynamodb.NewFromConfig(rig.Admin(ts.Getenv("AWS_ENDPOINT_URL"))).PutItem(a.t.Context(), &dynamodb.PutItemInput{
		TableName: &args[0],
		Item: map[string]types.AttributeValue{
			schema.PartitionKey: &types.AttributeValueMemberS{Value: row.Chain},
			schema.SortKey:      &types.AttributeValueMemberN{Value: "1"},
			schema.Body:         &types.AttributeValueMemberS{Value: string(row.Body)},
			schema.Hash:         &types.AttributeValueMemberS{Value: row.Hash},
		},
	})
	ts.Check(err)
}
