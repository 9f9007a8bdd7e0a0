package tool

import (
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/shared/config"
)

func parse(server string) (*config.Config, error) {
	return config.Loader{section: Kind().Config}.Parse("cordon.yaml", []byte("tools:\n  kit: "+server))
}

func TestDefaults(t *testing.T) {
	c, err := parse("{url: 'https://kit.example', secret: key}")
	if err != nil {
		t.Fatal(err)
	}
	if s := named(c, "kit"); s.Timeout.Std() != 30*time.Second || s.Header != "Authorization: Bearer {secret}" || s.operations() != nil {
		t.Errorf("got %+v", s)
	}
}

func TestEmptyOperationsAreNotOpen(t *testing.T) {
	for _, spelling := range []string{"{}", "", "null", "[]", "!!null", "&none", "&none null", "''"} {
		if c, err := parse("\n    command: [kit]\n    operations: " + spelling); err == nil && named(c, "kit").operations() == nil {
			t.Errorf("operations: %s leaves the server open", spelling)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	const operations = "{command: [kit], operations: "
	for server, want := range map[string]string{
		"{}":                                      "tools.kit: give either url, or command",
		"{comand: [kit]}":                         `unknown key "comand"`,
		"{url: 'http://kit.example'}":             "tools.kit.url: plain http needs private",
		"{url: 'https://kit.example/{secret}'}":   "tools.kit.url: cannot contain {secret}",
		"{url: 'https://kit.example', oauth: {}}": "tools.kit.oauth: needs a secret",
		"{url: 'https://kit.example', secret: key, oauth: {token_url: 'http://a.example'}}": "tools.kit.oauth.token_url: plain http",
		"{command: [kit], oauth: {}}":                                       "tools.kit.oauth: belongs to a url",
		"{command: [kit], timeout: 6m}":                                     "tools.kit.timeout: the limit is 5 minutes",
		"{command: [kit, '{secret}']}":                                      "tools.kit.command: cannot contain {secret}",
		"{command: [kit], env: {a-b: c}}":                                   `tools.kit.env: "a-b" is not a variable's name`,
		"{command: [kit], secret: key}":                                     "tools.kit.env: must say where the secret goes",
		operations + "{a: {}}}":                                             "tools.kit.operations.a.tool: give the tool's name",
		operations + "{a: {tol: a}}}":                                       `unknown key "tol"`,
		operations + "{a: {tool: a, limit: {per_dya: 1}}}}":                 `unknown key "per_dya"`,
		operations + "{a: {tool: a, request: GET /}}}":                      "tools.kit.operations.a: request, body and graphql belong",
		operations + "{a: {tool: a}, b: {tool: a}}}":                        "tools.kit.operations.b.tool: tools.kit.operations.a has the same tool",
		operations + "{a: {tool: a, input: {n: {type: long, in: query}}}}}": "tools.kit.operations.a.input.n.in: belongs to an API's",
	} {
		if _, err := parse(server); err == nil || !strings.Contains(err.Error(), "cordon.yaml:2: "+want) {
			t.Errorf("%s\n got %v\nwant %s", server, err, want)
		}
	}
}
