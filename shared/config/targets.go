package config

import (
	"maps"
	"slices"
)

// Defined returns the names under a section of targets, in order.
func (c *Config) Defined(section string) []string {
	names := maps.Keys(c.Sections[section])
	switch section {
	case "stores":
		names = maps.Keys(c.Stores)
	case "boards":
		names = maps.Keys(c.Boards)
	case "apis":
		names = maps.Keys(c.APIs)
	}
	return slices.Sorted(names)
}

// Listed returns the task's targets from a section.
func (t Task) Listed(section string) []string {
	switch section {
	case "stores":
		return t.Stores
	case "boards":
		return t.Boards
	case "apis":
		return t.APIs
	}
	return t.Targets[section]
}

// HasTargets reports whether the task lists anything that an action could go to.
func (t Task) HasTargets() bool { return len(t.Stores)+len(t.Boards)+len(t.APIs)+len(t.Targets) > 0 }

// WithoutTargets returns a copy of the task whose every action would be denied.
func (t Task) WithoutTargets() Task {
	t.Stores, t.Boards, t.APIs, t.Targets = nil, nil, nil, nil
	return t
}
