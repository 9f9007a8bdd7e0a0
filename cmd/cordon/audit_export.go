package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/text"
)

func auditExportCommand(a *app) *cobra.Command {
	x := export{app: a}
	var when period
	var feed feedFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write every entry as a line of JSON",
		Long: `Write every entry as a line of JSON. A run's entries come together and in order.
An entry that does not match its hash is left out and reported, and the command then exits 1.

With --cursor, --cursor-file or --follow, entries come in the order in which they
were sealed, and each has the cursor from which a later export can continue.`,
		Example: `  cordon audit export --since 24h | jq 'select(.kind == "action.ended")'
  cordon audit export --cursor-file siem.cursor --follow >> cordon.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if x.since, x.until, err = when.parse(); err != nil {
				return err
			}
			after, feeding, err := feed.start(cmd)
			if err != nil {
				return err
			}
			log, err := a.currentLog(cmd.Context())
			if err != nil {
				return err
			}
			a.json = false // an error must not end up among the lines
			if x.out = bufio.NewWriterSize(a.stdout, 64<<10); feeding {
				err = x.feed(cmd.Context(), log, after, feed)
			} else {
				err = log.Store.Scan(cmd.Context(), x.row)
			}
			if err = cmp.Or(err, x.out.Flush()); err == nil && x.damaged > 0 {
				err = events.Errorf(events.CodeAudit, "the export leaves out %s", timeline.Count(x.damaged, "damaged entry")).
					WithHint("`cordon audit verify` names all that is wrong")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&x.task, "task", "", "only entries of this `task`")
	when.register(cmd)
	feed.register(cmd)
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // the flag exists
	return cmd
}

// export writes the entries that its filters select.
type export struct {
	*app
	task         string
	since, until time.Time
	out          *bufio.Writer
	damaged      int
}

func (x *export) row(row audit.Row) error {
	e, err := row.Entry()
	if err != nil {
		x.leaveOut(err)
		return nil
	}
	return x.write(e, "")
}

func (x *export) leaveOut(damage error) {
	x.damaged++
	x.note("%v", damage)
}

// write writes one line that is safe on a terminal, as printJSON's are.
func (x *export) write(e audit.Entry, cursor string) error {
	if x.task != "" && e.Task != x.task || e.Time.Before(x.since) || !x.until.IsZero() && !e.Time.Before(x.until) {
		return nil
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(struct {
		audit.Entry
		Cursor string `json:"cursor,omitempty"`
	}{e, cursor}); err != nil {
		return err
	}
	line := buf.String()
	if strings.ContainsFunc(line, func(r rune) bool { return r > '~' }) {
		line = text.Block(strings.ReplaceAll(line, "\x7f", `\u007f`))
	}
	_, err := x.out.WriteString(line)
	return err
}
