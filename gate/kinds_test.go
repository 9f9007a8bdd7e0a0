package gate

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/config"
)

func TestEveryKindIsWholeAndHasKeysOfItsOwn(t *testing.T) {
	keysOf := func(values ...any) (keys []string) {
		for _, v := range values {
			for field := range reflect.TypeOf(v).Fields() {
				key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
				keys = append(keys, key)
			}
		}
		return keys
	}
	sections := keysOf(config.Config{}, config.Task{})
	for _, k := range kinds() {
		if w := k.Words; slices.Contains([]string{w.Heading, w.Python, w.Node, w.Bash}, "") || w.Intent == nil {
			t.Errorf("%s lacks some of its words", k.Name)
		}
		if slices.Contains(sections, k.Section) == (k.Config != nil) {
			t.Errorf("%s needs a Config, and a section whose key is not taken", k.Name)
		}
		sections = append(sections, k.Section)
		if k.KeyName != "" && slices.Contains(keysOf(policyCase{}), k.KeyName) {
			t.Errorf("%s: the key %s is taken", k.Name, k.KeyName)
		}
	}
}

// config.Parse cannot read a kind's section, so it leaves that to the gate.
func TestTheGateReadsWhatConfigParseLeft(t *testing.T) {
	parse := func(section, server string) *config.Config {
		c, err := config.Parse("/p/cordon.yaml", []byte("tasks: {a: {"+section+": [kit]}}\n"+section+":\n  kit: "+server))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	good := parse("tools", "{url: 'https://kit.example', secret: key}")
	if err := CheckPolicy(good); err != nil || !slices.Equal(NeedsOf(good).Secrets, []string{"key"}) {
		t.Errorf("got %v, and the needs %+v", err, NeedsOf(good))
	}
	for want, c := range map[string]*config.Config{
		`cordon.yaml:3: unknown key "ulr"`:         parse("tools", "{ulr: 'https://kit.example'}"),
		`cordon.yaml:3: tools.kit.url: plain http`: parse("tools", "{url: 'http://kit.example'}"),
		`cordon.yaml:2: unknown key "tols"`:        parse("tols", "{url: 'https://kit.example'}"),
	} {
		if err := CheckPolicy(c); !events.HasCode(err, events.CodeConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		w := newWorld(t)
		c.Policy, c.APIs, c.Tasks = w.cfg.Policy, w.cfg.APIs, w.cfg.Tasks
		w.cfg = c
		w.propose(w.gate(), call("/"), events.ActionDenied, want)
		w.propose(w.gate(), useTool("", ""), events.ActionDenied, "does not list")
	}
}
