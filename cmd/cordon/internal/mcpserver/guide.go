package mcpserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/config"
)

func hasTargets(t events.Description) bool {
	return len(t.Stores)+len(t.Boards)+len(t.APIs)+len(t.Targets) > 0
}

func usualLanguage(t events.Description) events.Language {
	if len(t.Languages) == 0 || slices.Contains(t.Languages, events.Python) {
		return events.Python
	}
	return t.Languages[0]
}

// dataWording is for the one thing that a task lists which is no target of an action.
func dataWording() (w gate.Wording) {
	w.Section, w.Heading = "data", "Read-only data"
	w.Python = `cordon.list("NAME", prefix) gives keys; cordon.read("NAME", key) gives bytes`
	w.Node = `await cordon.list("NAME", prefix); await cordon.read("NAME", key)`
	w.Bash = `cordon list NAME; cordon read NAME KEY`
	return w
}

// guide tells a model what the task allows, and nothing that it does not.
func guide(t events.Description) string {
	var b strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	var languages, imports []string
	for _, l := range t.Languages {
		languages = append(languages, string(l))
		imports = append(imports, map[events.Language]string{events.Python: "`import cordon`", events.Node: "`import cordon from \"cordon\"`", events.Bash: "the `cordon` command"}[l])
	}
	say("Run a program (%s) in a fresh sandbox for the task %q, with a limit of %v and %v of memory.",
		strings.Join(languages, ", "), t.Task, config.Duration(time.Duration(t.TimeoutMS)*time.Millisecond), config.Size(t.MemoryBytes))
	say("Nothing carries over between calls, except the working folder if you give files_from. There is no network, and packages cannot be installed.")
	say("Print what you want to see. Outside bash, the last expression's value is printed too.")
	say("Files written to the working folder are returned, PNG, JPEG and GIF as images.")
	if slices.Contains(t.Languages, events.Python) {
		say("If matplotlib is installed, plt.show() returns its figures.")
	}
	// Some clients cut a long description short, so this comes before the reference.
	if hasTargets(t) {
		say("\nEach write, post and call is an action that a policy judges. A denial raises Denied (exit status 3 in bash) with its reason. " +
			"A pending action waits for a person, even after the run. cordon.request, and .check() on any outcome, then raise Pending (4 in bash). " +
			"Let the run end, do not repeat it, follow the action with get_action, and continue with resume. describe_task has all of this guide.")
	}
	if len(t.Data) > 0 || hasTargets(t) {
		say("\nCode reaches the following through %s.", strings.Join(imports, " or "))
	}
	listed := map[string][]string{"data": t.Data, "stores": t.Stores, "boards": t.Boards, "apis": t.APIs}
	maps.Copy(listed, t.Targets)
	calls := false
	for _, w := range append([]gate.Wording{dataWording()}, gate.Wordings()...) {
		names := listed[w.Section]
		if len(names) == 0 {
			continue
		}
		calls = calls || w.Replies
		say("%s: %s", w.Heading, strings.Join(names, ", "))
		for _, l := range t.Languages {
			usage := map[events.Language]string{events.Python: w.Python, events.Node: w.Node, events.Bash: w.Bash}[l]
			say("  %s: %s", l, strings.ReplaceAll(usage, "NAME", names[0]))
		}
		if w.Kind == events.KindAPICall {
			say("  An API's base URL is also in the environment, as CORDON_API_%s.", config.EnvName(names[0]))
		}
	}
	if len(t.Operations) > 0 {
		say("  Some take only certain operations. describe_task lists those, with their inputs and what is left of their limits.")
	}
	if calls {
		if t.BudgetPerRun != nil {
			say("  Calls may cost $%g a run.", *t.BudgetPerRun)
		}
		if t.BudgetPerDay != nil {
			say("  Calls may cost $%g a day.", *t.BudgetPerDay)
		}
	}
	return strings.TrimSpace(b.String())
}
