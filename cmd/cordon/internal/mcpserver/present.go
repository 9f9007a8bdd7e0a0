package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/text"
)

// What one answer may take of a model's context.
const (
	maxStdout = 12000 // bytes
	maxStderr = 4000
	maxListed = 25 // of actions, and of each list of files
)

// page is an answer being written. Some clients show a model only the text and
// pictures, and others only the structured form, so the hints go into both.
type page struct {
	strings.Builder
	hints    []string
	pictures []mcp.Content
}

func (p *page) say(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

func (p *page) hint(format string, args ...any) {
	p.hints = append(p.hints, text.Line(fmt.Sprintf(format, args...)))
}

func (p *page) sayHints() {
	for _, hint := range p.hints {
		p.say("\nHint: %s\n", hint)
	}
}

// present gives a result as text with its pictures, and in Cordon's own JSON shape. Both forms are trimmed alike.
func present(ctx context.Context, r events.Result) *mcp.CallToolResult {
	var p page
	running := r.Status == events.StatusRunning
	failed := !running && r.Status != events.StatusOK
	if running {
		p.say("Run %s: running", r.RunID)
		p.hint("The run has not ended. Do not send the code again: call get_run with run_id %q to wait for its result, or cancel_run to end it.", r.RunID)
	} else {
		p.say("Run %s: %s, exit code %d, %d ms", r.RunID, r.Status, r.ExitCode, r.DurationMS)
	}
	if r.Reason != "" {
		p.say(" (%s)", text.Line(r.Reason))
	}
	p.say("\n")

	// The gate's account comes before the output, which the code could make look like one.
	if len(r.Actions) > maxListed {
		slices.SortStableFunc(r.Actions, func(a, b events.Action) int { return urgency(b) - urgency(a) })
	}
	p.nextStep(&r)
	r.Actions = list(&p, "Actions", r.Actions, actionLine)
	r.Files = p.files(ctx, r, failed)
	r.FilesSkipped = list(&p, "Files not returned", r.FilesSkipped, func(f events.SkippedFile) string { return text.Line(f.Path + ": " + f.Reason) })
	r.FilesDeleted = list(&p, "Files deleted", r.FilesDeleted, text.Line)
	p.sayHints()

	stream := func(name string, content *string, truncated *bool, maxBytes int) {
		*truncated = *truncated || len(*content) > maxBytes
		if *content = trim(*content, maxBytes, "; read_output has them"); *content != "" {
			p.say("\n%s:\n%s\n", name, strings.TrimSuffix(*content, "\n"))
		}
	}
	stream("stdout", &r.Stdout, &r.StdoutTruncated, maxStdout)
	stream("stderr", &r.Stderr, &r.StderrTruncated, maxStderr)
	if r.Stdout == "" && r.Stderr == "" && !running {
		p.say("\nThe code printed nothing.\n")
	}
	result := answer(p.String(), struct {
		Hints []string `json:"hints,omitempty"`
		events.Result
	}{p.hints, r})
	result.Content, result.IsError = append(result.Content, p.pictures...), failed
	return result
}

// nextStep says how to continue, in the words of this server's tools.
func (p *page) nextStep(r *events.Result) {
	if r.Divergence != "" {
		p.hint("The resumed run diverged: %s", r.Divergence)
	}
	if r.ResumedBy != "" {
		p.hint("This run has been resumed. get_run with run_id %q has what followed.", r.ResumedBy)
	}
	switch {
	case r.Next == nil:
		return
	case len(r.Next.Waiting) == 0:
		p.hint("What this run waited for has been decided. Do not send the code again: call run_code with only resume %q to continue.", r.Next.Resume)
	default:
		p.hint("A pending action waits for a person, so do not send the code again. Call get_action with action_id %q and wait_seconds until it is decided, "+
			"and likewise for any other. Then call run_code with only resume %q to continue.", r.Next.Waiting[0], r.Next.Resume)
	}
	r.Next = &events.Next{Waiting: r.Next.Waiting[:min(len(r.Next.Waiting), maxListed)], Resume: r.Next.Resume, Hint: p.hints[len(p.hints)-1]}
}

// files lists a run's files, and returns those without their content. A model's API refuses a picture that comes with an error.
func (p *page) files(ctx context.Context, r events.Result, failed bool) []events.OutputFile {
	ctx, cancel := context.WithTimeout(ctx, pictureTime)
	defer cancel()
	limit, firstPicture := pictureBytes, ""
	files := slices.Clone(list(p, "Files", r.Files, func(f events.OutputFile) string {
		line := fmt.Sprintf("%s (%d bytes)", text.Line(f.Path), f.Size)
		if !isPicture(f.Content) {
			return line
		}
		if !failed && len(p.pictures) < maxPictures {
			image, err := picture(ctx, f.Content, limit)
			if err != nil {
				p.hint("The picture %q is not shown: %v.", f.Path, err)
				return line
			}
			p.pictures, limit = append(p.pictures, image), limit-len(image.Data)
			line += fmt.Sprintf(": image %d below", len(p.pictures))
		}
		firstPicture = cmp.Or(firstPicture, f.Path)
		return line
	}))
	if firstPicture != "" {
		p.hint("To see a picture that is not shown to you here, call read_output with run_id %q and its path, such as %q.", r.RunID, firstPicture)
	}
	for i := range files {
		files[i].Content = nil
	}
	return files
}

// urgency keeps an action that needs attention from being trimmed off a long list.
func urgency(a events.Action) int {
	if a.Status == events.ActionDone {
		return 0
	}
	return 1
}

// list writes the first items under a heading, and returns those.
func list[T any](p *page, heading string, items []T, line func(T) string) []T {
	shown := items[:min(len(items), maxListed)]
	if len(items) > 0 {
		p.say("\n%s:\n", heading)
	}
	for _, item := range shown {
		p.say("- %s\n", line(item))
	}
	if more := len(items) - len(shown); more > 0 {
		p.hint("%s: %d more were trimmed from the list.", heading, more)
	}
	return shown
}

func actionLine(a events.Action) string {
	line := fmt.Sprintf("%s to %s (action_id %s): %s", a.Kind, a.Target, a.ID, a.Status)
	if a.Replayed {
		line += " (the earlier run's, not repeated)"
	}
	if a.Reason != "" {
		line += ": " + a.Reason
	}
	return text.Line(line)
}

func presentOutcome(o events.Outcome) *mcp.CallToolResult {
	var p page
	p.say("%s\n", actionLine(o.Action))
	if o.Status == events.ActionPending {
		p.hint("It waits for a person. Do not propose it again: call get_action with wait_seconds, or tell the user that it needs approval.")
	}
	if o.Response != nil && o.Response.Truncated {
		p.hint("Only the start of the reply was kept.")
	}
	p.sayHints()
	var response map[string]any
	if o.Response != nil {
		// Base64 means nothing to a model, so the structured form has the body as text.
		body := fmt.Sprintf("[%d bytes that are not text]", len(o.Response.Body))
		if utf8.Valid(o.Response.Body) {
			body = trim(string(o.Response.Body), maxStdout, "")
		}
		p.say("\nThe API answered %d:\n%s", o.Response.Status, body)
		response = map[string]any{"status": o.Response.Status, "text": body}
	}
	return answer(strings.TrimSuffix(p.String(), "\n"), struct {
		Hints []string `json:"hints,omitempty"`
		events.Outcome
		Response map[string]any `json:"response,omitempty"`
	}{p.hints, o, response})
}

// trim keeps the head and the tail of s, and says what lay between.
func trim(s string, maxBytes int, hint string) string {
	if len(s) <= maxBytes {
		return s
	}
	head, tail := boundary(s, maxBytes/2), boundary(s, len(s)-maxBytes/2)
	return fmt.Sprintf("%s\n[... %d bytes trimmed from offset %d%s ...]\n%s", s[:head], tail-head, head, hint, s[tail:])
}

// boundary moves i back to the start of the character that it falls in.
func boundary(s string, i int) int {
	for back := 0; back < utf8.UTFMax && back <= i && i < len(s); back++ {
		if utf8.RuneStart(s[i-back]) {
			return i - back
		}
	}
	return i
}
