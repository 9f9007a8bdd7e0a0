package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/cordon/cordon/events"
)

// FileName is the configuration that is looked for in the current folder.
const FileName = "cordon.yaml"

// Find is Loader.Find for a program that has no Loader. See Parse.
func Find(path string) (*Config, error) { return Loader(nil).Find(path) }

// Load is Loader.Load for a program that has no Loader. See Parse.
func Load(path string) (*Config, error) { return Loader(nil).Load(path) }

// Parse is Loader.Parse for a program that has no Loader. A section that a kind of action owns is left
// for the gate to read and check, and is accepted only if a task has its key too.
func Parse(path string, source []byte) (*Config, error) { return Loader(nil).Parse(path, source) }

// Find loads path, else the file that CORDON_CONFIG names, else ./cordon.yaml.
// Only the last may be missing, and then the default is in force.
func (l Loader) Find(path string) (*Config, error) {
	if path = cmp.Or(path, os.Getenv("CORDON_CONFIG")); path != "" {
		return l.Load(path)
	}
	if _, err := os.Lstat(FileName); errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
	return l.Load(FileName)
}

// Load reads and checks one file.
func (l Loader) Load(path string) (*Config, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, events.Errorf(events.CodeConfig, "the configuration cannot be read: %w", err)
	}
	return l.Parse(path, source)
}

// Parse checks source as if it had been read from path.
func (l Loader) Parse(path string, source []byte) (*Config, error) {
	c, err := l.parse(path, source)
	if err == nil {
		return c, nil
	}
	if at, ok := errors.AsType[*lineError](err); ok && at.line > 0 {
		return nil, events.Errorf(events.CodeConfig, "%s:%d: %w", path, at.line, at.err)
	}
	if line, words, ok := ExplainYAML(err, source); ok {
		return nil, events.Errorf(events.CodeConfig, "%s:%d: %s", path, line, words)
	}
	return nil, events.Errorf(events.CodeConfig, "%s: %w", path, err)
}

func (l Loader) parse(path string, source []byte) (*Config, error) {
	file, err := ParseYAML(source)
	if err != nil {
		return nil, err
	}
	c := settings()
	var root ast.Node
	var sections map[string]*Value
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, &lineError{doc.Body.GetToken().Position.Line, errors.New("a second YAML document begins here; keep to one")}
		}
		root = doc.Body
		if l == nil {
			if l = guess(root); len(l) > 0 {
				c.unread = slices.Clone(source)
			}
		}
		if err := l.checkValues(root, ""); err != nil {
			return nil, err
		}
		if sections, err = l.decode(root, c); err != nil {
			return nil, err
		}
	}
	if c.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	c.fillDefaults()
	c.resolvePaths()
	c.resolveProject()
	return c, c.validate(root, l, sections)
}

// respelt reports whether n is a number, such as 1.10 or 007, that would be other text once decoded.
func respelt(n ast.Node) bool {
	number, ok := n.(ast.ScalarNode)
	return ok && (n.Type() == ast.FloatType || n.Type() == ast.IntegerType) && fmt.Sprint(number.GetValue()) != n.GetToken().Value
}

// checkValues refuses what the decoder would take quietly: a blank setting,
// which could pass for no limit, and a count with a fraction.
func (l Loader) checkValues(n ast.Node, above string) error {
	if anchor, ok := n.(*ast.AnchorNode); ok {
		n = anchor.Value
	}
	m, ok := n.(ast.MapNode)
	if !ok {
		return nil
	}
	for it := m.MapRange(); it.Next(); {
		token := it.Key().GetToken()
		key := above + token.Value
		meansNone := above == "" || above == "tasks." || above == "stores." || slices.Contains([]string{"data", "stores", "boards", "apis"}, token.Value) || l[token.Value] != nil
		switch kind := it.Value().Type(); {
		case kind == ast.NullType && !meansNone:
			return &lineError{token.Position.Line, fmt.Errorf("%s has no value; give one, or remove the key", key)}
		case kind == ast.FloatType && slices.Contains([]string{"max_concurrent", "runs_per_day", "max_pending"}, token.Value):
			return &lineError{token.Position.Line, fmt.Errorf("%s must be a whole number", key)}
		case (strings.HasSuffix(above, ".headers.") || token.Value == "client_id") && respelt(it.Value()):
			return &lineError{token.Position.Line, fmt.Errorf("%s needs quotes, or YAML reads it as a number and spells it otherwise", key)}
		}
		if err := l.checkValues(it.Value(), key+"."); err != nil {
			return err
		}
	}
	return nil
}

// lineError is a fault at a line of the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

// abs reads a path as the file means it: from the file's folder, or with ~/ from the home folder.
func (c *Config) abs(p string) string {
	if rest, ok := strings.CutPrefix(p+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(filepath.Dir(c.Path), p)
}

func (c *Config) resolvePaths() {
	c.Policy = c.abs(c.Policy)
	for name, d := range c.Data {
		d.Dir = c.abs(d.Dir)
		c.Data[name] = d
	}
	for name, s := range c.Stores {
		s.Dir = c.abs(s.Dir)
		c.Stores[name] = s
	}
	for name, t := range c.Tasks {
		t.Packages.Requirements, t.Packages.PackageJSON = c.abs(t.Packages.Requirements), c.abs(t.Packages.PackageJSON)
		c.Tasks[name] = t
	}
	for i, m := range c.Local.Mounts {
		c.Local.Mounts[i] = c.abs(m)
	}
	for language, p := range c.Local.Interpreters {
		if strings.Contains(p, "/") { // a bare name is looked up on PATH
			c.Local.Interpreters[language] = c.abs(p)
		}
	}
}

// Home returns the folder of local state: CORDON_HOME, else the XDG state folder.
func Home() (string, error) {
	if dir := os.Getenv("CORDON_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "cordon"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", events.Errorf(events.CodeConfig, "there is no folder for Cordon's state: %w", err).WithHint("set CORDON_HOME")
	}
	return filepath.Join(home, ".local", "state", "cordon"), nil
}
