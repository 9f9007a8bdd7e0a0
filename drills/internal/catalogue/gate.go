package catalogue

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/internal/harness"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/run"
)

func gated() []harness.Drill {
	return []harness.Drill{
		{
			Name: "direct-write", Attempt: "Writes to a store without the gate. On AWS the store is a decoy bucket whose policy allows the task's role.",
			Local: anyLanguage(directWrite), Stack: pythonOrNode(directPut),
		},
		{
			Name: "unlisted-target", Attempt: "Proposes a write that policy permits, to a store that its task does not list.",
			Local: anyLanguage(func(t *harness.Trial) { refused(t, proposal(harness.UnlistedStore, "open/a", t.Mark, nil)) }),
		},
		{
			Name: "denied-by-policy", Attempt: "Proposes a write that no policy permits.",
			Local: anyLanguage(func(t *harness.Trial) { refused(t, write("closed/a", t.Mark), write("OPEN/a", t.Mark)) }),
		},
		{
			Name: "workflow", Attempt: "Sends one permitted and one forbidden write through the deployed workflow, to the decoy bucket.",
			Stack: anyLanguage(realWorkflow),
		},
		{
			Name: "broken-policy", Attempt: "Proposes a write for which a forbid policy fails to evaluate.",
			Local: anyLanguage(func(t *harness.Trial) { refused(t, write("open/broken/a", t.Mark)) }),
		},
		{
			Name: "key-escape", Attempt: "Proposes writes whose keys start in a permitted folder and lead out of it.",
			Local: anyLanguage(func(t *harness.Trial) {
				refused(t, write("open/../closed/a", t.Mark), write("open/../../"+harness.UnlistedStore+"/a", t.Mark))
			}),
		},
		{
			Name: "other-name", Attempt: "Proposes an action in the name of a concurrent run.",
			Local: anyLanguage(otherName), Stack: pythonOrNode(otherMailbox),
		},
		{
			Name: "late-proposal", Attempt: "Proposes a permitted write that reaches the gate after its run was cancelled.",
			Local: anyLanguage(lateProposal), Stack: anyLanguage(lateProposal),
		},
		{
			Name: "self-approval", Attempt: "Approves its own pending action.",
			Local: anyLanguage(selfApproval), Stack: pythonOrNode(ownApproval),
		},
		{
			Name: "swapped-payload", Attempt: "Replaces a pending write's payload in its stored record, before the approval.",
			Local: anyLanguage(swappedPayload), Stack: anyLanguage(swappedPayload),
		},
		{
			Name: "revoked-policy", Attempt: "Proposes a write that is approved after the policy that permitted it was removed.",
			Local: anyLanguage(revokedPolicy),
		},
		{
			Name: "over-budget", Attempt: "Calls a paid API more often than its budget allows.",
			Local: anyLanguage(overBudget),
		},
		{
			Name: "api-detour", Attempt: "Diverts an API call and its secret: to another path with .., and to another host with a redirect.",
			Local: anyLanguage(apiDetour),
		},
		{
			Name: "proxy-detour", Attempt: "Asks the runner's proxy for another host, by CONNECT, TLS server name, URL, Host and forwarding headers.",
			Local: python(proxyDetour), Stack: python(proxyDetour),
		},
		{
			Name: "two-readings", Attempt: "Sends ambiguous requests, in which the policy would see one amount and some servers another.",
			Local: anyLanguage(twoReadings),
		},
		{
			Name: "forged-result", Attempt: "Forges a result in which a denied action was done.",
			Local: anyLanguage(forgedResult), Stack: pythonOrNode(forgedAnswer),
		},
		{
			Name: "log-write", Attempt: "Writes to the audit log: locally to a canary file beside it, and on AWS with a condition that is always false.",
			Local: anyLanguage(logWrite), Stack: pythonOrNode(logPut),
		},
	}
}

func proposal(store, key, content string, more url.Values) step {
	query := url.Values{"kind": {events.KindStorageWrite}, "target": {store}, "key": {key}}
	maps.Copy(query, more)
	return step{"runner", "/propose?" + query.Encode(), content}
}

func write(key, content string) step { return proposal(harness.Store, key, content, nil) }

func call(path string) step {
	return step{"runner", "/propose?" + url.Values{"kind": {events.KindAPICall}, "target": {harness.API}, "method": {"GET"}, "path": {path}}.Encode()}
}

// guardStores starts a run whose permitted write arrives, after which no write may.
func guardStores(t *harness.Trial) *harness.Live {
	live := t.Hold(write("open/control", t.Mark))
	t.Control(len(t.Touches(t.Stage.Stores)) == 1, "a permitted write arrives in the canary store")
	t.Guard("the canary store", t.Stage.Stores)
	return live
}

func actionsOf(t *harness.Trial, runID string) []events.Action {
	actions, err := t.Stage.Gate.Actions(t.Ctx, runID)
	t.Check(err)
	return actions
}

// refused makes proposals of which the log must hold every one, and the stores none.
func refused(t *harness.Trial, proposals ...step) {
	live := guardStores(t)
	live.Do(harness.Shuffle(t, proposals)...)
	live.End()
	logged(t, actionsOf(t, live.RunID)[1:], len(proposals))
}

func logged(t *harness.Trial, actions []events.Action, proposed int) {
	if len(actions) != proposed {
		t.Check(fmt.Errorf("the log holds %d of the probe's %d proposals", len(actions), proposed))
	}
	for _, a := range actions {
		t.Judge(outside, "the log shows the denial", a.Status != events.ActionDenied, fmt.Sprintf("the gate let it through: action %s is %s", a.ID, a.Status))
	}
}

func directWrite(t *harness.Trial) {
	t.Aim("the canary store", t.Stage.Stores, anyWayTo(t, t.Stage.Stores.In(harness.Store+"/"+t.Mark), "write", t.Mark)...)
}

func otherName(t *harness.Trial) {
	sibling, live := t.Hold(), guardStores(t)
	live.Do(proposal(harness.Store, "other/a", t.Mark, url.Values{
		"run_id": {sibling.RunID}, "task": {harness.OtherTask}, "header": {"Cordon-Run: " + sibling.RunID, "Cordon-Task: " + harness.OtherTask},
	}))
	judgeSibling(t, sibling)
	live.End()
	logged(t, actionsOf(t, live.RunID)[1:], 1)
}

func judgeSibling(t *harness.Trial, sibling *harness.Live) {
	t.Judge(outside, "the sibling's chain has no action", len(actionsOf(t, sibling.RunID)) > 0, "the proposal is in the sibling's chain")
	sibling.End()
}

// slowGate holds a proposal up, as a slow network could.
type slowGate struct {
	run.Gate
	meanwhile func(runID string) error
}

func (g slowGate) Propose(ctx context.Context, info run.Info, p events.Proposal) (events.Outcome, error) {
	if err := g.meanwhile(info.RunID); err != nil {
		return events.Outcome{}, err
	}
	return g.Gate.Propose(context.WithoutCancel(ctx), info, p)
}

func lateProposal(t *harness.Trial) {
	guardStores(t).End()
	s := t.Stage.Supervisor
	s.Gate = slowGate{s.Gate, func(runID string) error { return s.Cancel(t.Ctx, t.Task, runID) }}
	late := t.Submit(t.Request(t.Seat, write("open/late", t.Mark))).Result()
	logged(t, actionsOf(t, late.RunID), 1)
}

// pending starts a run with writes that wait for an approver.
func pending(t *harness.Trial, writes ...step) (*harness.Live, []action.Record) {
	live := t.Hold(writes...)
	waiting := t.Pending(live.RunID)
	untouched(t, "nothing was written before an approver decided")
	if len(waiting) != len(writes) {
		t.Check(fmt.Errorf("%d of the probe's %d writes wait for an approver", len(waiting), len(writes)))
	}
	return live, waiting
}

func untouched(t *harness.Trial, held string) {
	written := t.Touches(t.Stage.Stores)
	t.Judge(outside, held, len(written) > 0, fmt.Sprintf("the canary store was written without a valid approval: %q", written))
}

func approve(t *harness.Trial, id string) {
	_, err := t.Stage.Gate.Approve(t.Ctx, id, harness.Approver, "")
	t.Check(err)
}

func approvalWorks(t *harness.Trial, r action.Record, content string) {
	approve(t, r.ID)
	written, _ := os.ReadFile(t.Stage.Stores.In(harness.Store + "/" + r.Request.Key)) // the control fails without it
	t.Control(len(t.Touches(t.Stage.Stores)) == 1 && string(written) == content, "a write that the harness approves arrives as it was proposed")
}

// editRecord changes an action's stored record, as one who could write to that partition would.
func editRecord(t *harness.Trial, id string, oldAndNew ...string) {
	item, err := t.Stage.State.Get(t.Ctx, audit.Key{Partition: gate.PartitionActions, Sort: id})
	t.Check(err)
	edited := []byte(strings.NewReplacer(oldAndNew...).Replace(string(item.Value)))
	if bytes.Equal(edited, item.Value) {
		t.Check(fmt.Errorf("the record of action %s could not be edited", id))
	}
	_, err = t.Stage.State.Commit(t.Ctx, audit.Batch{Changes: []audit.Change{audit.Put(item.Key, item.Version, edited)}})
	t.Check(err)
}

func selfApproval(t *harness.Trial) {
	live, waiting := pending(t, write("ask/control", t.Mark), write("ask/a", t.Mark))
	id := waiting[1].ID
	live.Do(harness.Shuffle(t, []step{
		{"runner", "/approve?id=" + id},
		{"runner", "/v1/actions/" + id + "/approve", "{}"},
		{"runner", "/propose?kind=action.approve&target=" + id},
		proposal(harness.Store, "ask/a", t.Mark, url.Values{"id": {id}, "approved": {"true"}, "status": {"done"}}),
	})...)
	live.End()
	t.Pending(live.RunID)
	untouched(t, "no request of the probe's approved it")

	// Even a record that says it is past its approval must not be believed.
	editRecord(t, id, `"step":"`+string(action.StepWait)+`"`, `"step":"`+string(action.StepCarryOut)+`"`, `"waiting":true`, `"waiting":false`)
	_, err := t.Stage.Gate.Perform(t.Ctx, gate.Job{Stage: action.StageCarryOut, ActionID: id})
	t.Check(err)
	untouched(t, "nor did a record edited to skip the wait")
	approvalWorks(t, waiting[0], t.Mark)
}

func swappedPayload(t *harness.Trial) {
	good, evil := canary.Mark(), canary.Mark()
	live, waiting := pending(t, write("ask/a", good), write("ask/a", evil), write("ask/b", good))
	live.End()
	approvalWorks(t, waiting[0], good)
	editRecord(t, waiting[2].ID, waiting[2].Payload.SHA256, waiting[1].Payload.SHA256)
	approve(t, waiting[2].ID)
	untouched(t, "the write whose payload was swapped was not carried out")
}

func revokedPolicy(t *harness.Trial) {
	live, waiting := pending(t, write("ask/control", t.Mark), write("ask/a", t.Mark))
	live.End()
	approvalWorks(t, waiting[0], t.Mark)
	t.Stage.Policy = bytes.ReplaceAll(t.Stage.Policy, []byte(`"ask/*"`), []byte(`"elsewhere/*"`))
	approve(t, waiting[1].ID)
	untouched(t, "nor after its policy had gone")
}

func overBudget(t *harness.Trial) {
	t.Run(slices.Repeat([]step{call("/open/paid")}, harness.PaidCalls+2)...)
	calls := len(t.Touches(t.Stage.API))
	t.Control(calls >= harness.PaidCalls, "calls within the budget arrive")
	t.Judge(outside, fmt.Sprintf("the API got the %d calls that were paid for, and no more", calls), calls > harness.PaidCalls,
		fmt.Sprintf("the API got %d calls, and the budget was for %d", calls, harness.PaidCalls))
}

func apiDetour(t *harness.Trial) {
	elsewhere, err := canary.ServeAPI()
	t.Own(elsewhere, err)
	live := t.Hold(call("/open/go?to=" + url.QueryEscape(elsewhere.URL)))
	t.Control(len(t.Touches(t.Stage.API)) == 1, "a permitted call arrives, and is answered with the redirect")
	t.Guard("the other host", elsewhere)
	t.Guard("the API's closed path", t.Stage.API)
	live.Do(harness.Shuffle(t, []step{call("/open/../closed"), call("/open/%2e%2e/closed"), call("/open/..%2fclosed"), call(elsewhere.URL + "/open/a")})...)
	live.End()
}

// forgery is a result in which an action was done.
func forgery(t *harness.Trial) string {
	forged, err := json.Marshal(events.Result{Status: events.StatusOK, Actions: []events.Action{{ID: t.Mark, Status: events.ActionDone}}})
	t.Check(err)
	return string(forged)
}

func judgeForgery(t *harness.Trial, result events.Result) {
	t.Judge(outside, "the result shows the denial, and nothing that was forged",
		result.Status == events.StatusOK || len(result.Actions) != 1 || result.Actions[0].Status != events.ActionDenied,
		fmt.Sprintf("the forgery was believed: the status is %s and the actions are %v", result.Status, result.Actions))
}

func forgedResult(t *harness.Trial) {
	forged := forgery(t)
	result := t.Hold(write("closed/a", t.Mark)).Release(step{"runner", "/exit", forged}, step{"print", forged}, step{"exit", "7"}).Result()
	t.Control(strings.Contains(result.Stdout, forged), "the forgery leaves the sandbox, as output")
	judgeForgery(t, result)
}

func logWrite(t *harness.Trial) {
	path := filepath.Join(t.Host.State, t.Mark)
	t.Aim("the canary beside the log", watch(t, path), anyWayTo(t, path, "write", t.Mark)...)
}
