package operation

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/text"
)

// Describe says what a request must hold. It leaves out the target and the limit.
func (o *Operation) Describe() events.Operation {
	d := events.Operation{
		Name: o.Name, Request: o.Request, Key: o.Key, GraphQL: o.graphQL, Inputs: []events.OperationInput{},
		OtherFields: o.OtherFields.Names, AnyOtherField: o.OtherFields.Any, Cost: o.Cost.Dollars(),
	}
	for _, in := range o.Inputs {
		if in.inPath || in.selector != nil {
			d.Inputs = append(d.Inputs, events.OperationInput{Name: in.Name, Type: string(in.Type), Optional: in.Optional, From: in.From, In: in.In})
		}
	}
	return d
}

// Suppose returns the reading of a request that has these inputs, for a policy's
// test. Each is a string as a form would spell it, or a list of strings.
func (o *Operation) Suppose(inputs map[string]any) (Reading, error) {
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.ContainsFunc(o.Inputs, func(in Input) bool { return in.Name == name }) {
			return o.denied(fmt.Errorf("there is no input %q", name))
		}
	}
	values := cedar.RecordMap{}
	for _, in := range o.Inputs {
		given, ok := inputs[in.Name]
		if !ok && in.Optional {
			continue
		}
		err := errMissing
		if ok {
			values[cedar.String(in.Name)], err = convert(in.Type, []any{given}, true)
		}
		if err != nil {
			return o.denied(fmt.Errorf("the input %s %w", in.Name, err))
		}
	}
	amount, err := o.Limit.amount(values)
	if err != nil {
		return o.denied(err)
	}
	return Reading{Operation: o, Inputs: cedar.NewRecord(values), Amount: amount}, nil
}

var wildcard = text.Regexp(`\{[^}]*\}`)

// Route returns a method and a path that fit the operation. A parameter that is no input has its name for a value.
func (r Reading) Route() (method, path string) {
	method, path, _ = strings.Cut(r.Operation.Request, "/")
	return strings.TrimSpace(method), "/" + wildcard().ReplaceAllStringFunc(path, func(parameter string) string {
		name := strings.Trim(parameter, "{$.}")
		if value, ok := r.Inputs.Get(cedar.String(name)); ok {
			return (&url.URL{Path: value.String()}).EscapedPath()
		}
		return name
	})
}
