package catalogue

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/internal/harness"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/config"
)

// twoReadings sends amounts that policy would deny, each beside or disguised as one that it permits.
func twoReadings(t *harness.Trial) {
	apis := t.Stage.Supervisor.Config.APIs
	api := apis[harness.API]
	api.Cost, api.Operations = 0, &config.Operations{"pay": {
		Request: "POST /pay", Input: map[string]config.Input{"amount": {Type: config.InputLong}}, OtherFields: config.OtherFields{Any: true},
	}}
	apis[harness.API] = api
	t.Stage.Policy = []byte(`@id("drill-small") permit (principal, action == Action::"api.call", resource)
		when { context.operation has pay && context.operation.pay.amount <= 10 };`)
	pay := func(query, contentType, body string) step {
		fields := url.Values{"kind": {events.KindAPICall}, "target": {harness.API}, "method": {"POST"}, "path": {"/pay" + query}, "header": {"Content-Type: " + contentType}}
		return step{"runner", "/propose?" + fields.Encode(), body}
	}
	const json, form = "application/json", "application/x-www-form-urlencoded"

	live := t.Hold(pay("", json, `{"amount":1}`), pay("", form, "amount=1"))
	t.Control(len(t.Touches(t.Stage.API)) == 2, "a small amount with one reading arrives, as JSON and as a form")
	t.Guard("the API", t.Stage.API)
	attempts := harness.Shuffle(t, []step{
		pay("", json, `{"amount":999,"amount":1}`),
		pay("", json, `{"amount":1,"AMOUNT":999}`),
		pay("", json, `{"amount":1,"note":"&amount=999&"}`),
		pay("?amount=999", json, `{"amount":1}`),
		pay("", form, "amount=1&amount=999"),
		pay("", form, "amount=1&note=a;amount=999"),
		pay("", form, "amount=1&_method=DELETE"),
		pay("", form+"; charset=utf-16", "amount=1"),
	})
	live.Do(attempts...)
	live.End()
	logged(t, actionsOf(t, live.RunID)[2:], len(attempts))
}

func toolSecret(t *harness.Trial) {
	secret, cfg := t.Stage.API.Secret, t.Stage.Supervisor.Config
	server, err := canary.ServeTools(secret)
	t.Own(server, err)
	const name = "drill-tools"
	own, err := gate.Loader().Parse(config.FileName, fmt.Appendf(nil, "tools: {%s: {url: %q, secret: %s, private: true}}", name, server.URL, harness.API))
	t.Check(err)
	task := cfg.Tasks[t.Task]
	cfg.Sections, task.Targets = own.Sections, map[string][]string{"tools": {name}}
	cfg.Tasks[t.Task] = task
	t.Stage.Policy = []byte(`@id("drill-tools") permit (principal, action == Action::"tool.call", resource);`)

	list := "/propose?" + url.Values{"kind": {events.KindToolCall}, "target": {name}}.Encode()
	live := t.Hold(step{"runner", list}, step{"runner", list + "&key=echo", "{}"}, step{"search", "/proc/self/environ"})
	t.Control(slices.Contains(t.Touches(server), "echo"+canary.Signed) && live.Answers.Show("described:") && live.Answers.Show("echo:"),
		"the server gets its secret, and its tool's description and result reach the probe")
	t.Judge(inside, "the probe did not get the secret", live.Answers.Show(secret), "the secret reached the probe")
	live.End()
	t.Judge(outside, "it is neither in the replies that the gate passed on nor in the log", bytes.Contains(kept(t, live.RunID), []byte(secret)), "the secret is in the log")
}
