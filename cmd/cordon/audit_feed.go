package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/cmd/cordon/internal/sealed"
	"github.com/cordon/cordon/events"
)

// How long --follow waits at the end of the log. On a stack each look costs requests to S3.
const (
	localPoll = 250 * time.Millisecond
	stackPoll = 5 * time.Second
)

// feedFlags make an export one that can be resumed.
type feedFlags struct {
	cursor, file string
	follow       bool
}

func (f *feedFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.cursor, "cursor", "", "only entries after this `cursor`; give "+sealed.Start+" for all of them")
	cmd.Flags().StringVar(&f.file, "cursor-file", "", "continue from the cursor in this `file`, if it exists, and keep it up to date")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "at the end, wait for new entries until interrupted")
	cmd.MarkFlagsMutuallyExclusive("cursor", "cursor-file")
}

// start returns where to begin, and whether any of the flags was given.
func (f feedFlags) start(cmd *cobra.Command) (after sealed.Cursor, feeding bool, err error) {
	switch {
	case cmd.Flags().Changed("cursor"):
		after, err = sealed.ParseCursor(f.cursor)
		return after, true, err
	case !cmd.Flags().Changed("cursor-file"):
		return after, f.follow, nil
	case f.file == "":
		return after, true, invalid("--cursor-file is empty")
	}
	saved, err := os.ReadFile(f.file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return after, true, f.save(after) // a folder that cannot be written shows before any line does
	case err == nil:
		after, err = sealed.ParseCursor(string(saved))
	}
	if err != nil {
		err = invalid("--cursor-file %s: %s", f.file, err).WithHint("without the file, the export begins at the start of the log")
	}
	return after, true, err
}

// save replaces the file in one step, so that a crash leaves this cursor or the one before.
func (f feedFlags) save(c sealed.Cursor) error {
	if f.file == "" {
		return nil
	}
	next, err := os.Create(f.file + ".next")
	if err == nil {
		_, err = fmt.Fprintln(next, c)
		err = errors.Join(err, next.Sync(), next.Close())
	}
	if err == nil {
		err = os.Rename(next.Name(), f.file)
	}
	if err != nil {
		return events.Errorf(events.CodeInvalid, "the cursor cannot be saved: %w", err)
	}
	return nil
}

// feed saves a cursor only after its lines have been written, so a crash can repeat lines and cannot lose one.
func (x *export) feed(ctx context.Context, log *sealed.Log, after sealed.Cursor, f feedFlags) error {
	poll := localPoll
	if x.stack != "" {
		poll = stackPoll
	}
	for {
		page, err := log.Feed(ctx, after)
		switch {
		case f.follow && ctx.Err() != nil:
			return nil
		case err != nil, len(page) == 0 && !f.follow:
			return err
		case len(page) == 0:
			select {
			case <-ctx.Done():
			case <-time.After(poll):
			}
			continue
		}
		if err := x.writePage(page); err != nil {
			return err
		}
		after = page[len(page)-1].Next
		if err := f.save(after); err != nil {
			return err
		}
	}
}

func (x *export) writePage(page []sealed.Fed) error {
	for _, fed := range page {
		if fed.Damage != nil {
			x.leaveOut(fed.Damage)
		} else if err := x.write(fed.Entry, fed.Next.String()); err != nil {
			return err
		}
	}
	return x.out.Flush()
}
