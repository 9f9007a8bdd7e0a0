package operation

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/shared/config"
)

// ReadRequest reads an API call, whose request is in canonical form.
func (s *Set) ReadRequest(r action.Request, body []byte) (Reading, error) {
	m, err := s.routes.find(r.Method, r.Path)
	if errors.Is(err, errNoMatch) {
		return Reading{}, fmt.Errorf("no operation of this API matches the method and path; %s", s.choices())
	} else if err != nil {
		return Reading{}, err
	}
	o := m.operation
	rd := newReader(o, config.InQuery)
	if r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		rd.usual = config.InBody
	}
	rd.pathValue = m.request.PathValue
	if err := o.checkCookies(r.Headers["Cookie"]); err != nil {
		return o.denied(err)
	}
	if err := rd.readForm(config.InQuery, r.Query); err != nil {
		return o.denied(err)
	}
	if err := rd.readBody(r, body); err != nil {
		return o.denied(err)
	}
	return rd.reading()
}

// ReadKeyed reads a request that has a key and a JSON object. keyName is the kind's word for a key.
func (s *Set) ReadKeyed(keyName, key string, object []byte) (Reading, error) {
	i := slices.IndexFunc(s.Operations, func(o *Operation) bool { return o.Key != "" && o.Key == key })
	if i < 0 {
		return Reading{}, fmt.Errorf("no operation of this server has that %s; %s", keyName, s.choices())
	}
	rd := newReader(s.Operations[i], config.InBody)
	if err := rd.readJSON(object); err != nil {
		return rd.denied(err)
	}
	return rd.reading()
}

// choices tells the agent what it may ask for.
func (s *Set) choices() string {
	const most = 12
	if len(s.Operations) == 0 {
		return "it has none"
	}
	var each []string
	for _, o := range s.Operations[:min(most, len(s.Operations))] {
		each = append(each, fmt.Sprintf("%s (%s%s)", o.Name, o.Request, o.Key))
	}
	if more := len(s.Operations) - most; more > 0 {
		each = append(each, fmt.Sprintf("and %d more", more))
	}
	return "it has " + strings.Join(each, ", ")
}

func (o *Operation) denied(err error) (Reading, error) {
	return Reading{}, fmt.Errorf("operation %s: %w", o.Name, err)
}

// reader gathers the fields of one request.
type reader struct {
	*Operation
	// usual is where the server looks for a field, unless its input says otherwise.
	usual     string
	pathValue func(name string) string
	// fields has the judged fields of the query and of the body, by place, in the
	// shape that encoding/json gives.
	fields map[string]map[string]any
	// textual has the places whose values have no types.
	textual map[string]bool
}

func newReader(o *Operation, usual string) *reader {
	return &reader{Operation: o, usual: usual, fields: map[string]map[string]any{config.InQuery: {}, config.InBody: {}}, textual: map[string]bool{}}
}

func (rd *reader) place(in string) string {
	if in == "" {
		return rd.usual
	}
	return in
}

// reading gives each input its value, once all the fields are in.
func (rd *reader) reading() (Reading, error) {
	values := cedar.RecordMap{}
	if rd.graphQL {
		if err := readGraphQL(rd.fields[rd.usual], values); err != nil {
			return rd.denied(err)
		}
	}
	for _, in := range rd.Inputs {
		value, err := rd.value(in)
		if err != nil {
			return rd.denied(fmt.Errorf("the input %s %w", in.Name, err))
		}
		if value != nil {
			values[cedar.String(in.Name)] = value
		}
	}
	amount, err := rd.Limit.amount(values)
	if err != nil {
		return rd.denied(err)
	}
	return Reading{Operation: rd.Operation, Inputs: cedar.NewRecord(values), Amount: amount}, nil
}

// value is nil for an input that no field gives. An error completes a sentence about the input.
func (rd *reader) value(in Input) (cedar.Value, error) {
	if in.inPath {
		return convert(in.Type, []any{rd.pathValue(in.Name)}, true)
	}
	if in.selector == nil {
		return nil, nil
	}
	place := rd.place(in.In)
	nodes, present, err := in.selector.find(rd.fields[place], in.Optional)
	switch {
	case err != nil:
		return nil, err
	case present && (len(nodes) > 0 || in.Type == config.InputSet):
		return convert(in.Type, nodes, rd.textual[place])
	case in.Optional:
		return nil, nil
	}
	return nil, errMissing
}

var errMissing = errors.New("is required, and is missing")

func (l *Limit) amount(values cedar.RecordMap) (amount int64, err error) {
	switch {
	case l == nil:
		return 0, nil
	case l.Sum == "":
		return 1, nil
	}
	value := values[cedar.String(l.Sum)]
	if value == nil {
		return 0, fmt.Errorf("the input %s counts against a limit, and is missing", l.Sum)
	}
	amount, ok := config.Quantity(plain(value)).Units(l.Scale)
	if !ok {
		return 0, fmt.Errorf("the input %s counts against a limit, and is negative or beyond any limit", l.Sum)
	}
	return amount, nil
}
