// Package operation reads what a request means: which of its target's
// operations it is, and with what inputs.
//
// What is judged must be what the server acts on, so a request that some server
// would read in another way is refused. An error from reading is the reason for
// a denial and goes into the permanent log: it names operations and fields, and
// never holds a value.
package operation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/shared/config"
)

// The limits of what is read.
const (
	// MaxDepth is how deep JSON and GraphQL may nest.
	MaxDepth = 64
	// MaxMembers is the size of the largest set.
	MaxMembers = 10_000
)

// Set is the operations of one target. It is safe for concurrent use.
type Set struct {
	// Operations is sorted by name.
	Operations []*Operation
	routes     router
}

// Operation is one thing that a target can be asked to do.
type Operation struct {
	Name string
	// Request is the pattern for an API, and Key takes its place for other kinds.
	Request, Key string
	// Inputs is sorted by name, and includes those that GraphQL gives.
	Inputs      []Input
	OtherFields config.OtherFields
	// Limit is nil if there is none.
	Limit *Limit
	// Cost is reserved for each call: the operation's own, or else its target's.
	Cost config.Money

	body    string
	graphQL bool
	prices  map[string]config.Money
	// judged has the fields that inputs are read from, each with its config.Input.In.
	judged map[string]string
	// spellings has the names of those fields and of the path's inputs, by their folded form.
	spellings map[string]string
	// judgesAll means that some input's JSONPath may lead into any field.
	judgesAll bool
}

// Input is one attribute of an operation's record.
type Input struct {
	Name     string
	Type     config.InputType
	Optional bool
	// From is the JSONPath, if the configuration gave one, and In is as in config.Input.
	From, In string

	// selector is nil for a path parameter, and for the inputs that GraphQL gives.
	selector *selector
	inPath   bool
}

// Limit caps the total of Reading.Amount. A nil cap is no limit.
type Limit struct {
	// Sum is the input that is added up, or empty if calls are counted.
	Sum            string
	PerRun, PerDay *int64
	// Scale is how many units make one: 10,000 for a decimal, and otherwise 1.
	Scale int64
}

// Reading is what a request means.
type Reading struct {
	Operation *Operation
	// Inputs lacks the optional inputs that were left out.
	Inputs cedar.Record
	// Amount counts against the operation's limit, in its units. It is 0 if there is no limit.
	Amount int64
}

// Name is the operation's name, or empty for the zero Reading.
func (r Reading) Name() string {
	if r.Operation == nil {
		return ""
	}
	return r.Operation.Name
}

// Compile prepares a target's operations. cost is the target's own. The Set is
// nil if operations is, which means that the target is open.
func Compile(operations *config.Operations, cost config.Money) (*Set, error) {
	if operations == nil {
		return nil, nil
	}
	s := &Set{routes: newRouter()}
	for _, name := range slices.Sorted(maps.Keys(*operations)) {
		o, err := compile(name, (*operations)[name], cost)
		if err == nil && o.Key == "" {
			err = s.routes.add(o)
		}
		if err != nil {
			return nil, fmt.Errorf("operation %s: %w", name, err)
		}
		s.Operations = append(s.Operations, o)
	}
	return s, nil
}

// Named returns an operation, or nil if s has none of that name.
func (s *Set) Named(name string) *Operation {
	if s != nil {
		for _, o := range s.Operations {
			if o.Name == name {
				return o
			}
		}
	}
	return nil
}

func compile(name string, c config.Operation, cost config.Money) (o *Operation, err error) {
	o = &Operation{
		Name: name, Request: c.Request, Key: c.Key, OtherFields: c.OtherFields, Cost: cost,
		body: c.Body, graphQL: c.GraphQL, prices: c.Meter, judged: map[string]string{}, spellings: map[string]string{},
	}
	if c.Cost != nil {
		o.Cost = *c.Cost
	}
	if o.Limit, err = compileLimit(c); err != nil {
		return nil, err
	}
	declared := map[string]config.Input{}
	maps.Copy(declared, c.Input)
	if o.graphQL {
		o.body = config.BodyJSON
		declared[graphQLType], declared[graphQLFields] = config.Input{Type: config.InputString}, config.Input{Type: config.InputSet}
		for _, field := range []string{"query", "operationName", "variables"} {
			o.judged[field], o.spellings[fold(field)] = "", field
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if err := o.addInput(name, declared[name]); err != nil {
			return nil, fmt.Errorf("input %s: %w", name, err)
		}
	}
	return o, nil
}

func (o *Operation) addInput(name string, c config.Input) (err error) {
	in := Input{Name: name, Type: c.Type, Optional: c.Optional, From: c.From, In: c.In}
	switch {
	case o.graphQL && (name == graphQLType || name == graphQLFields):
	case c.From == "" && hasParameter(o.Request, name):
		in.inPath, o.spellings[fold(name)] = true, name
	default:
		if in.selector, err = newSelector(name, c.From); err != nil {
			return err
		}
		o.judgesAll = o.judgesAll || in.selector.fields == nil
		for _, field := range in.selector.fields {
			if place, ok := o.judged[field]; ok && place != c.In {
				return fmt.Errorf("another input reads the field %q, and differs in the key in", field)
			}
			o.judged[field], o.spellings[fold(field)] = c.In, field
		}
	}
	o.Inputs = append(o.Inputs, in)
	return nil
}

func compileLimit(c config.Operation) (l *Limit, err error) {
	if c.Limit == nil {
		return nil, nil
	}
	units := func(q *config.Quantity) *int64 {
		if q == nil {
			return nil
		}
		n, ok := q.Units(c.LimitScale())
		if !ok {
			err = fmt.Errorf("the limit %s is out of range", *q)
		}
		return &n
	}
	l = &Limit{Sum: c.Limit.Sum, PerRun: units(c.Limit.PerRun), PerDay: units(c.Limit.PerDay), Scale: c.LimitScale()}
	return l, err
}
