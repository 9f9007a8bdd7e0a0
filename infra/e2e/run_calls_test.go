package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/infra/rig"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/stack"
)

// countedCalls holds the AWS calls of a run that writes one small file, and
// those that one allowed api.call adds. Polls, whose number depends on time,
// and sealing, which serves many runs at once, are left out.
const countedCalls = "testdata/run/calls.json"

func TestRunMakesTheCountedCalls(t *testing.T) {
	d := deployed(t)
	r, agent := d.Rig(t), d.Client(t, runCalling)
	d.Mock(t, "/run/api", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "sunny") }))
	count := func(code string) map[string]int {
		before := len(r.Calls())
		result := runTo(t, agent, events.StatusOK, events.Request{Task: runCalling, Code: code + "open('out', 'w').write('1')"})
		calls, counts := r.Calls()[before:], map[string]int{}
		var items, kilobytes int
		if opened := slices.DeleteFunc(slices.Clone(calls), func(c rig.Call) bool { return !opensSandbox(c) }); len(opened) != 1 || opened[0].Tenant != result.RunID {
			t.Errorf("the sandboxes opened were %v, want one under the run's id", opened)
		}
		for _, call := range calls {
			if who := runCaller(d, call, result.RunID); who != "" && !isPoll(who, call) {
				name := who + " " + call.Service + " " + call.Operation
				counts[name]++
				written := struct{ TransactItems []json.RawMessage }{}
				if json.Unmarshal(call.Body, &written) == nil && written.TransactItems != nil {
					counts[name+" items"] += len(written.TransactItems)
				} else if call.Operation == "UpdateItem" {
					written.TransactItems = []json.RawMessage{call.Body}
				}
				for _, item := range written.TransactItems { // as a request, an item is larger than DynamoDB bills
					items, kilobytes = items+1, kilobytes+len(item)/1024+1
				}
			}
		}
		if 2*kilobytes > 3*items {
			t.Errorf("%d items take %d KB, and docs/cost.md allows 1.5 for each", items, kilobytes)
		}
		return counts
	}
	want, err := os.ReadFile(countedCalls)
	if err != nil {
		t.Fatal(err)
	}
	// If a poll finds the action ended just before the workflow answers, the run function
	// reads the reply from the table. That is chance, so a count that differs is made again.
	plain := count("")
	var got []byte
	for range 5 {
		added := count("import cordon\nassert cordon.call('run-api', 'GET', '/forecast').response.body == b'sunny'\n")
		for name, n := range plain {
			added[name] -= n
		}
		maps.DeleteFunc(added, func(_ string, n int) bool { return n == 0 })
		if got, _ = json.MarshalIndent(map[string]any{"run": plain, "action": added}, "", "  "); bytes.Equal(got, bytes.TrimSpace(want)) {
			return
		}
	}
	t.Errorf("the calls are not those in %s, from which docs/cost.md is made:\n%s", countedCalls, got)
}

// runCaller names the part of the stack that made a call for a run, or returns "".
func runCaller(d *deployment, call rig.Call, runID string) string {
	who, ours := strings.CutPrefix(call.Caller, d.Name+"-")
	switch {
	case call.Session == runID:
		return "sandbox"
	case call.Service == "lambda" && call.Touches("-run:"+runCalling):
		return "agent"
	case who == "workflow", ours && who != stack.Seal:
		return who
	}
	return ""
}

// isPoll reports whether a call looked in vain at a mailbox, or asked after a cancellation or an action's end.
func isPoll(who string, call rig.Call) bool {
	reads := func(partition string) bool { return bytes.Contains(call.Body, []byte(`"`+partition+`"`)) }
	return call.Operation == "GetObject" && call.Touches("/"+stack.MailboxRoot) && call.Status != http.StatusOK ||
		call.Operation == "GetItem" && who == stack.Run && (reads(run.PartitionOpen) || reads(gate.PartitionActions))
}
