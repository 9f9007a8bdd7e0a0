package gate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/shared/config"
)

// policyCase is one row of a user's table of expected decisions.
type policyCase struct {
	Name      string          `yaml:"name"`
	Task      string          `yaml:"task"`
	Action    string          `yaml:"action"`
	Target    string          `yaml:"target"`
	Overwrite bool            `yaml:"overwrite"`
	Text      verbatim        `yaml:"text"`
	Method    string          `yaml:"method"`
	Path      string          `yaml:"path"`
	Query     verbatim        `yaml:"query"`
	Bytes     verbatim        `yaml:"bytes"`
	Expect    action.Decision `yaml:"expect"`
	Policies  *[]string       `yaml:"policies"`

	JSON caseJSON `yaml:"json"`
	Form string   `yaml:"form"`
	// Operation gives an operation and its inputs, in place of a request to read them from.
	Operation map[string]map[string]caseInput `yaml:"operation"`
	Caller    verbatim                        `yaml:"caller"`
	User      verbatim                        `yaml:"user"`
	Seen      map[string][]string             `yaml:"seen"`

	// keys has the request's key under each kind's word for one. All but its own kind's must be empty.
	keys map[string]*verbatim
}

func (pc *policyCase) UnmarshalYAML(decode func(any) error) error {
	pc.keys = map[string]*verbatim{}
	more := map[string]any{}
	for _, k := range kinds() {
		if k.KeyName != "" {
			pc.keys[k.KeyName] = new(verbatim)
			more[k.KeyName] = pc.keys[k.KeyName]
		}
	}
	return config.Value(decode).Struct(pc, more)
}

func (pc policyCase) key(name string) string {
	if key := pc.keys[name]; key != nil {
		return string(*key)
	}
	return ""
}

// verbatim is a value as it was typed, where YAML would turn 1.10 into 1.1.
type verbatim string

func (v *verbatim) UnmarshalYAML(n ast.Node) error {
	switch n.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		*v = verbatim(n.GetToken().Value)
		return nil
	}
	return yaml.NodeToValue(n, (*string)(v))
}

// CaseResult is what the gate would decide in one case of a table.
type CaseResult struct {
	Name     string          `json:"name"`
	Line     int             `json:"line"`
	Passed   bool            `json:"passed"`
	Expect   action.Decision `json:"expect"`
	Decision action.Decision `json:"decision"`
	Policies []string        `json:"policies"`
	Reason   string          `json:"reason,omitempty"`
	// ExpectPolicies is nil if the case does not say which policies must decide.
	ExpectPolicies []string `json:"expect_policies,omitzero"`
}

// RunPolicyCases decides each case in a file as the gate would: the task's
// lists, the canonical form and the policies all count. It sends and logs nothing.
func RunPolicyCases(c *config.Config, file string) ([]CaseResult, error) {
	g := New(Options{Config: c})
	set, err := g.loadPolicy()
	if err != nil {
		return nil, err
	}
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, events.Errorf(events.CodeConfig, "the table of cases cannot be read: %w", err)
	}
	results, line, err := g.runCases(set, source)
	if at, words, ok := config.ExplainYAML(err, source); ok {
		line, err = at, errors.New(words)
	}
	if err != nil {
		return nil, events.Errorf(events.CodeConfig, "%s:%d: %w", file, max(line, 1), err)
	}
	return results, nil
}

func (g *Gate) runCases(set *policySet, source []byte) (results []CaseResult, line int, err error) {
	file, err := config.ParseYAML(source)
	if err != nil {
		return nil, 0, err
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		list, ok := doc.Body.(*ast.SequenceNode)
		if !ok {
			return nil, doc.Body.GetToken().Position.Line, errors.New("the file must be a list of cases, each starting with a dash")
		}
		var cases []policyCase
		if err := config.ValueOf(list)(&cases); err != nil {
			return nil, 0, err
		}
		for i, pc := range cases {
			line = list.Values[i].GetToken().Position.Line
			result, err := pc.run(g, set)
			if err != nil {
				return nil, line, err
			}
			result.Line = line
			results = append(results, result)
		}
	}
	if results == nil {
		return nil, 0, errors.New("the file contains no case")
	}
	return results, 0, nil
}

// kind refuses a misspelt name, which would make any case that expects a denial pass.
func (pc policyCase) kind(c *config.Config) (kind.Kind, error) {
	k, known := kindNamed(pc.Action)
	switch {
	case !slices.Contains([]action.Decision{action.Allow, action.Deny, action.Approval}, pc.Expect):
		return k, fmt.Errorf("expect must be allow, deny or approval, not %q", pc.Expect)
	case !known:
		return checkTarget(c, "", pc.Action, "")
	case pc.Target == "":
		return k, errors.New("the case has no target")
	case !slices.Contains(k.Targets(c), pc.Target):
		return k, fmt.Errorf("the target %q is not defined under %s", pc.Target, k.Section)
	}
	return k, nil
}

// checkKeys refuses a key of another kind of action, and a case that lacks one of its own.
func (pc policyCase) checkKeys(k kind.Kind) error {
	has := func(attribute string) bool { _, ok := k.Schema[attribute]; return ok }
	type caseKey struct {
		name                   string
		given, belongs, needed bool
	}
	var keys []caseKey
	for _, name := range slices.Sorted(maps.Keys(pc.keys)) {
		keys = append(keys, caseKey{name, pc.key(name) != "", name == k.KeyName, pc.Operation == nil})
	}
	for _, key := range append(keys, []caseKey{
		{"overwrite", pc.Overwrite, has("overwrite"), false},
		{"text", pc.Text != "", has("text"), pc.Bytes == ""},
		{"method", pc.Method != "", has("method"), false},
		{"path", pc.Path != "", has("path"), pc.Operation == nil},
		{"query", pc.Query != "", has("query"), false},
		{"form", pc.Form != "", has("query"), false},
		{"json", pc.JSON != nil, k.Operations != nil, false},
	}...) {
		if key.given && !key.belongs {
			return fmt.Errorf("%s has no %s", k.Name, key.name)
		} else if !key.given && key.belongs && key.needed {
			return fmt.Errorf("a case of %s needs a %s", k.Name, key.name)
		}
	}
	return nil
}

func (pc policyCase) proposal(k kind.Kind, supposed operation.Reading) (events.Proposal, error) {
	key := pc.key(k.KeyName)
	if supposed.Operation != nil {
		method, path := supposed.Route()
		pc.Method, pc.Path, key = cmp.Or(pc.Method, method), cmp.Or(pc.Path, path), supposed.Operation.Key
	}
	p := events.Proposal{
		Kind: pc.Action, Target: pc.Target, Key: key, Overwrite: pc.Overwrite,
		Method: cmp.Or(pc.Method, "GET"), Path: pc.Path, Body: []byte(pc.Text),
	}
	switch {
	case pc.JSON != nil && pc.Form != "", pc.Bytes != "" && (pc.JSON != nil || pc.Form != ""):
		return p, errors.New("give only one of json, form and bytes")
	case pc.JSON != nil:
		p.Body, p.Headers = pc.JSON, map[string][]string{"Content-Type": {"application/json"}}
	case pc.Form != "":
		p.Body, p.Headers = []byte(pc.Form), map[string][]string{"Content-Type": {"application/x-www-form-urlencoded"}}
	case k.JSON:
		p.Path, p.Body = "", []byte("{}")
	}
	if pc.Query != "" {
		p.Path += "?" + string(pc.Query)
	}
	if pc.Bytes == "" {
		return p, nil
	}
	size, err := strconv.ParseUint(string(pc.Bytes), 10, 63)
	if err != nil {
		withUnit, err := config.ParseSize(string(pc.Bytes))
		if size = uint64(withUnit); err != nil {
			return p, fmt.Errorf("bytes: %q is not like 1000 or 2MiB", pc.Bytes)
		}
	}
	if pc.Text != "" {
		return p, errors.New("give text or bytes, not both")
	}
	size = min(size, uint64(k.MaxBytes)+1)
	if k.JSON {
		p.Body = append(p.Body, bytes.Repeat([]byte(" "), max(int(size)-len(p.Body), 0))...)
	} else {
		p.Body = bytes.Repeat([]byte("x"), int(size))
	}
	return p, nil
}

// decide returns the policies' answer, and the proposal that the case stands for.
func (pc policyCase) decide(g *Gate, set *policySet, task config.Task) (answer policy.Answer, p events.Proposal, err error) {
	k, err := pc.kind(g.opts.Config)
	if err != nil {
		return answer, p, err
	}
	reading, operationErr := pc.supposed(g, k)
	seen, seenErr := pc.seen(g.opts.Config, task)
	p, err = pc.proposal(k, reading)
	if err = cmp.Or(pc.checkKeys(k), operationErr, seenErr, err); err != nil {
		return answer, p, err
	}
	_, frozen, refusal := g.canonical(task.Name, p)
	if refusal == nil && reading.Operation == nil {
		reading, refusal = g.read(k, p.Target, frozen.Request, p.Body)
	}
	if refusal != nil {
		return policy.Answer{Decision: action.Deny, Policies: []string{}, Reason: refusal.Error()}, p, nil
	}
	frozen.Operation = reading.Name()
	r := action.Record{Action: events.Action{Target: p.Target, Caller: string(pc.Caller), User: string(pc.User)}, Task: task.Name, Frozen: frozen, Seen: seen}
	return set.judge(g.input(k, r, p.Body, reading), frozen.Operation), p, nil
}

func (pc policyCase) run(g *Gate, set *policySet) (CaseResult, error) {
	task, err := g.opts.Config.Task(pc.Task)
	if err != nil {
		return CaseResult{}, err
	}
	answer, p, err := pc.decide(g, set, task)
	if err != nil {
		return CaseResult{}, err
	}
	result := CaseResult{
		Name:   cmp.Or(pc.Name, strings.TrimSpace(fmt.Sprintf("%s: %s %s %s", task.Name, p.Kind, p.Target, p.Key+p.Path))),
		Expect: pc.Expect, Decision: answer.Decision, Policies: answer.Policies, Reason: answer.Reason, Passed: answer.Decision == pc.Expect,
	}
	if pc.Policies != nil {
		result.ExpectPolicies = append([]string{}, slices.Sorted(slices.Values(*pc.Policies))...)
		result.Passed = result.Passed && slices.Equal(result.ExpectPolicies, answer.Policies)
	}
	return result, nil
}
