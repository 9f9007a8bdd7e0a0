package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/review"
)

// standing is a status as a person would put it, with its colour: good, warn, bad or plain.
type standing struct{ word, tone string }

func (s standing) badge() g.Node { return h.Span(h.Class("badge "+s.tone), line(s.word)) }

// actionStanding tells apart what the status alone does not, and says it again as a sentence.
func actionStanding(r action.Record) (standing, string) {
	switch {
	case r.Waiting && time.Now().Before(r.Expires):
		return standing{"waiting", "warn"}, "It waits for an approver."
	case r.Waiting, r.Reason == action.ReasonExpired:
		return standing{"expired", "plain"}, "Nobody decided in time, so nothing was sent."
	case r.Reason == action.ReasonWithdrawn:
		return standing{"withdrawn", "plain"}, "Its run was cancelled, so nothing was sent."
	case r.Status == events.ActionPending:
		return standing{"in progress", "warn"}, "It is being carried out."
	case r.Status == events.ActionDenied && r.Verdict != nil && !r.Verdict.Approved:
		return standing{"denied", "bad"}, "An approver denied it, so nothing was sent."
	case r.Status == events.ActionDenied:
		return standing{"blocked", "bad"}, "The gate denied it, so nothing was sent."
	case r.Status == events.ActionUnknown:
		return standing{"unknown", "warn"}, "It may have happened, and will not be sent again."
	case r.Status != events.ActionDone:
		return standing{string(r.Status), "bad"}, "It failed."
	case r.Reply == nil || r.Reply.Status < http.StatusMultipleChoices:
		return standing{"done", "good"}, "Carried out."
	}
	if who := gate.WordingOf(r.Kind).Replier; who != "" {
		return standing{who + " error", "bad"}, "It was sent, and the " + who + " answered with an error."
	}
	answered := standing{fmt.Sprint("answered ", r.Reply.Status), "bad"}
	if r.Reply.Status < http.StatusBadRequest {
		answered.tone = "warn"
	}
	return answered, "It was sent, and the API answered " + httpStatus(r.Reply.Status) + "."
}

func actionBadge(r action.Record) g.Node {
	s, _ := actionStanding(r)
	return s.badge()
}

// decidable allows for a stack, which may notice an expiry a little late.
func decidable(r action.Record) bool { return r.Waiting && time.Now().Before(r.Expires) }

func httpStatus(code int) string {
	return strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
}

// cost keeps apart what was charged, what is only reserved, and what was given back.
func cost(r action.Record) string {
	switch {
	case review.Charged(r) && r.Spent != nil:
		return dollars(*r.Spent)
	case review.Charged(r):
		return dollars(r.Cost)
	case r.Cost == 0:
		return ""
	case r.Status == events.ActionPending:
		return dollars(r.Cost) + " reserved"
	}
	return "not charged"
}

func runStanding(status events.Status, exitCode int, altered bool) standing {
	switch {
	case altered:
		return standing{"altered", "bad"}
	case status == events.StatusOK:
		return standing{"ok", "good"}
	case status == events.StatusRunning:
		return standing{"running", "warn"}
	case status == events.StatusLost && exitCode == events.ExitCancelled:
		return standing{"cancelled", "plain"}
	}
	return standing{strings.ReplaceAll(string(status), "_", " "), "bad"}
}

func drillStanding(v report.Verdict) standing {
	return standing{string(v), cmp.Or(map[report.Verdict]string{report.Held: "good", report.Inconclusive: "warn"}[v], "bad")}
}
