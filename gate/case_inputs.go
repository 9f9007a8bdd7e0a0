package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
)

// caseInput is an operation's input in a case: a string, or a list of strings.
type caseInput struct{ value any }

func (in *caseInput) UnmarshalYAML(decode func(any) error) error {
	var list []verbatim
	if decode(&list) == nil {
		members := []any{}
		for _, member := range list {
			members = append(members, string(member))
		}
		in.value = members
		return nil
	}
	var one verbatim
	err := decode(&one)
	in.value = string(one)
	return err
}

// caseJSON is a body, given as YAML or as the very text to send.
type caseJSON []byte

func (j *caseJSON) UnmarshalYAML(decode func(any) error) error {
	var value any
	if err := decode(&value); err != nil {
		return err
	}
	if text, ok := value.(string); ok {
		*j = caseJSON(text)
		return nil
	}
	encoded, err := yaml.MarshalWithOptions(value, yaml.JSON())
	*j = bytes.TrimSpace(encoded)
	return err
}

// supposed returns the reading that a case gives in place of a request, or the zero one.
func (pc policyCase) supposed(g *Gate, k kind.Kind) (operation.Reading, error) {
	if pc.Operation == nil {
		return operation.Reading{}, nil
	}
	if len(pc.Operation) != 1 || pc.JSON != nil || pc.Form != "" || pc.key(k.KeyName) != "" {
		return operation.Reading{}, fmt.Errorf("write operation like {refund: {amount: 5000}}, and without json, form or %s", cmp.Or(k.KeyName, "key"))
	}
	set, err := g.operationsOf(k, pc.Target)
	if err != nil {
		return operation.Reading{}, err
	}
	name := slices.Collect(maps.Keys(pc.Operation))[0]
	o := set.Named(name)
	if o == nil {
		return operation.Reading{}, fmt.Errorf("%q has no operation %q", pc.Target, name)
	}
	inputs := map[string]any{}
	for input, given := range pc.Operation[name] {
		inputs[input] = given.value
	}
	return o.Suppose(inputs)
}

// seen is that of a run's first action, but for what the case says.
func (pc policyCase) seen(c *config.Config, task config.Task) (*run.Seen, error) {
	seen := &run.Seen{Data: task.Data}
	for _, section := range slices.Sorted(maps.Keys(pc.Seen)) {
		names, defined := pc.Seen[section], slices.Collect(maps.Keys(c.Data))
		all := kinds()
		switch i := slices.IndexFunc(all, func(k kind.Kind) bool { return k.Replies && k.Section == section }); {
		case section == "data":
			seen.Data = names
		case i < 0:
			return nil, fmt.Errorf("seen has no %q", section)
		default:
			defined = all[i].Targets(c)
			for _, name := range names {
				seen.Calls = append(seen.Calls, run.Call{Kind: all[i].Name, Target: name})
			}
		}
		for _, name := range names {
			if !slices.Contains(defined, name) {
				return nil, fmt.Errorf("seen: %q is not defined under %s", name, section)
			}
		}
	}
	return seen, nil
}
