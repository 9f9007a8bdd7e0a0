package config

import (
	"slices"
	"strings"
	"testing"
)

type bell struct {
	File string `yaml:"file"`
}

func bells() Loader {
	return Loader{"bells": SectionOf(func(k *Checker, _ string, b *bell) { b.File = k.Path(b.File) })}
}

func TestAnchorsAndMergesReachIntoSections(t *testing.T) {
	const source = `policy: &file a
bells: {door: &bell {file: *file}, gate: *bell}
tasks:
  a: &task {bells: &list [door]}
  b: *task
  c: {<<: *task, timeout: 1s}
  d: {bells: *list}
`
	whole, err := bells().Parse("/p/cordon.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	completed, err := bells().Complete(mustParse(t, strings.Replace(source, "&file a", "&file /p/a", 1)))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []*Config{whole, completed} {
		if got := Target[bell](c, "bells", "gate"); got.File != "/p/a" || len(c.Tasks) != 4 {
			t.Errorf("got %+v", c)
		}
		for name, task := range c.Tasks {
			if !slices.Equal(task.Listed("bells"), []string{"door"}) || !task.HasTargets() || task.WithoutTargets().HasTargets() {
				t.Errorf("%s: got %+v", name, task)
			}
		}
	}
}

func TestAnEmptyListIsNoTarget(t *testing.T) {
	c, err := bells().Parse("cordon.yaml", []byte("bells:\ntasks:\n  a: {bells: []}\n  b:\n    bells:\n"))
	if err != nil || c.Tasks["a"].HasTargets() || c.Tasks["b"].HasTargets() {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAMisspeltKeyIsRefusedWithOrWithoutALoader(t *testing.T) {
	for source, want := range map[string]string{
		"\ntask: {a: {}}": `:2: unknown key "task"`,
		"api: {a: {url: 'https://a.example'}}\ntasks: {a: {apis: [a]}}": `:1: unknown key "api"`,
		"bels: {door: {}}\ntasks: {a: {}}":                              `:1: unknown key "bels"`,
		"tasks:\n  a: {bels: [door]}":                                   `:2: unknown key "bels"`,
		"policy: a\ntasks: {a: {policy: [a]}}":                          `:2: unknown key "policy"`,
		"budget: {}\ntasks: {a: {budget: {}}}":                          `:1: unknown key "budget"`,
		"sections: {}":                                                  `:1: unknown key "sections"`,
		"bells: {door: {}}\ntasks: {a: {bells: [door, door]}}":          `:2: tasks.a.bells: "door" is listed twice`,
		"bells: {door: {}}\ntasks: {a: {bells: [dor]}}":                 `:2: tasks.a.bells: "dor" is not defined under bells`,
		"bells: {a.b: {}}\ntasks: {a: {bells: []}}":                     `:1: bells.a.b: a name starts with a letter`,
	} {
		for _, l := range []Loader{bells(), nil} {
			if _, err := l.Parse("cordon.yaml", []byte(source)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %s", source, err, want)
			}
		}
	}
}
