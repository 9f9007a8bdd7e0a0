package main

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/review"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/text"
)

// How much of a payload is shown without --payload. A post always fits.
const (
	shownText   = 64 << 10
	shownBinary = 256
)

func actionsShowCommand(a *app) *cobra.Command {
	var payload bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show an action's exact payload, and the code that proposed it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.reviewer(cmd.Context())
			if err != nil {
				return err
			}
			d, err := r.Show(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case payload && d.BodyGone:
				return events.Errorf(events.CodeNotFound, "the payload is not kept")
			case payload:
				return replay(a.stdout, string(d.Body))
			case a.json:
				return a.printJSON(d)
			}
			return a.showAction(d)
		},
		ValidArgsFunction: a.completePending,
	}
	cmd.Flags().BoolVar(&payload, "payload", false, "write only the payload, byte for byte")
	return cmd
}

func (a *app) showAction(d review.Detail) error {
	when := func(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }
	var rows [][]string
	row := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, text.Visible(value)})
		}
	}
	row("Action", d.ID)
	row("Operation", d.Meaning)
	for _, other := range d.Repeats {
		row("REPEATS", fmt.Sprintf("%s (%s), proposed %s", other.ID, other.Status, when(other.Proposed)))
	}
	row("Status", outcomeOf(d.Record))
	row("Proposed", fmt.Sprintf("%s by task %s in run %s", when(d.Proposed), d.Task, d.RunID))
	row("Caller", d.Caller)
	row("User", d.User)
	row("Kind", d.Kind+" to "+d.Target)
	row("Destination", d.Destination)
	if d.Unbound {
		row("Warning", "that secret was missing when this was proposed, so it goes to the URL that the secret contains when you approve")
	}
	row("Request", d.Summary)
	for _, name := range slices.Sorted(maps.Keys(d.Request.Headers)) {
		row("Header", name+": "+strings.Join(d.Request.Headers[name], ", "))
	}
	if d.Cost > 0 {
		row("Cost", d.Cost.String())
	}
	if d.Spent != nil && *d.Spent != d.Cost {
		row("Charged", d.Spent.String())
	}
	row("Policies", strings.Join(d.Policies, ", "))
	row("Asked by", strings.Join(d.AskedBy, ", "))
	if d.Waiting {
		row("Expires", when(d.Expires))
	}
	if v := d.Verdict; v != nil {
		row(map[bool]string{true: "Approved", false: "Rejected"}[v.Approved], when(v.Time)+" by "+v.By.String())
		row("Comment", v.Comment)
	}
	if err := a.table(rows); err != nil {
		return err
	}
	a.showPayload(d)
	if d.CodeGone {
		a.say("\nCode: past the retention period (sha256 %s)", d.CodeSHA256)
	} else {
		a.say("\nCode (%s):", d.Language)
		a.quote(d.Code)
	}
	if d.Waiting {
		command := "cordon"
		if a.stack != "" {
			command += " --stack " + a.stack
		}
		a.say("\nTo decide:\n  %s actions approve %s\n  %[1]s actions deny %[2]s --comment WHY", command, d.ID)
	}
	return nil
}

func (a *app) showPayload(d review.Detail) {
	if d.Payload.Size == 0 {
		a.say("\nPayload: none")
		return
	}
	a.say("\nPayload (%v, sha256 %s):", config.Size(d.Payload.Size), d.Payload.SHA256)
	shown := d.Body[:min(len(d.Body), shownText)]
	switch {
	case d.BodyGone:
		a.say("  not kept")
	case utf8.Valid(d.Body):
		a.quote(string(shown))
	default:
		shown = shown[:min(len(shown), shownBinary)]
		a.quote(hex.Dump(shown))
	}
	if rest := len(d.Body) - len(shown); rest > 0 {
		a.say("  %d more bytes are NOT shown; --payload writes all of it", rest)
	}
}

// quote sets a run's text behind a bar, so that no line of it can pass for one of ours.
func (a *app) quote(s string) {
	for line := range strings.Lines(s) {
		a.say("  | %s", strings.TrimRight(text.Visible(line), "\r\n"))
	}
}
