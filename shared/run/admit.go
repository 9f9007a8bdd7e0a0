package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/pause"
)

// opened is a start entry together with the blobs that it names.
type opened struct {
	Started
	blobs []audit.Blob
}

func (j *job) started(s *Supervisor) opened {
	stdin := audit.NewBlob(j.req.Input())
	kept := []audit.Blob{j.code, stdin}
	files, packs, blobs := keepInputs(j.req.Files)
	t := j.task
	started := Started{
		Project: s.Config.ProjectID(), Sender: j.sender, User: j.req.User, Withheld: j.withheld, Inherited: j.inherited,
		Language: j.req.Language, Filename: j.req.Filename, Display: j.req.Display, Drill: s.Drill, ResumedFrom: j.resumes, FirstRunID: j.first, Recorded: j.recorded,
		Code: contentOf(j.code), Stdin: contentOf(stdin), Files: files, Packs: packs, FilesFrom: j.req.FilesFrom,
		Limits: Limits{
			TimeoutMS: j.timeout.Milliseconds(), MemoryBytes: int64(t.Memory),
			Processes: events.MaxProcesses, DiskBytes: t.DiskBytes(),
			Data: t.Data, Stores: t.Stores, Boards: t.Boards, APIs: t.APIs, Targets: t.Targets,
		},
	}
	if s.Gate != nil {
		started.PolicySHA256 = s.Gate.PolicyHash()
	}
	return opened{started, append(blobs, slices.DeleteFunc(kept, func(b audit.Blob) bool { return len(b.Content) == 0 })...)}
}

// fingerprint covers what the caller sent, and nothing that the configuration adds.
func (j *job) fingerprint(s opened) string {
	if j.resumes != "" {
		return audit.Sum(audit.Encode([]any{"resume", j.resumes}))
	}
	sent := []any{s.Language, s.Filename, s.Code, s.Stdin, s.Files, j.req.TimeoutMS}
	// A request without these has the fingerprint that earlier versions stored for it.
	if j.req.User != "" || j.req.Data != nil {
		sent = append(sent, j.req.User, j.req.Data != nil, slices.Compact(slices.Sorted(slices.Values(j.req.Data))))
	}
	if j.req.FilesFrom != "" {
		sent = append(sent, "files_from", j.req.FilesFrom)
	}
	if j.req.Display {
		sent = append(sent, "display")
	}
	return audit.Sum(audit.Encode(sent))
}

func (j *job) claimKey() audit.Key {
	return inProject(j.project, claimKey(j.task.Name, j.req.IdempotencyKey))
}

func claimKey(task, key string) audit.Key {
	return audit.Key{Partition: PartitionIdempotency + task, Sort: audit.Sum([]byte(key))}
}

// replay answers a request whose idempotency key has been used.
func (s *Supervisor) replay(ctx context.Context, j *job, started opened) (first events.Result, found bool, err error) {
	if j.req.IdempotencyKey == "" {
		return first, false, nil
	}
	c, found, err := s.findClaim(ctx, claimKey(j.task.Name, j.req.IdempotencyKey))
	if !found {
		return first, false, err
	}
	refusal := events.Errorf(events.CodeIdempotencyMismatch, "this idempotency_key was used for a different request, run %s", c.RunID).
		WithHint("use a new key for each new request")
	if c.Request == j.fingerprint(started) {
		first, err = s.GetRun(ctx, j.task.Name, c.RunID)
		switch {
		case err != nil:
			refusal = events.AsError(err)
		case first.Status == events.StatusRunning:
			refusal = events.Errorf(events.CodeInProgress, "run %s has this idempotency_key and has not ended", c.RunID).
				WithHint("send the request again later, or look the run up")
		default:
			first.Replayed = true
			return first, true, nil
		}
	}
	refusal.RunID = c.RunID
	return events.Result{}, true, refusal
}

func (s *Supervisor) checkPause(ctx context.Context) error {
	if s.Drill {
		return nil
	}
	return pause.Check(ctx, s.Store)
}

// admit makes the start durable, and in the same write takes the run's place
// in its task's limits. A crash after it leaves an open run, which CloseLost closes.
func (s *Supervisor) admit(ctx context.Context, j *job, started opened) (Open, error) {
	now, t := time.Now().UTC(), j.task
	open := Open{
		format: format{itemFormat},
		RunSummary: events.RunSummary{
			RunID: j.id, Task: t.Name, Language: j.req.Language, Status: events.StatusRunning, Started: now, Drill: s.Drill,
			Project: j.project, Caller: j.sender.Caller, User: j.req.User,
		},
		Deadline: now.Add(j.layTime() + j.timeout + started.Sandbox.Grace + collectTime),
		Owner:    s.Owner,
		Counted:  t.MaxConcurrent != nil && !s.Drill,
	}
	changes := []audit.Change{
		audit.Put(openKey(j.id), audit.Absent, audit.Encode(open)),
		audit.Put(summaryKey(j.id), audit.Absent, audit.Encode(summary{open.format, open.RunSummary, false})),
	}
	if j.req.IdempotencyKey != "" {
		changes = append(changes, audit.Put(j.claimKey(), audit.Absent, audit.Encode(claim{open.format, j.id, j.fingerprint(started)})))
	}
	if j.resumes != "" {
		changes = append(changes, audit.Put(resumeKey(t.Name, j.resumes), audit.Absent, audit.Encode(claim{format: open.format, RunID: j.id})))
	}
	if open.Counted {
		place, err := s.count(ctx, concurrentKey(t.Name), *t.MaxConcurrent)
		if err != nil {
			return open, err
		}
		changes = append(changes, place)
	}
	if t.RunsPerDay != nil && !s.Drill {
		today, err := s.count(ctx, audit.Key{Partition: PartitionCounts + t.Name, Sort: "day/" + now.Format(time.DateOnly)}, *t.RunsPerDay)
		if err != nil {
			return open, err
		}
		changes = append(changes, today.Until(now.Add(48*time.Hour)))
	}
	_, err := s.Store.Commit(ctx, audit.Batch{
		Records: []audit.Record{{Chain: j.id, Task: t.Name, Kind: KindStarted, Data: started.Started}},
		Changes: changes, Blobs: started.blobs,
	})
	limit, limited := errors.AsType[*audit.LimitError](err)
	switch {
	case err == nil:
		return open, nil
	case limited && limit.Key == inProject(j.project, concurrentKey(t.Name)):
		if s.closeOrphans(ctx) {
			return s.admit(ctx, j, started)
		}
		return open, events.Errorf(events.CodeLimit, "task %q is at its limit of %d runs at once", t.Name, *t.MaxConcurrent).
			WithHint("try again when one has ended, or raise max_concurrent")
	case limited:
		return open, events.Errorf(events.CodeLimit, "task %q has had its %d runs for today", t.Name, *t.RunsPerDay).
			WithHint("the count starts again at midnight UTC; or raise runs_per_day")
	}
	refusal := events.Errorf(events.CodeAudit, "the run's start cannot be recorded, so nothing ran: %w", err)
	// The write may have persisted. If this fails too, CloseLost closes the run.
	_, _ = closeRun(ctx, s.Store, open, notStarted(refusal), j.releaseKey())
	return open, refusal
}

// closeOrphans reports whether it ended any run whose supervisor has died.
func (s *Supervisor) closeOrphans(ctx context.Context) bool {
	if s.Owners == nil {
		return false
	}
	closed, _ := CloseLost(ctx, s.Store, func(open Open) bool { return s.Owners.Gone(open.Owner) }) // the next recovery reports a fault
	return len(closed) > 0
}

// releaseKey frees the claims of a run whose code never started, so
// that the same request can be sent again.
func (j *job) releaseKey() (b audit.Batch) {
	if j.req.IdempotencyKey != "" {
		b.Changes = append(b.Changes, audit.Delete(j.claimKey(), audit.Any))
	}
	if j.resumes != "" {
		b.Changes = append(b.Changes, audit.Delete(resumeKey(j.task.Name, j.resumes), audit.Any))
	}
	return b
}

func unreadable(err error) error {
	return events.Errorf(events.CodeAudit, "the audit log cannot be read: %w", err)
}
