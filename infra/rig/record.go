package rig

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/infra/rig/internal/lambda"
)

// maxLogBytes bounds what is kept of the functions' output.
const maxLogBytes = 64 << 20

// record is all that has happened. Its lists only grow.
type record struct {
	pending   chan *judgement
	decisions sync.Map // the evaluator's answers, by the hash of the question

	mu       sync.Mutex
	calls    []*judgement
	lines    []logLine
	logBytes int
	problems []error
	reviewed int // calls that Review has looked at
}

type logLine struct {
	function string
	text     string
	metrics  map[string]float64
}

// A mark is a moment in the record.
type mark struct{ calls, lines int }

func (r *record) mark() mark {
	r.mu.Lock()
	defer r.mu.Unlock()
	return mark{len(r.calls), len(r.lines)}
}

func (r *record) add(j *judgement) {
	r.mu.Lock()
	r.calls = append(r.calls, j)
	r.mu.Unlock()
	select {
	case r.pending <- j:
	default: // Whoever reads the record will have it judged.
	}
}

func (r *record) finish(j *judgement, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j.status = status
}

func (r *record) problem(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems = append(r.problems, err)
}

func (r *record) log(f lambda.Function, text string) {
	line := logLine{function: f.Name, text: text}
	if !f.Confined() { // A sandbox's role cannot write a log.
		line.metrics = embeddedMetrics(text)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.logBytes += len(text); r.logBytes < maxLogBytes || line.metrics != nil {
		r.lines = append(r.lines, line)
	}
}

func (r *record) linesSince(m mark) []logLine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines[m.lines:])
}

// embeddedMetrics reads a line in CloudWatch's embedded metric format. As
// there, a metric counts only if it is declared and has its dimensions.
func embeddedMetrics(line string) map[string]float64 {
	var fields map[string]any
	var declared struct {
		AWS struct {
			Timestamp         int64
			CloudWatchMetrics []struct {
				Namespace  string
				Dimensions [][]string
				Metrics    []struct{ Name string }
			}
		} `json:"_aws"`
	}
	if !strings.Contains(line, `"_aws"`) || json.Unmarshal([]byte(line), &fields) != nil || json.Unmarshal([]byte(line), &declared) != nil {
		return nil
	}
	metrics := map[string]float64{}
	for _, group := range declared.AWS.CloudWatchMetrics {
		missing := slices.ContainsFunc(slices.Concat(group.Dimensions...), func(name string) bool { return fields[name] == nil })
		for _, metric := range group.Metrics {
			if value, ok := fields[metric.Name].(float64); ok && !missing && group.Namespace != "" && declared.AWS.Timestamp != 0 {
				metrics[metric.Name] += value
			}
		}
	}
	return metrics
}

// callsBetween returns a part of the record, judged.
func (r *Rig) callsBetween(from, to int) []Call {
	r.record.mu.Lock()
	part := r.record.calls[from:to]
	r.record.mu.Unlock()
	calls := make([]Call, len(part))
	for i, j := range part {
		calls[i] = r.judge(j)
		r.record.mu.Lock()
		calls[i].Status = j.status
		r.record.mu.Unlock()
	}
	return calls
}

// Review returns what has gone wrong since it was last called: each call that
// IAM would have denied and no test expected, and each thing that the rig could
// not do or judge.
func (r *Rig) Review() []string {
	r.record.mu.Lock()
	from, to := r.record.reviewed, len(r.record.calls)
	r.record.reviewed = to
	r.record.mu.Unlock()
	var faults []string
	for _, call := range r.callsBetween(from, to) {
		if call.Denied() && !r.controls.expects(call) {
			faults = append(faults, "IAM would refuse this: "+call.String())
		}
	}
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	for _, problem := range r.record.problems {
		faults = append(faults, problem.Error())
	}
	r.record.problems = nil
	slices.Sort(faults)
	return slices.Compact(faults)
}

// Calls returns every call since the rig started.
func (r *Rig) Calls() []Call { return r.callsBetween(0, r.record.mark().calls) }

// Untried names each trusted function that has made no call, so that nothing is known of its grants.
func (r *Rig) Untried() (names []string, err error) {
	a, err := r.now()
	if err != nil {
		return nil, err
	}
	calls := r.Calls()
	for res, f := range each[function](a, functionType) {
		if !(lambda.Function{Runtime: f.Runtime}).Confined() && !slices.ContainsFunc(calls, func(call Call) bool { return call.Caller == res.Ref }) {
			names = append(names, res.Ref)
		}
	}
	return names, nil
}
