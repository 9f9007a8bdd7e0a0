package config

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/cordon/cordon/events"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// Checker keeps the first fault, with the line of the key at fault.
type Checker struct {
	config *Config
	root   ast.Node
	err    error
	// operationKeys has the key of each operation so far, by its name.
	operationKeys map[string]string
}

// Need records a fault unless ok. key is a dotted path into the file.
func (k *Checker) Need(ok bool, key, format string, args ...any) {
	if !ok && k.err == nil {
		k.err = &lineError{lineOf(k.root, key), fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...))}
	}
}

// Path makes a path of the file absolute.
func (k *Checker) Path(path string) string { return k.config.abs(path) }

// lineOf returns the line of the deepest part of key that the file holds.
func lineOf(n ast.Node, key string) (line int) {
	for part := range strings.SplitSeq(key, ".") {
		m, ok := n.(ast.MapNode)
		if !ok {
			break
		}
		n = nil
		for it := m.MapRange(); it.Next(); {
			if token := it.Key().GetToken(); token.Value == part {
				line, n = token.Position.Line, it.Value()
			}
		}
	}
	return line
}

// each checks a section's names, which end up in variables, aliases and ARNs,
// and then its members.
func each[T any](k *Checker, section string, members map[string]T, check func(key string, member T)) {
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		key := section + "." + name
		k.Need(name != "" && len(name) <= 32 && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+digits+"-_") == "",
			key, "a name starts with a letter and has at most 32 letters, digits, - and _")
		k.Need(seen[EnvName(name)] == "", key, "the name is too like %q", seen[EnvName(name)])
		seen[EnvName(name)] = name
		check(key, members[name])
	}
}

func listed[T any](k *Checker, key, section string, names []string, defined map[string]T) {
	for i, name := range names {
		_, ok := defined[name]
		k.Need(ok, key+"."+section, "%q is not defined under %s", name, section)
		k.Need(slices.Index(names, name) == i, key+"."+section, "%q is listed twice", name)
	}
}

func (c *Config) validate(root ast.Node, l Loader, sections map[string]*Value) error {
	k := &Checker{config: c, root: root}
	k.project(c.Project)
	each(k, "data", c.Data, func(key string, d Data) {
		k.Need(d.Dir != "" || d.S3.Bucket != "", key, "give dir, s3 or both")
	})
	each(k, "stores", c.Stores, func(string, Store) {})
	each(k, "boards", c.Boards, func(key string, b Board) {
		k.Need(b.Kind == "slack" || b.Kind == "webhook", key+".kind", "must be slack or webhook, not %q", b.Kind)
		k.SecretName(key, b.Secret)
	})
	each(k, "apis", c.APIs, k.API)
	each(k, "apis", c.APIs, k.apiOperations)
	c.Sections = map[string]map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		var err error
		if c.Sections[key], err = l[key](k, key, *sections[key]); err != nil {
			return err
		}
	}
	each(k, "tasks", c.Tasks, func(key string, t Task) {
		k.task(key, t)
		listed(k, key, "data", t.Data, c.Data)
		listed(k, key, "stores", t.Stores, c.Stores)
		listed(k, key, "boards", t.Boards, c.Boards)
		listed(k, key, "apis", t.APIs, c.APIs)
		for _, section := range slices.Sorted(maps.Keys(t.Targets)) {
			listed(k, key, section, t.Targets[section], c.Sections[section])
		}
	})
	for language, path := range c.Local.Interpreters {
		k.language("local.interpreters."+string(language), language)
		k.Need(path != "", "local.interpreters."+string(language), "the path is empty")
	}
	k.Need(!slices.Contains(c.Local.Mounts, ""), "local.mounts", "a path is empty")
	for _, host := range c.Drills.ProductionHosts {
		_, _, err := net.SplitHostPort(host)
		k.Need(err == nil, "drills.production_hosts", "%q is not like host:port", host)
	}
	k.Need(c.Drills.Every.Std() >= 5*time.Minute, "drills.every", "must be at least 5m")
	k.Need(c.Approvals.MaxPending >= 0, "approvals.max_pending", "cannot be negative")
	k.notices(c)
	k.Need(c.Audit.Retention >= c.Approvals.ExpireAfter, "audit.retention",
		"is shorter than approvals.expire_after, so a pending action would lose its payload")
	k.Need(c.Audit.Lock == "governance" || c.Audit.Lock == "compliance", "audit.lock", "must be governance or compliance, not %q", c.Audit.Lock)
	k.Need(c.Audit.LockFor >= day && c.Audit.LockFor <= 36500*day, "audit.lock_for", "must be between 1 day and 36500 days")
	if c.AWS.Architecture == "x86-64" || c.AWS.Architecture == "amd64" {
		c.AWS.Architecture = "x86_64"
	}
	k.Need(c.AWS.Architecture == "arm64" || c.AWS.Architecture == "x86_64", "aws.architecture", "must be arm64 or x86_64")
	return k.err
}

func (k *Checker) language(key string, l events.Language) {
	k.Need(slices.Contains(events.Languages(), l), key, "unknown language %q; use python, node or bash", l)
}

// SecretName checks key's secret. It never repeats the value, in case the secret itself was pasted in.
func (k *Checker) SecretName(key, name string) {
	k.Need(name != "" && len(name) <= 128 && strings.Trim(name, letters+digits+"-_./") == "", key+".secret",
		"give the name of a secret (letters, digits and -_./), not its value")
}

func (k *Checker) task(key string, t Task) {
	k.Need(len(t.Languages) > 0, key+".languages", "is empty, so nothing could run; leave it out to allow all")
	for i, l := range t.Languages {
		k.language(key+".languages", l)
		k.Need(slices.Index(t.Languages, l) == i, key+".languages", "%q is listed twice", l)
	}
	k.Need(t.Timeout.Std() >= time.Millisecond && t.Timeout.Std() <= events.MaxTimeout, key+".timeout", "%v is not between 1ms and 14 minutes", t.Timeout)
	k.Need(t.Memory >= 128<<20 && t.Memory <= 10<<30, key+".memory", "%v is not between 128 MiB and 10 GiB, the sizes that Lambda has", t.Memory)
	k.Need(t.DiskBytes() >= events.MaxDiskBytes && t.Disk <= 10<<30, key+".disk", "%v is not between 512 MiB and 10 GiB, the sizes that Lambda has", t.Disk)
	k.Need(t.MaxConcurrent == nil || *t.MaxConcurrent >= 0, key+".max_concurrent", "cannot be negative")
	k.Need(t.RunsPerDay == nil || *t.RunsPerDay >= 0, key+".runs_per_day", "cannot be negative")
	for _, module := range t.Preload {
		k.Need(module != "" && strings.Trim(module, letters+digits+"_.") == "", key+".preload", "%q is not a Python module's name", module)
	}
}
