// Package timeline puts a chain's entries into words. All that it returns may
// hold text that a run chose: escape it before showing it.
package timeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/cmd/cordon/internal/reload"
	"github.com/cordon/cordon/cmd/cordon/internal/token"
	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/receipt"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/run"
)

// Step is one entry, for a person.
type Step struct {
	Seq     int64
	Time    time.Time
	Kind    string
	Title   string
	Details []Detail
}

// Detail is one named fact of a Step.
type Detail struct{ Name, Value string }

// Of describes each entry. One of an unknown kind is shown as its JSON.
func Of(entries []audit.Entry) []Step {
	steps := make([]Step, len(entries))
	numbers := map[string]int{}
	for i, e := range entries {
		s := &steps[i]
		*s = Step{Seq: e.Seq, Time: e.Time, Kind: e.Kind}
		if !s.describe(e) {
			s.Title, s.Details = e.Kind, []Detail{{"data", string(e.Data)}}
		}
		// Actions can overlap, so each step says whose it is.
		if id := actionOf(e); id != "" {
			if numbers[id] == 0 {
				numbers[id] = len(numbers) + 1
			}
			s.Title = fmt.Sprintf("action %d %s", numbers[id], s.Title)
		}
	}
	return steps
}

// Standing is where a run stands after some entries.
type Standing struct {
	Status events.Status `json:"status"`
	// Actions counts the proposals, and Pending lists the ids of those with no outcome yet.
	Actions int      `json:"actions"`
	Pending []string `json:"pending"`
}

// StandingOf sums up a run's chain.
func StandingOf(entries []audit.Entry) Standing {
	s := Standing{Status: events.StatusRunning, Pending: []string{}}
	for _, e := range entries {
		switch e.Kind {
		case run.KindEnded:
			decode(e, func(ended run.Ended) { s.Status = ended.Status })
		case action.KindProposed:
			s.Actions, s.Pending = s.Actions+1, append(s.Pending, actionOf(e))
		case action.KindEnded:
			ended := actionOf(e)
			s.Pending = slices.DeleteFunc(s.Pending, func(id string) bool { return id == ended })
		}
	}
	return s
}

func actionOf(e audit.Entry) (id string) {
	decode(e, func(data action.Waiting) { id = data.ID })
	return id
}

func decode[T any](e audit.Entry, use func(T)) bool {
	var data T
	if json.Unmarshal(e.Data, &data) != nil {
		return false
	}
	use(data)
	return true
}

func (s *Step) describe(e audit.Entry) bool {
	switch e.Kind {
	case run.KindStarted:
		return decode(e, s.started)
	case run.KindEnded:
		return decode(e, s.ended)
	case run.KindCancelled:
		return decode(e, func(by run.Sender) { s.Title = "run cancelled by " + by.Describe() })
	case pause.KindPaused, pause.KindResumed:
		return decode(e, func(d map[string]string) {
			s.Title = strings.TrimPrefix(e.Kind, pause.Chain+".") + " by " + d["by"]
			s.add("reason", d["reason"])
		})
	case reload.KindLoaded, reload.KindRefused:
		return decode(e, func(d reload.Entry) {
			s.Title = "configuration and policy " + map[string]string{reload.KindLoaded: "reloaded", reload.KindRefused: "refused"}[e.Kind]
			s.add("project", d.Project)
			s.add("reason", d.Reason)
			s.add("config", "sha256 "+d.ConfigSHA256)
			s.addPolicySet(d.PolicySHA256)
		})
	case token.KindCreated, token.KindRevoked, token.KindSignedIn:
		return decode(e, func(d token.Entry) { s.access(e.Kind, d) })
	case receipt.DrillKind:
		return decode(e, s.drilled)
	}
	return s.describeAction(e)
}

// add leaves out an empty value.
func (s *Step) add(name, value string) {
	if value != "" {
		s.Details = append(s.Details, Detail{name, value})
	}
}

func (s *Step) addContent(name string, c run.Content) {
	if c.Size == 0 {
		return
	}
	value := fmt.Sprintf("sha256 %s, %s", c.SHA256, Count(c.Size, "byte"))
	if c.Written > 0 {
		value += fmt.Sprintf(" kept of %d", c.Written)
	}
	s.add(name, value)
}

func (s *Step) addFiles(name string, list run.FileList) {
	if list.ListSHA256 != "" {
		s.add(name, fmt.Sprintf("%s, listed in sha256 %s", Count(list.Count, "file"), list.ListSHA256))
	}
	for _, f := range list.Files {
		s.add(name, fmt.Sprintf("%s, sha256 %s, %s", f.Path, f.SHA256, Count(f.Size, "byte")))
	}
	for _, link := range slices.Sorted(maps.Keys(list.Links)) {
		s.add("link", link+" -> "+list.Links[link])
	}
	for _, path := range list.Deleted {
		s.add("deleted", path)
	}
	for _, f := range list.Skipped {
		s.add("skipped", f.Path+": "+f.Reason)
	}
}

func (s *Step) started(d run.Started) {
	s.Title = fmt.Sprintf("run started: %s, %s", d.Language, d.Filename)
	if d.Drill {
		s.Title += " (a drill)"
	}
	s.add("project", d.Project)
	s.add("caller", d.Describe())
	s.add("user", d.User)
	s.add("resumes", d.ResumedFrom)
	s.add("files from", d.FilesFrom)
	s.addContent("code", d.Code)
	s.addContent("stdin", d.Stdin)
	s.addFiles("input", d.Files)
	l := d.Limits
	s.add("limits", fmt.Sprintf("%v, %v of memory, %d processes, %v of disk",
		Duration(l.TimeoutMS), config.Size(l.MemoryBytes), l.Processes, config.Size(l.DiskBytes)))
	s.add("data", strings.Join(l.Data, ", "))
	s.add("withheld", strings.Join(d.Withheld, ", "))
	if d.Inherited != nil {
		seen := slices.Clone(d.Inherited.Data)
		for _, call := range d.Inherited.Calls {
			seen = append(seen, call.Kind+" "+call.Target)
		}
		s.add("seen before", strings.Join(seen, ", "))
	}
	s.add("stores", strings.Join(l.Stores, ", "))
	s.add("boards", strings.Join(l.Boards, ", "))
	s.add("apis", strings.Join(l.APIs, ", "))
	for _, section := range slices.Sorted(maps.Keys(l.Targets)) {
		s.add(section, strings.Join(l.Targets[section], ", "))
	}
	s.add("sandbox", fmt.Sprintf("%s, %s, memory limited by %s", d.Sandbox.Backend, d.Sandbox.Runtime, d.Sandbox.Limits))
	if c := d.Sandbox.Credential; c != nil {
		s.add("credential", c.Role+", until "+Clock(c.Expires))
		s.add("scope", c.SessionPolicy)
	} else {
		s.add("credential", "none")
	}
	s.addPolicySet(d.PolicySHA256)
}

func (s *Step) addPolicySet(hash string) {
	if hash != "" {
		s.add("policy set", "sha256 "+hash)
	}
}

func (s *Step) ended(d run.Ended) {
	status := string(d.Status)
	if d.Status == events.StatusLost && d.ExitCode == events.ExitCancelled {
		status = "cancelled"
	}
	s.Title = fmt.Sprintf("run ended: %s, exit code %d, after %v", status, d.ExitCode, Duration(d.DurationMS))
	s.add("reason", d.Reason)
	if d.HungUp {
		s.add("cancelled by", "its caller, who stopped waiting")
	}
	s.addContent("stdout", d.Stdout)
	s.addContent("stderr", d.Stderr)
	s.addFiles("output", d.Files)
}

func (s *Step) access(kind string, d token.Entry) {
	s.Title = d.Caller + map[string]string{token.KindCreated: " created by ", token.KindRevoked: " revoked by ", token.KindSignedIn: " signed in"}[kind] + d.By
	if d.Role == token.Approver && len(d.Tasks) == 0 {
		d.Tasks = []string{"(all)"}
	}
	s.add("role", string(d.Role))
	s.add("tasks", strings.Join(d.Tasks, ", "))
	s.add("groups", strings.Join(d.Groups, ", "))
	s.add("issuer", d.Issuer)
	s.add("subject", d.Subject)
	s.add("expires", d.Expires)
	s.add("project", d.Project)
	s.add("stack", d.Stack)
}

func (s *Step) drilled(d report.Summary) {
	held := 0
	for _, drill := range d.Drills {
		if drill.Verdict == report.Held {
			held++
		} else {
			s.add(string(drill.Verdict), drill.Name)
		}
	}
	s.Title = fmt.Sprintf("drill report: %s, %d of %d held", d.Verdict, held, len(d.Drills))
	if d.Partial {
		s.Title += "; only some drills or tasks were tried"
	}
	s.add("id", d.ID)
}

// Count gives a number with its noun, such as "1 file" or "2 entries".
func Count[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "y"); n != 1 && ok && !strings.HasSuffix(noun, "ay") {
		noun = stem + "ies"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Duration reads milliseconds.
func Duration(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// Clock gives a time to the second, in UTC as the log keeps it.
func Clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
