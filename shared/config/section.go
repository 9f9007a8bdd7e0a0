package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// Loader reads files that have the sections which kinds of action own. Each of its keys may stand at
// the top of a file, where it defines targets, and in a task, where it lists them. gate.Loader has them all.
type Loader map[string]Section

// Section decodes and checks the targets under one key. Make one with SectionOf.
type Section func(k *Checker, key string, decode Value) (map[string]any, error)

// SectionOf makes a section whose targets are decoded as T. check fills in a target's defaults, and reports its faults to k.
func SectionOf[T any](check func(k *Checker, key string, target *T)) Section {
	return func(k *Checker, section string, decode Value) (map[string]any, error) {
		var decoded map[string]T
		if decode != nil {
			if err := decode(&decoded); err != nil {
				return nil, err
			}
		}
		targets := map[string]any{}
		each(k, section, decoded, func(key string, target T) {
			check(k, key, &target)
			targets[strings.TrimPrefix(key, section+".")] = target
		})
		return targets, nil
	}
}

// Target returns one target of a section that SectionOf made. It is zero if there is none.
func Target[T any](c *Config, section, name string) T {
	target, _ := c.Sections[section][name].(T)
	return target
}

// decode fills in c from a file, but for the sections, which it returns as they are.
func (l Loader) decode(root ast.Node, c *Config) (map[string]*Value, error) {
	sections, tasks := map[string]*Value{}, map[string]Value{}
	keys := map[string]any{"tasks": &tasks}
	for key := range l {
		sections[key] = new(Value)
		keys[key] = sections[key]
	}
	if err := ValueOf(root).Struct(c, keys); err != nil {
		return nil, err
	}
	c.Tasks = map[string]Task{}
	for _, name := range slices.Sorted(maps.Keys(tasks)) {
		var err error
		if c.Tasks[name], err = l.decodeTask(tasks[name]); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

func (l Loader) decodeTask(v Value) (t Task, err error) {
	lists := map[string]any{}
	for key := range l {
		lists[key] = new([]string)
	}
	err = v.Struct(&t, lists)
	for key, list := range lists {
		if names := *list.(*[]string); len(names) > 0 {
			if t.Targets == nil {
				t.Targets = map[string][]string{}
			}
			t.Targets[key] = names
		}
	}
	return t, err
}

// guess stands in for the kinds of action, which this package cannot import. It takes an
// unknown key for a section if the file has it both at the top and in a task, and reads only its names.
func guess(root ast.Node) Loader {
	var file map[string]any
	_ = ValueOf(root)(&file) // decode reports the fault
	l := Loader{}
	tasks, _ := file["tasks"].(map[string]any)
	for _, task := range tasks {
		keys, _ := task.(map[string]any)
		for key := range keys {
			if _, atTop := file[key]; atTop && identifier().MatchString(key) && !hasKey[Config](key) && !hasKey[Task](key) {
				l[key] = SectionOf(func(*Checker, string, *any) {})
			}
		}
	}
	return l
}

// Complete reads the sections that the functions Find, Load and Parse left unread, and refuses one
// that l does not have. It does not change c, and after an error it gives a copy with no section.
func (l Loader) Complete(c *Config) (*Config, error) {
	if c.unread == nil || len(c.Sections) == 0 {
		return c, nil
	}
	whole := *c
	whole.unread, whole.Sections = nil, nil
	read, err := l.Parse(c.Path, c.unread)
	if err == nil {
		whole.Sections = read.Sections
	}
	return &whole, err
}
