package run

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
)

// logged is a run as its chain has it.
type logged struct {
	id, task string
	started  Started
	// ended has the status running until the run ends.
	ended Ended
	// last is the entry that ended the run, or else the one that started it.
	last audit.Entry
}

// find reads a run's chain. A run of another task or project looks like one that does not exist.
func (s *Supervisor) find(ctx context.Context, task, runID string) (l logged, err error) {
	missing := events.Errorf(events.CodeNotFound, "there is no run %.64q", runID)
	if _, err := ulid.ParseStrict(runID); err != nil {
		return l, missing.WithHint("give a run's whole id, which has 26 characters")
	}
	entries, err := s.Store.Chain(ctx, runID)
	if err != nil {
		return l, unreadable(err)
	}
	if len(entries) == 0 || entries[0].Kind != KindStarted || task != "" && entries[0].Task != task {
		return l, missing
	}
	l = logged{id: runID, task: entries[0].Task, ended: Ended{Status: events.StatusRunning}, last: entries[0]}
	err = json.Unmarshal(l.last.Data, &l.started)
	if i := slices.IndexFunc(entries, func(e audit.Entry) bool { return e.Kind == KindEnded }); i >= 0 && err == nil {
		l.last = entries[i]
		err = json.Unmarshal(l.last.Data, &l.ended)
	}
	switch {
	case err != nil:
		return logged{}, unreadable(err)
	case !s.Config.Owns(l.started.Project):
		return logged{}, missing
	}
	return l, nil
}

// earlierRun is a run that has ended, and that a new one starts from.
type earlierRun struct {
	logged
	// seen is all that it could have known by its end.
	seen    Seen
	actions []events.Action
	store   audit.Store
}

func (s *Supervisor) earlier(ctx context.Context, task, runID string) (earlierRun, error) {
	l, err := s.find(ctx, task, runID)
	switch {
	case err != nil:
		return earlierRun{}, err
	case l.started.Drill != s.Drill:
		return earlierRun{}, events.Errorf(events.CodeForbidden, "a drill's runs and an agent's cannot start from each other")
	case l.ended.Status == events.StatusRunning:
		return earlierRun{}, inProgress(runID)
	}
	actions, err := s.actions(ctx, runID)
	if err != nil {
		return earlierRun{}, err
	}
	seen := Seen{Data: l.started.Limits.Data}.join(l.started.Inherited)
	for _, a := range actions {
		// One that is still pending has told the run nothing.
		if a.Status != events.ActionDenied && a.Status != events.ActionPending {
			seen = seen.With(Call{a.Kind, a.Target})
		}
	}
	return earlierRun{l, seen, actions, s.Store}, nil
}

func inProgress(runID string) error {
	refusal := events.Errorf(events.CodeInProgress, "run %s has not ended", runID).WithHint("wait for its result first")
	refusal.RunID = runID
	return refusal
}

// inputs returns what the run was given. It fails with audit.ErrNotFound after the retention period.
func (e earlierRun) inputs(ctx context.Context) (stdin []byte, files []events.InputFile, err error) {
	if stdin, err = e.started.Stdin.Load(ctx, e.store); err == nil {
		files, err = loadInputs(ctx, e.store, e.started)
	}
	return stdin, files, err
}

// inherit counts all that an earlier run could know as known to this one.
func (j *job) inherit(e earlierRun) { j.inherited = new(e.seen.join(j.inherited)) }

// seen is what the run could know when it starts.
func (j *job) seen() Seen { return Seen{Data: j.task.Data}.join(j.inherited) }

// join returns s together with other, which may be nil.
func (s Seen) join(other *Seen) Seen {
	if other == nil {
		return s
	}
	s.Data = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Data, other.Data))))
	return s.With(other.Calls...)
}
