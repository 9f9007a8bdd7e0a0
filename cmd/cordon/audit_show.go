package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/sealed"
	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/text"
)

func auditShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run as a timeline, with its code and output",
		Long: "Show a run as a timeline, with the start of its code and output. RUN is an id or `last`.\n" +
			"In place of RUN, `control` shows pauses, reloads, tokens and sign-ins, and `drills` shows drill reports.",
		Example: "  cordon audit show last\n  cordon audit show 01kd9rv0y6m3x8q4n2c7t5wbze --json",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.showChain(cmd.Context(), args[0]) },
	}
}

func (a *app) showChain(ctx context.Context, name string) error {
	store, err := a.store(ctx)
	if err == nil {
		name, err = chainNamed(ctx, store, name)
	}
	var log *sealed.Log
	if err == nil {
		log, err = a.currentLog(ctx)
	}
	if err != nil {
		return err
	}
	chain, err := log.Prove(ctx, name)
	if err = cmp.Or(err, chain.Altered); err != nil {
		return err
	}
	entries := chain.Entries
	if len(entries) == 0 {
		return events.Errorf(events.CodeNotFound, "there is no run %.130q", name).WithHint("`cordon audit list` gives the ids")
	}
	if a.json {
		return a.printJSON(entries)
	}
	if entries[0].Kind == run.KindStarted {
		a.sayStanding(entries)
	}
	a.sayTimeline(entries)
	for _, e := range entries {
		if err := a.sayContents(ctx, store, e); err != nil {
			return err
		}
	}
	return nil
}

// field writes one named value. No value can start a line of its own.
func (a *app) field(indent, name, value string) {
	a.say("%s%-12s %s", indent, text.Line(name), text.Line(value))
}

func (a *app) sayStanding(entries []audit.Entry) {
	standing := timeline.StandingOf(entries)
	actions := "none"
	if standing.Actions > 0 {
		actions = fmt.Sprintf("%d, none pending", standing.Actions)
	}
	if len(standing.Pending) > 0 {
		actions = fmt.Sprintf("%d, of which %d still pending: %s", standing.Actions, len(standing.Pending), strings.Join(standing.Pending, ", "))
	}
	a.field("", "run", entries[0].Chain)
	a.field("", "task", entries[0].Task)
	a.field("", "status", string(standing.Status))
	a.field("", "actions", actions)
	a.say("")
}

func (a *app) sayTimeline(entries []audit.Entry) {
	for _, step := range timeline.Of(entries) {
		a.say("%3d  %s  %s", step.Seq, step.Time.UTC().Format("2006-01-02T15:04:05.000Z"), text.Line(step.Title))
		for _, d := range step.Details {
			a.field("       ", d.Name, d.Value)
		}
	}
}

// sayContents writes the start of the code or output that an entry names.
func (a *app) sayContents(ctx context.Context, store audit.Store, e audit.Entry) error {
	var named struct{ Code, Stdout, Stderr run.Content }
	if e.Kind != run.KindStarted && e.Kind != run.KindEnded {
		return nil
	}
	if err := json.Unmarshal(e.Data, &named); err != nil {
		return fmt.Errorf("entry %d cannot be read: %w", e.Seq, err)
	}
	return errors.Join(
		a.sayExcerpt(ctx, store, "code", named.Code), a.sayExcerpt(ctx, store, "stdout", named.Stdout), a.sayExcerpt(ctx, store, "stderr", named.Stderr),
	)
}

func (a *app) sayExcerpt(ctx context.Context, store audit.Store, name string, c run.Content) error {
	const mostLines, mostBytes = 20, 2000
	if c.Size == 0 {
		return nil
	}
	content, err := c.Load(ctx, store)
	if errors.Is(err, audit.ErrNotFound) {
		a.say("\n%s: no longer kept", name)
		return nil
	}
	if err != nil {
		return err
	}
	a.say("\n%s:", name)
	shown, lines := 0, 0
	for line := range strings.Lines(string(content[:min(len(content), mostBytes)])) {
		if lines++; lines > mostLines {
			break
		}
		shown += len(line)
		a.say("  | %s", strings.TrimRight(line, "\r\n"))
	}
	if shown < len(content) {
		a.say("  and %s more: cordon audit blob %s", timeline.Count(len(content)-shown, "byte"), text.Line(c.SHA256))
	}
	return nil
}

func auditBlobCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "blob SHA256",
		Short:   "Write the code, output or payload that an entry names by its hash",
		Example: "  cordon audit blob \"$(cordon audit show last --json | jq -r '.[0].data.code.sha256')\" > code.py",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hash := strings.ToLower(args[0])
			if !audit.ValidHash(hash) {
				return invalid("%.130q is not a SHA-256 hash", args[0]).WithHint("give all 64 digits, as `cordon audit show` prints them")
			}
			store, err := a.store(cmd.Context())
			if err != nil {
				return err
			}
			content, err := store.Blob(cmd.Context(), hash)
			if errors.Is(err, audit.ErrNotFound) {
				return events.Errorf(events.CodeNotFound, "nothing is kept under %s", hash).
					WithHint("content goes after audit.retention")
			}
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]any{"sha256": hash, "size": len(content), "content": content})
			}
			return replay(a.stdout, string(content))
		},
	}
}
