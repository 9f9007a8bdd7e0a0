package config

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/theory/jsonpath"

	"github.com/cordon/cordon/shared/text"
)

// Operations are all that may be asked of a target, by name.
// A nil *Operations leaves the target open. An empty one allows nothing.
type Operations map[string]Operation

// Operation is one thing that a target can be asked to do.
type Operation struct {
	// Request is a pattern of net/http's ServeMux, below the API's url.
	Request string `yaml:"request"`
	// Key takes the place of Request for a kind of action whose requests are told apart by their key. That kind sets it.
	Key         string           `yaml:"-"`
	Input       map[string]Input `yaml:"input"`
	OtherFields OtherFields      `yaml:"other_fields"`
	// Body is what the server reads: BodyJSON, BodyForm, BodyRaw, or a media
	// type that ends with +json. Empty means JSON or a form.
	Body string `yaml:"body"`
	// GraphQL adds the inputs type and fields.
	GraphQL bool   `yaml:"graphql"`
	Limit   *Limit `yaml:"limit"`
	// Cost is reserved for each call. If it is nil, the target's cost is.
	Cost *Money `yaml:"cost"`
	// Meter gives the price of a million of each figure in the reply, by its dotted path.
	Meter map[string]Money `yaml:"meter"`
}

// The values of Operation.Body.
const (
	BodyJSON = "json"
	BodyForm = "form"
	BodyRaw  = "raw" // sent without being read
)

// InputType is the type that policies see an input as.
type InputType string

// The types of inputs.
const (
	InputString  InputType = "string"
	InputLong    InputType = "long"
	InputDecimal InputType = "decimal"
	InputBool    InputType = "bool"
	InputSet     InputType = "set" // of strings
)

// The values of Input.In.
const (
	InQuery = "query"
	InBody  = "body"
)

// Input is a value of a request that policies see.
type Input struct {
	Type     InputType `yaml:"type"`
	Optional bool      `yaml:"optional"`
	// From is a JSONPath into the request's fields. Without it, the input is
	// the path parameter or the field that has its name.
	From string `yaml:"from"`
	// In is where the server looks for the field. Empty means the body of a
	// POST, PUT or PATCH, and the query of any other request.
	In string `yaml:"in"`
}

// UnmarshalYAML reads "optional string" as well as the long form.
func (in *Input) UnmarshalYAML(decode func(any) error) error {
	type longForm Input
	if decode(&in.Type) != nil {
		if err := decode((*longForm)(in)); err != nil {
			return err
		}
	}
	if words := strings.Fields(string(in.Type)); len(words) == 2 && words[0] == "optional" {
		in.Type, in.Optional = InputType(words[1]), true
	}
	return nil
}

// OtherFields are the fields that may be sent without being judged.
type OtherFields struct {
	Any   bool
	Names []string
}

// UnmarshalYAML reads a list of names, or the word any.
func (o *OtherFields) UnmarshalYAML(decode func(any) error) error {
	var word string
	if o.Any = decode(&word) == nil && word == "any"; o.Any {
		return nil
	}
	return decode(&o.Names)
}

// Limit caps the sum of an input, or without Sum the number of calls. A nil field is no limit.
type Limit struct {
	Sum    string    `yaml:"sum"`
	PerRun *Quantity `yaml:"per_run"`
	PerDay *Quantity `yaml:"per_day"` // a UTC day
}

// Quantity is a number that is not negative, as it was written.
type Quantity string

// MaxUnits is the largest limit: every JSON reader holds numbers up to it exactly.
const MaxUnits = 1 << 53

var plainNumber = text.Regexp(`^(0|[1-9][0-9]{0,19})(\.[0-9]{1,20})?$`)

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (q *Quantity) UnmarshalYAML(n ast.Node) error {
	return scalar(n, q, func(s string) (Quantity, error) {
		if plain := strings.ReplaceAll(s, "_", ""); plainNumber().MatchString(plain) {
			return Quantity(plain), nil
		}
		return "", fmt.Errorf("%q is not a limit; write a plain number in the input's own unit, like 20000", s)
	})
}

// Units returns q times scale. It is false unless that is a whole number from 0 to MaxUnits.
func (q Quantity) Units(scale int64) (int64, bool) {
	n, ok := new(big.Rat).SetString(string(q))
	if !ok || !n.Mul(n, big.NewRat(scale, 1)).IsInt() || n.Sign() < 0 || n.Cmp(big.NewRat(MaxUnits, 1)) > 0 {
		return 0, false
	}
	return n.Num().Int64(), true
}

// LimitScale is how many units of the operation's limit make one. A decimal is
// counted in ten-thousandths, which is Cedar's precision.
func (o Operation) LimitScale() int64 {
	if o.Limit != nil && o.Input[o.Limit.Sum].Type == InputDecimal {
		return 10_000
	}
	return 1
}

// Operations checks what the operations of all kinds of action have in
// common. key and cost are the target's.
func (k *Checker) Operations(key string, operations *Operations, cost Money, check func(key string, o Operation)) {
	if operations == nil {
		return
	}
	if k.operationKeys == nil {
		k.operationKeys = map[string]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(*operations)) {
		key, o := key+".operations."+name, (*operations)[name]
		k.attributeName(key, name, "")
		k.Need(k.operationKeys[name] == "", key, "%s has the same name, and a policy could not tell them apart", k.operationKeys[name])
		k.operationKeys[name] = key
		check(key, o)
		for _, name := range slices.Sorted(maps.Keys(o.Input)) {
			k.input(key+".input."+name, name, o.Input[name])
			k.Need(o.Input[name].From != "" || !slices.Contains(o.OtherFields.Names, name), key+".other_fields", "%q is an input too", name)
		}
		k.Need(!slices.Contains(o.OtherFields.Names, "any"), key+".other_fields", "to allow every field, write any without brackets")
		k.limit(key+".limit", o)
		k.meter(key+".meter", o, cost)
	}
}

var identifier = text.Regexp(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// attributeName checks a name that a policy writes after a dot.
func (k *Checker) attributeName(key, name, hint string) {
	k.Need(identifier().MatchString(name), key, "policies use this name, so it starts with a letter and has at most 64 letters, digits and _%s", hint)
	k.Need(!slices.Contains(strings.Fields("true false if then else in like has is"), name), key, "%q is a word of Cedar's own%s", name, hint)
}

func (k *Checker) input(key, name string, in Input) {
	k.attributeName(key, name, `; for a field with another name, write {type: string, from: "$['the-field']"}`)
	k.Need(slices.Contains([]InputType{InputString, InputLong, InputDecimal, InputBool, InputSet}, in.Type), key,
		"the type is string, long, decimal, bool or set, with optional before it if it may be left out, not %q", in.Type)
	k.Need(in.In == "" || in.In == InQuery || in.In == InBody, key+".in", "must be query or body, not %q", in.In)
	if in.From != "" {
		path, err := jsonpath.Parse(in.From)
		k.Need(err == nil, key+".from", "is not a JSONPath like $.to[*].email: %v", err)
		k.Need(err != nil || len(path.Query().Segments()) > 0, key+".from", "names no field")
	}
}

func (k *Checker) limit(key string, o Operation) {
	if o.Limit == nil {
		return
	}
	k.Need(o.Limit.PerRun != nil || o.Limit.PerDay != nil, key, "give per_run, per_day or both")
	if in := o.Input[o.Limit.Sum]; o.Limit.Sum != "" {
		k.Need(in.Type == InputLong || in.Type == InputDecimal, key+".sum", "%q is not an input of type long or decimal", o.Limit.Sum)
		k.Need(!in.Optional, key+".sum", "%q is optional, so a request without it would not be counted", o.Limit.Sum)
	}
	wanted := "a whole number up to 2^53"
	if o.LimitScale() > 1 {
		wanted = "a number up to 900 billion, with at most four decimal places"
	}
	fits := func(key string, q *Quantity) {
		if q != nil {
			_, ok := q.Units(o.LimitScale())
			k.Need(ok, key, "must be %s", wanted)
		}
	}
	fits(key+".per_run", o.Limit.PerRun)
	fits(key+".per_day", o.Limit.PerDay)
}

func (k *Checker) meter(key string, o Operation, cost Money) {
	if o.Meter == nil {
		return
	}
	if o.Cost != nil {
		cost = *o.Cost
	}
	k.Need(len(o.Meter) > 0, key, "names no figure; write it like {usage.prompt_tokens: 0.15}")
	k.Need(cost > 0, key, "needs a cost above 0, which is reserved until the reply gives the figures")
	for _, path := range slices.Sorted(maps.Keys(o.Meter)) {
		k.Need(!slices.Contains(strings.Split(path, "."), "") && !strings.ContainsAny(path, "$[]* "), key,
			"%q is not a dotted path like usage.prompt_tokens", path)
	}
}

var jsonMediaType = text.Regexp(`^application/[a-z0-9.-]+\+json$`)

func (k *Checker) apiOperations(key string, a API) {
	routes := http.NewServeMux()
	k.Operations(key, a.Operations, a.Cost, func(key string, o Operation) {
		err := addRoute(routes, o.Request)
		k.Need(err == nil, key+".request", "%v", err)
		k.Need(slices.Contains([]string{"", BodyJSON, BodyForm, BodyRaw}, o.Body) || jsonMediaType().MatchString(o.Body), key+".body",
			"must be json, form, raw or a media type like application/vnd.api+json, not %q", o.Body)
		k.Need(!o.GraphQL || o.Body == "" || o.Body == BodyJSON, key+".body", "a GraphQL request is JSON")
		for _, name := range slices.Sorted(maps.Keys(o.Input)) {
			key, in := key+".input."+name, o.Input[name]
			k.Need(!o.GraphQL || name != "type" && name != "fields", key, "graphql gives an input of this name")
			if in.From == "" && (strings.Contains(o.Request, "{"+name+"}") || strings.Contains(o.Request, "{"+name+"...}")) {
				k.Need(in.Type != InputSet && in.In == "", key, "is a path parameter, so it cannot be a set or have the key in")
			} else {
				k.Need(o.Body != BodyRaw || in.In == InQuery, key, "a raw body is not read, so an input is a path parameter or has in: query")
			}
		}
	})
}

var (
	requestPattern = text.Regexp(`^((GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)[ \t]+)?/[^\s?#]*$`)
	// Other routers' parameters would be taken for plain text, and never match.
	foreignParameter = text.Regexp(`/(:\w|<|\*)`)
	registeredAt     = text.Regexp(` \(registered at .*?:\d+\)`)
)

// addRoute returns the complaint that ServeMux makes by panicking.
func addRoute(routes *http.ServeMux, pattern string) (err error) {
	if !requestPattern().MatchString(pattern) || foreignParameter().MatchString(pattern) {
		return fmt.Errorf(`%q is not like "GET /v1/charges/{id}": a method in capitals, and a path below the API's url with no query`, pattern)
	}
	defer func() {
		if complaint := recover(); complaint != nil {
			err = errors.New(strings.Join(strings.Fields(registeredAt().ReplaceAllString(fmt.Sprint(complaint), "")), " "))
		}
	}()
	routes.Handle(pattern, http.NotFoundHandler())
	return nil
}
