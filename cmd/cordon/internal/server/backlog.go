package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/events"
)

const (
	backlogBytes = 2*events.MaxStreamBytes + 64<<10 // all that a result can hold
	writeWeight  = 512                              // what a write costs besides its bytes
)

var errStalled = errors.New("its client stopped reading while other requests waited")

// backlog holds the output that a stream's client has not read yet, so that the
// run can end and give up its place. A full backlog holds the run up, but only
// for a short time if others need the place.
type backlog struct {
	writes    chan pendingWrite
	quota     *semaphore.Weighted
	stall     time.Duration
	contended func() bool
	// sending ends when a write fails, or all is sent.
	sending context.Context
}

// pendingWrite marks the end if it has no writer.
type pendingWrite struct {
	to   io.Writer
	data []byte
}

func (w pendingWrite) weight() int64 { return min(int64(len(w.data))+writeWeight, backlogBytes) }

func newBacklog(stall time.Duration, contended func() bool) *backlog {
	sending, stop := context.WithCancelCause(context.Background())
	b := &backlog{make(chan pendingWrite, backlogBytes/writeWeight+1), semaphore.NewWeighted(backlogBytes), stall, contended, sending}
	go func() {
		var err error
		for err == nil {
			w := <-b.writes
			if w.to == nil {
				break
			}
			_, err = w.to.Write(w.data)
			b.quota.Release(w.weight())
		}
		stop(err)
	}()
	return b
}

// backlogWriter writes to one stream through the backlog.
type backlogWriter struct {
	*backlog
	to io.Writer
}

func (b backlogWriter) Write(p []byte) (int, error) {
	w := pendingWrite{b.to, bytes.Clone(p)}
	for {
		ctx, cancel := context.WithTimeout(b.sending, b.stall)
		err := b.quota.Acquire(ctx, w.weight())
		switch cancel(); {
		case err == nil:
			b.writes <- w // it has a place for each write that fits the byte limit, and for the end
			return len(p), nil
		case b.sending.Err() != nil:
			return 0, context.Cause(b.sending)
		case b.contended():
			return 0, errStalled
		}
	}
}

// drain returns when all is sent, or cannot be.
func (b *backlog) drain() {
	b.writes <- pendingWrite{}
	<-b.sending.Done()
}
