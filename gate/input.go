package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/shared/run"
)

// vocabulary is the schema of what input builds. A test holds the two together.
func (g *Gate) vocabulary() (policy.Vocabulary, error) {
	if g.fault != nil {
		return policy.Vocabulary{}, g.fault
	}
	c := g.opts.Config
	v := policy.Vocabulary{Tasks: c.TaskNames(), Data: slices.Sorted(maps.Keys(c.Data))}
	seen := policy.Fields{"data": policy.SetOf(policy.TypeData)}
	for _, k := range kinds() {
		if k.Replies {
			seen[k.Section] = policy.SetOf(k.Resource)
		}
	}
	for _, k := range kinds() {
		context := policy.Fields{"caller": policy.String, "user": policy.String, "seen": {Fields: seen}}
		maps.Copy(context, k.Schema)
		if k.Operations != nil {
			operations, err := g.operationSchema(k)
			if err != nil {
				return v, err
			}
			context["operation"] = policy.Type{Fields: operations}
		}
		v.Actions = append(v.Actions, policy.Action{Name: k.Name, Resource: k.Resource, Targets: k.Targets(c), Context: context})
	}
	return v, nil
}

// input is the one place where a decision's input is built. It is made of the
// frozen action alone, so each decision about one action has the same input.
func (g *Gate) input(k kind.Kind, r action.Record, payload []byte, reading operation.Reading) policy.Input {
	context := k.Context(r.Frozen, payload)
	context["caller"], context["user"], context["seen"] = cedar.String(r.Caller), cedar.String(r.User), g.seen(r)
	if k.Operations != nil {
		matched := cedar.RecordMap{}
		if r.Operation != "" {
			matched[cedar.String(r.Operation)] = reading.Inputs
		}
		context["operation"] = cedar.NewRecord(matched)
	}
	return policy.Input{Task: r.Task, Action: k.Name, Resource: k.Resource, Target: r.Target, Context: cedar.NewRecord(context)}
}

// seen is what the action's run could know. Where that was not recorded, it is all that the task lists.
func (g *Gate) seen(r action.Record) cedar.Record {
	seen := r.Seen
	if seen == nil {
		task := g.opts.Config.Tasks[r.Task]
		seen = &run.Seen{Data: task.Data}
		for _, k := range kinds() {
			for _, target := range k.Listed(task) {
				seen.Calls = append(seen.Calls, run.Call{Kind: k.Name, Target: target})
			}
		}
	}
	sets := cedar.RecordMap{"data": entities(policy.TypeData, seen.Data)}
	for _, k := range kinds() {
		var targets []string
		for _, call := range seen.Calls {
			if call.Kind == k.Name {
				targets = append(targets, call.Target)
			}
		}
		if k.Replies {
			sets[cedar.String(k.Section)] = entities(k.Resource, targets)
		}
	}
	return cedar.NewRecord(sets)
}

func entities(entityType string, names []string) cedar.Set {
	members := make([]cedar.Value, len(names))
	for i, name := range names {
		members[i] = cedar.NewEntityUID(cedar.EntityType(entityType), cedar.String(name))
	}
	return cedar.NewSet(members...)
}

// judge asks the set about an input, and names the operation in a denial.
func (s *policySet) judge(in policy.Input, operation string) policy.Answer {
	answer := s.Decide(in)
	forbidden := answer.Decision == action.Deny && len(answer.Policies) > 0
	if k, _ := kindNamed(in.Action); k.Discovery != nil && k.Discovery(in.Context) && !forbidden {
		return policy.Answer{Decision: action.Allow, Policies: []string{}}
	}
	if answer.Decision == action.Deny && operation != "" {
		answer.Reason = fmt.Sprintf("operation %q: %s", operation, answer.Reason)
	}
	return answer
}
