package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/review"
)

// intent says what an action does, in words.
func intent(r action.Record) string {
	if w := gate.WordingOf(r.Kind); w.Intent != nil {
		return w.Intent(r)
	}
	return cmp.Or(r.Kind, "A malformed proposal") + " " + r.Target
}

// warnings are what an approver should know before reading the request.
func warnings(d review.Detail) g.Node {
	if !decidable(d.Record) {
		return nil
	}
	return g.Group{
		g.If(d.Obstacle != "", notice("bad", strong("It was approved, but could not go ahead: "), line(d.Obstacle), g.Text(". Nothing was sent. Fix that, and approve it again."))),
		g.Iff(d.Existing != nil && d.Existing.Changed, func() g.Node {
			return notice("bad", strong("What it replaces has changed since it was proposed."), g.Text(" It was written "), when(d.Existing.Modified), g.Text(", and approving loses that change."))
		}),
		g.If(d.Unbound, notice("warn", strong("Its destination is not fixed."),
			g.Text(" The secret with the address was missing when it was proposed, so it goes wherever that secret points when it is approved."))),
		g.If(len(d.Repeats) > 0, notice("warn", strong("It repeats "+timeline.Count(len(d.Repeats), "other action")+": "), spaced(d.Repeats, repeat))),
	}
}

func repeat(r action.Repeat) g.Node {
	return h.A(h.Href(at("actions", r.ID)), line(string(r.Status)), g.Text(", proposed "), when(r.Proposed))
}

// inputs are what policy judged, so they come first.
func inputs(d review.Detail) g.Node {
	return g.If(len(d.Inputs) > 0, h.Dl(h.Class("fields inputs"), g.Map(slices.Sorted(maps.Keys(d.Inputs)), func(name string) g.Node {
		value := d.Inputs[name]
		if plain, err := strconv.Unquote(value); err == nil && plain != "" && strings.TrimSpace(plain) == plain {
			value = plain
		}
		return fact(name, line(value))
	})))
}

// request shows all that is sent but the payload.
func request(r action.Record) g.Node {
	facts := g.Group{g.If(r.Destination != "", fact("Destination", mono(r.Destination)))}
	switch key := r.Request.Key; {
	case key != "" && r.Kind != events.KindStorageWrite:
		facts = append(facts, fact(cmp.Or(gate.WordingOf(r.Kind).Key, "Key"), mono(key)))
	case key != "" && r.Request.Overwrite:
		facts = append(facts, fact("Key", mono(key)), fact("If it exists", strong("It is replaced")))
	case key != "":
		facts = append(facts, fact("Key", mono(key)), fact("If it exists", g.Text("The write fails")))
	}
	if r.Request.Method != "" {
		facts = append(facts, fact("Request", mono(r.Request.Method+" "+r.Request.Path)))
	}
	if query := r.Request.Query; query != "" {
		facts = append(facts, fact("Query", mono(query), g.If(strings.ContainsAny(query, "%+"), formFields(query))))
	}
	return h.Dl(facts, headers(r.Request.Headers))
}

func headers(all http.Header) g.Node {
	return g.Map(slices.Sorted(maps.Keys(all)), func(name string) g.Node {
		return g.Map(all[name], func(value string) g.Node { return fact("Header", mono(name+": "+value)) })
	})
}

func (v visit) payload(d review.Detail) g.Node {
	var body g.Node
	switch {
	case d.BodyGone:
		return quiet(g.Text("The payload is not kept: it is past the retention period, or was large and denied."))
	case gate.WordingOf(d.Kind).Replies && d.Payload.Size == 0:
		return nil
	case d.Kind == events.KindBoardPost:
		return viewer(d.Body, plainText)
	case pictureType(d.Body) != "" && !utf8.Valid(d.Body):
		body = picture(v.Context(), cmp.Or(d.Request.Key, "The payload"), d.Body, at("actions", d.ID, "raw", "payload"))
	default:
		body = readable(d.Body, d.Request.Headers)
	}
	if d.Existing == nil {
		return body
	}
	change, compared := overwrite(d.Existing, d.Body)
	if compared {
		body = folded("The whole new content", body)
	}
	return g.Group{change, body}
}

func reply(d review.Detail) g.Node {
	r := d.Response
	switch {
	case d.Reply == nil:
		return nil
	case r == nil:
		return card("The reply", nil, quiet(g.Textf("Its status was %s. The rest is not kept.", httpStatus(d.Reply.Status))))
	}
	return card("The reply", download(at("actions", d.ID, "raw", "reply"), len(r.Body)),
		g.If(gate.WordingOf(d.Kind).Replier == "", h.P(strong(httpStatus(r.Status)))),
		g.If(r.Truncated, notice("warn", g.Textf("This is only the first %s.", size(len(r.Body))))),
		readable(r.Body, r.Headers), g.If(len(r.Headers) > 0, folded("Headers", h.Dl(headers(r.Headers)))))
}
