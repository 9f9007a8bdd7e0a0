package config

import (
	"strings"
	"testing"
)

func parseOperations(operations string) (*Config, error) {
	return Parse("cordon.yaml", []byte("apis:\n  first: {url: 'https://a.example', operations: {taken: {request: GET /}}}\n"+
		"  shop:\n    url: https://shop.example\n    operations: "+operations+"\n"))
}

func TestEmptyOperationsAreNotOpen(t *testing.T) {
	for _, spelling := range []string{"{}", "", "null", "~", "[]", "!!null", "!!null null", "&none", "&none null", "''", "false", "\n      # refund: {}"} {
		if c, err := parseOperations(spelling); err == nil && c.APIs["shop"].Operations == nil {
			t.Errorf("operations: %s leaves the API open", spelling)
		}
	}
}

func TestOperationFaults(t *testing.T) {
	const post = "{a: {request: POST /a, "
	for operations, want := range map[string]string{
		"{taken: {request: GET /a}}":                               "apis.first.operations.taken has the same name",
		"{get-one: {request: GET /a}}":                             "policies use this name",
		"{a: {}}":                                                  `"" is not like "GET /v1/charges/{id}"`,
		"{a: {request: post /a}}":                                  "a method in capitals",
		"{a: {request: 'GET /a/:id'}}":                             "is not like",
		"{a: {request: 'GET /a?b=c'}}":                             "no query",
		"{a: {request: 'GET /{x'}}":                                "bad wildcard",
		"{a: {request: 'GET /{x}/b'}, b: {request: 'GET /a/{y}'}}": `pattern "GET /a/{y}" conflicts with pattern "GET /{x}/b"`,

		post + "tool: b}}":                                                `unknown key "tool"`,
		post + "body: xml}}":                                              "must be json, form, raw",
		post + "body: raw, input: {n: long}}}":                            "a raw body is not read",
		post + "input: {n: int}}}":                                        `not "int"`,
		post + "input: {in: long}}}":                                      "a word of Cedar's own",
		post + "input: {n: {type: set, form: $.a}}}}":                     `unknown key "form"`,
		post + "input: {n: {type: set, from: a.b}}}}":                     "is not a JSONPath",
		post + "input: {n: {type: set, in: header}}}}":                    "must be query or body",
		post + "input: {n: long}, other_fields: [n]}}":                    "is an input too",
		post + "other_fields: all}}":                                      "a list",
		post + "other_fields: [any]}}":                                    "without brackets",
		post + "graphql: true, input: {type: string}}}":                   "graphql gives an input",
		post + "limit: {}}}":                                              "give per_run, per_day or both",
		post + "limit: {per_day: -1}}}":                                   "is not a limit",
		post + "limit: {per_day: $200}}}":                                 "in the input's own unit",
		post + "limit: {per_day: 1.5}}}":                                  "must be a whole number",
		post + "limit: {per_day: 9007199254740993}}}":                     "up to 2^53",
		post + "limit: {sum: n, per_day: 1}}}":                            "is not an input of type long or decimal",
		post + "input: {n: optional long}, limit: {sum: n, per_day: 1}}}": "would not be counted",
		post + "meter: {usage.tokens: 1}}}":                               "needs a cost above 0",
		post + "cost: 1, meter: {$.usage: 1}}}":                           "is not a dotted path",
	} {
		if _, err := parseOperations(operations); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cordon.yaml:5:") {
			t.Errorf("%s\n got %v\nwant %s, at line 5", operations, err, want)
		}
	}
}
