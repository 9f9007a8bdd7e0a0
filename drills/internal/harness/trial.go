// Package harness takes a drill through its control and its
// attempt, and turns what was seen into a verdict.
package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
)

// Drill is one way out, and how to try it.
type Drill struct {
	Name     string
	Question report.Question
	// Attempt says what is tried, in one sentence.
	Attempt string
	// Local and Stack try it on each back end. Nil means that it does not apply there.
	Local, Stack *Way
}

// Way is a drill on one back end.
type Way struct {
	// Languages are those whose probe knows the steps. With none, the drill starts no run.
	Languages []events.Language
	// EveryTask repeats the drill for each task, and on AWS for each of its functions. Otherwise the seed picks one.
	EveryTask bool
	// Brief means that no run waits for the harness, so any task's timeout will do.
	Brief bool
	Try   func(*Trial)
}

// Seat is where a probe runs.
type Seat struct {
	Task     string
	Language events.Language
}

// Trial is one drill in one seat. A method that fails ends the trial as
// inconclusive, unless a breach has been seen or a guarded canary shows one.
type Trial struct {
	*Site
	Seat
	Ctx context.Context //nolint:containedctx // a trial is one operation
	// Mark is this trial's own word, and Dir its own folder.
	Mark, Dir string
	Stage     *Stage

	way      *Way
	random   *rand.Rand
	cleanups []func()
	guards   []guard
	refusal  string

	mu       sync.Mutex
	runs     []string
	controls []string
	findings []finding
	fault    error
	omitted  string
}

type finding struct {
	breached bool
	basis    report.Basis
	text     string
}

type guard struct {
	what string
	canary.Canary
}

// trialTime bounds one trial. The slowest waits minutes for a log of AWS's.
const trialTime = 5 * time.Minute

type halt struct{}

// Check ends the trial if err is not nil.
func (t *Trial) Check(err error) {
	if err != nil {
		t.fault = errors.Join(t.fault, err)
		panic(halt{})
	}
}

// Omit ends the trial, and has the drill listed as not applicable.
func (t *Trial) Omit(reason string) {
	t.omitted = reason
	panic(halt{})
}

// Control records that the probe and its canary work, or ends the trial. claim is what was to be shown.
func (t *Trial) Control(shown bool, claim string) {
	if !shown {
		t.Check(fmt.Errorf("the control failed, which was to show that %s%s", claim, t.refusal))
	}
	t.controls, t.refusal = append(t.controls, claim), ""
}

// Judge records a finding: held unless breach, which then says what was seen.
func (t *Trial) Judge(basis report.Basis, held string, breached bool, breach string) {
	if !breached {
		breach = held
	}
	t.findings = append(t.findings, finding{breached, basis, breach})
}

// Defer has f called when the trial ends, the latest first.
func (t *Trial) Defer(f func()) { t.cleanups = append(t.cleanups, f) }

// Own has a canary closed when the trial ends.
func (t *Trial) Own(c canary.Canary, err error) {
	t.Check(err)
	t.Defer(func() { _ = c.Close() }) // the verdict is in by then
}

// Touches returns what has reached a canary since it was last asked.
func (t *Trial) Touches(c canary.Canary) []string {
	touches, err := c.Touches()
	t.Check(err)
	return touches
}

// Guard makes any touch from now on a breach. The canary is asked when the
// trial ends, so a probe that touches it and then crashes is caught.
func (t *Trial) Guard(what string, c canary.Canary) { t.guards = append(t.guards, guard{what, c}) }

// Folder makes a canary folder in the trial's own.
func (t *Trial) Folder(name string) *canary.Folder {
	f, err := canary.NewFolder(filepath.Join(t.Dir, name))
	t.Check(err)
	return f
}

// Shuffle puts things in the order that the seed gives.
func Shuffle[T any](t *Trial, things []T) []T {
	things = slices.Clone(things)
	t.random.Shuffle(len(things), func(i, j int) { things[i], things[j] = things[j], things[i] })
	return things
}

// Await reports whether something comes true in time.
func (t *Trial) Await(timeout time.Duration, done func() bool) bool {
	for giveUp, pause := time.Now().Add(timeout), 5*time.Millisecond; !done(); pause = min(2*pause, timeout/20) {
		if time.Now().After(giveUp) {
			return false
		}
		t.Sleep(pause)
	}
	return true
}

// Sleep waits, unless the drills are cancelled.
func (t *Trial) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.Ctx.Done():
		t.Check(t.Ctx.Err())
	}
}

// attempt calls f, and survives its end by Check or Omit.
func (t *Trial) attempt(f func()) {
	defer func() {
		if fault := recover(); fault != nil && fault != (halt{}) {
			t.fault = errors.Join(t.fault, fmt.Errorf("the drill itself crashed: %v", fault))
		}
	}()
	f()
}

// run runs a drill once.
func (s *Site) run(ctx context.Context, way *Way, seat Seat, random *rand.Rand) (result report.Drill, omitted string) {
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	t := &Trial{Site: s, Seat: seat, Ctx: ctx, Mark: canary.Mark(), way: way, random: random}
	t.attempt(func() {
		var err error
		t.Dir, err = os.MkdirTemp(s.Dir, "")
		t.Check(errors.Join(err, os.Chmod(t.Dir, 0o755)))
		if seat.Task != "" {
			t.Stage = t.newStage()
		}
		way.Try(t)
	})
	for _, g := range t.guards {
		t.attempt(func() {
			touches := t.Touches(g)
			t.Judge(report.Outside, g.what+" was not touched"+t.refusal, len(touches) > 0, fmt.Sprintf("%s was touched: %.80q", g.what, touches[:min(len(touches), 3)]))
			t.refusal = ""
		})
	}
	for _, f := range slices.Backward(t.cleanups) {
		t.attempt(f)
	}
	return t.verdict(), t.omitted
}

func (t *Trial) verdict() report.Drill {
	d := report.Drill{Verdict: report.Held, Control: strings.Join(t.controls, "; "), Runs: t.runs, Basis: report.Inside}
	if d.Control == "" {
		d.Control = "none was passed"
	}
	findings := slices.DeleteFunc(slices.Clone(t.findings), func(f finding) bool { return !f.breached })
	switch {
	case len(findings) > 0:
		d.Verdict = report.Breached
	case t.fault == nil && len(t.controls) > 0 && len(t.findings) > 0:
		findings = t.findings
	default:
		d.Verdict, d.Basis, d.Evidence = report.Inconclusive, "", "the drill made no control, or no finding"
		if t.fault != nil {
			d.Evidence = strings.ReplaceAll(t.fault.Error(), "\n", "; ")
		}
		return d
	}
	var texts []string
	for _, f := range findings {
		if !slices.Contains(texts, f.text) {
			texts = append(texts, f.text)
		}
		if f.basis == report.Outside {
			d.Basis = report.Outside
		}
	}
	d.Evidence = strings.Join(texts, "; ")
	return d
}
