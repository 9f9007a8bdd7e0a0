package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/sealed"
	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit/merkle"
	"github.com/cordon/cordon/shared/audit/verify"
	"github.com/cordon/cordon/shared/text"
)

// exitOverdue is verify's status when nothing is known to be tampered with, but entries should have been sealed.
const exitOverdue = 3

func auditVerifyCommand(a *app) *cobra.Command {
	var keyFile, receiptFile string
	var kept []string
	var entriesOnly bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the log against its signed checkpoints, or check a receipt",
		Long: "Check every entry against the log's signed checkpoint. With --receipt and --key, check one receipt offline.\n" +
			"Exits 1 on tampering or if the check cannot be made, and 3 if entries are overdue for their seal.",
		Example: `  cordon audit verify
  cordon audit verify --key cordon.pem --checkpoint monday.txt
  cordon audit verify --receipt run.json --key cordon.pem`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{readsInput: ""},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var key merkle.Key
			if cmd.Flags().Changed("key") {
				if key, err = a.readKey(keyFile); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("receipt") {
				return a.verifyReceipt(receiptFile, key)
			}
			for i, path := range kept {
				if kept[i], err = a.readCheckpoint(path); err != nil {
					return err
				}
			}
			catchInterrupts(cmd)
			report, err := a.checkLog(cmd.Context(), key, kept, entriesOnly)
			if errors.Is(err, merkle.ErrDamaged) {
				report, err = verify.Unreadable(err), nil
			}
			if err != nil {
				return err
			}
			return a.sayReport(report)
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "trust the public key in this `file`, and not the one that the log gives")
	cmd.Flags().StringArrayVar(&kept, "checkpoint", nil, "a checkpoint `file` kept earlier, which the log must extend; may be repeated")
	cmd.Flags().StringVar(&receiptFile, "receipt", "", "check this receipt `file` and not the log; - is stdin")
	cmd.Flags().BoolVar(&entriesOnly, "entries-only", false, "do not read the code, output and payloads that are kept")
	cmd.MarkFlagsMutuallyExclusive("receipt", "checkpoint")
	return cmd
}

func (a *app) checkLog(ctx context.Context, key merkle.Key, kept []string, entriesOnly bool) (verify.Report, error) {
	log, err := a.sealedLog(ctx)
	if err == nil && key.IsZero() {
		key, err = log.Key(ctx)
	}
	if err != nil {
		return verify.Report{}, err
	}
	o := verify.Options{Log: log.Log, Table: log.Store, Key: key, Earlier: append(kept, log.Earlier...), Grace: log.Grace}
	if !entriesOnly {
		o.DamagedBlobs = log.DamagedBlobs
	}
	if isTerminal(a.stderr) {
		bar := &progressBar{w: a.stderr}
		defer bar.clear()
		o.Progress = bar.show
	}
	return verify.Check(ctx, o)
}

func (a *app) sayReport(r verify.Report) error {
	if a.json {
		if err := a.printJSON(r); err != nil {
			return err
		}
	} else {
		a.sayFaults(r)
	}
	if r.Verdict == verify.Intact && r.Sealed+r.Unsealed == 0 {
		a.note("the log is empty; if it should not be, check CORDON_HOME and --stack")
	}
	switch r.Verdict {
	case verify.Intact:
		return nil
	case verify.Overdue:
		return exitStatus(exitOverdue)
	}
	return exitStatus(1)
}

func (a *app) sayFaults(r verify.Report) {
	for _, f := range r.Faults {
		if f.Chain != "" || f.Seq != 0 {
			f.Message = fmt.Sprintf("run %.130s, entry %d: %s", f.Chain, f.Seq, f.Message)
		}
		a.field("", string(f.Kind), f.Message)
	}
	if more := r.Tampered + r.Overdue - int64(len(r.Faults)); more > 0 {
		a.say("and %d more", more)
	}
	if len(r.Faults) > 0 {
		a.say("")
	}
	if r.Log != "" {
		a.field("", "log", r.Log)
		a.field("", "sealed", timeline.Count(r.Sealed, "entry"))
	}
	if r.Unsealed > 0 {
		a.field("", "not yet", timeline.Count(r.Unsealed, "entry")+" newer than the checkpoint")
	}
	switch r.Verdict {
	case verify.Tampered:
		a.field("", "verdict", "TAMPERED: "+timeline.Count(r.Tampered, "fault"))
	case verify.Overdue:
		a.field("", "verdict", fmt.Sprintf("OVERDUE: %s without a seal; the sealer has stopped, or was bypassed", timeline.Count(r.Overdue, "entry")))
	default:
		a.field("", "verdict", string(r.Verdict))
	}
}

// progressBar draws on a terminal, once for each percent.
type progressBar struct {
	w       io.Writer
	percent int
}

func (p *progressBar) show(done, total int64) {
	const width = 40
	if percent := int(100 * done / max(total, 1)); percent > p.percent {
		p.percent = percent
		_, _ = fmt.Fprintf(p.w, "\rverifying [%-*s] %3d%%", width, strings.Repeat("#", width*percent/100), percent)
	}
}

func (p *progressBar) clear() {
	if p.percent > 0 {
		_, _ = fmt.Fprintf(p.w, "\r%60s\r", "")
	}
}

// readEvidence reads a small text file, however an editor or a shell saved it.
func (a *app) readEvidence(what, path string, limit int64) ([]byte, error) {
	file, err := readAtMost(path, a.stdin, limit)
	if err == nil && int64(len(file)) > limit {
		err = errors.New("it is too large")
	}
	if err == nil {
		file, err = text.Decode(file)
	}
	if err != nil {
		return nil, invalid("the %s %s cannot be read: %w", what, path, err)
	}
	return file, nil
}

// tidyLines undoes what pasting does to a file whose lines have no space at their ends.
func tidyLines(file []byte) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSpace(string(file))), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (a *app) readKey(path string) (merkle.Key, error) {
	file, err := a.readEvidence("key", path, 64<<10)
	if err != nil {
		return merkle.Key{}, err
	}
	key, err := merkle.ParseKey([]byte(tidyLines(file)))
	if err != nil {
		return key, invalid("the key %s cannot be used: %w", path, err).WithHint("`cordon audit key` writes a log's public key")
	}
	return key, nil
}

func (a *app) readCheckpoint(path string) (string, error) {
	file, err := a.readEvidence("checkpoint", path, 64<<10)
	checkpoint := tidyLines(file)
	if err == nil && !strings.HasPrefix(checkpoint, "cordon/") {
		err = invalid("%s is not a checkpoint", path).WithHint("`cordon audit checkpoint` writes one")
	}
	return checkpoint, err
}

func auditKeyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "key",
		Short:   "Write the public key that checks the log and its receipts",
		Example: "  cordon audit key > cordon.pem",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, key, err := a.logWithKey(cmd.Context())
			if err != nil {
				return err
			}
			return a.printEvidence(key, "key", string(key.PEM()))
		},
	}
}

func auditCheckpointCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "checkpoint",
		Short:   "Write the log's signed checkpoint; keep it elsewhere to detect a rollback",
		Example: "  cordon audit checkpoint > monday.txt\n  cordon audit verify --checkpoint monday.txt",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, key, err := a.logWithKey(cmd.Context())
			if err != nil {
				return err
			}
			head, err := log.Log.Head(cmd.Context())
			if err == nil {
				_, err = head.Edge(key)
			}
			if err != nil {
				return err
			}
			return a.printEvidence(key, "checkpoint", head.Checkpoint)
		},
	}
}

func (a *app) logWithKey(ctx context.Context) (log *sealed.Log, key merkle.Key, err error) {
	if log, err = a.sealedLog(ctx); err == nil {
		key, err = log.Key(ctx)
	}
	if err == nil && key.IsZero() {
		err = events.Errorf(events.CodeNotFound, "nothing has been sealed yet").WithHint("the log begins a few seconds after the stack's first run")
	}
	return log, key, err
}

func (a *app) printEvidence(key merkle.Key, name, content string) error {
	if a.json {
		return a.printJSON(map[string]string{"log": key.Origin(), name: content})
	}
	_, err := io.WriteString(a.stdout, content)
	return err
}
