package run

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cordon/cordon/events"
)

// live copies output to the caller from a queue, so that a slow reader, such
// as a pager, holds up neither the run's end nor its record.
type live struct {
	queue chan liveChunk
	quota *semaphore.Weighted // of the bytes in the queue
	done  chan struct{}

	// waiting ends at the run's timeout or cancellation. Waiting for the reader
	// any longer would use up the time in which the runner must send the files.
	waiting        context.Context
	release        context.CancelFunc
	behind         bool // once set, output goes to late and not to the queue
	stdout, stderr liveStream
}

type liveStream struct {
	to   io.Writer
	late capture
}

const maxQueued = events.MaxStreamBytes

type liveChunk struct {
	to   io.Writer
	body []byte
}

// weight lets a chunk that is larger than the byte limit pass alone.
func (c liveChunk) weight() int64 { return min(int64(len(c.body)), maxQueued) }

func newLive(wanted context.Context, timeout time.Duration, stdout, stderr io.Writer, failed func(error)) *live {
	l := &live{queue: make(chan liveChunk, 256), quota: semaphore.NewWeighted(maxQueued), done: make(chan struct{})}
	l.waiting, l.release = context.WithTimeout(wanted, timeout)
	l.stdout.to, l.stderr.to = stdout, stderr
	go func() {
		defer close(l.done)
		var err error
		for chunk := range l.queue {
			if err == nil {
				if _, err = chunk.to.Write(chunk.body); err != nil {
					failed(err)
				}
			}
			l.quota.Release(chunk.weight())
		}
		for _, s := range []*liveStream{&l.stdout, &l.stderr} {
			if err == nil && s.late.written > 0 {
				_, err = s.to.Write(s.late.bytes())
			}
		}
	}()
	return l
}

func (l *live) write(s *liveStream, body []byte) {
	if s.to == nil {
		return
	}
	if l.behind = l.behind || !l.enqueue(liveChunk{s.to, body}); l.behind {
		s.late.add(0, body)
	}
}

// enqueue reports whether chunk was queued before the idle timeout.
func (l *live) enqueue(chunk liveChunk) bool {
	if !l.quota.TryAcquire(chunk.weight()) && l.quota.Acquire(l.waiting, chunk.weight()) != nil {
		return false
	}
	select {
	case l.queue <- chunk:
		return true
	default:
	}
	select {
	case l.queue <- chunk:
		return true
	case <-l.waiting.Done():
		return false
	}
}

// drain returns when all has been written. Once ctx has ended it waits only briefly.
func (l *live) drain(ctx context.Context) {
	l.release()
	close(l.queue)
	select {
	case <-l.done:
	case <-ctx.Done():
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
		defer cancel()
		select {
		case <-l.done:
		case <-brief.Done():
		}
	}
}
