package linux

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/runner"
)

// interpreter is the program that really runs a language, behind any shim.
type interpreter struct {
	Executable string
	// Prefixes are the installations that it draws on: a venv, then its base.
	Prefixes []string
	// Libraries are the folders that it imports from.
	Libraries []string
	// UserBase is where `pip install --user` puts packages, if Python looks there.
	UserBase string
	// Hook is the runner's start-up hook, as this Python compiles it.
	Hook runner.Bytecode
}

// Python is asked in isolated mode, so that it imports nothing from the caller's folder.
//
//go:embed ask.py
var askPython string

var commands = map[events.Language][]string{
	events.Python: {"python3", "python"}, events.Node: {"node", "nodejs"}, events.Bash: {"bash"},
}

// findInterpreter returns the interpreter that named, or else PATH, gives.
// Asking a shim takes many times as long as a run, so answers are kept in cache.
func findInterpreter(ctx context.Context, language events.Language, named, cache string) (interpreter, error) {
	names := commands[language]
	if named != "" {
		names = []string{named}
	}
	var path string
	for _, name := range names {
		if found, err := exec.LookPath(name); err == nil {
			path = found
			break
		}
	}
	hint := fmt.Sprintf("install it, or name one under local.interpreters.%s in cordon.yaml", language)
	if path == "" {
		return interpreter{}, events.Errorf(events.CodeSandbox, "there is no %s interpreter: %s was not found", language, names[0]).WithHint("%s", hint)
	}
	if language == events.Bash {
		return interpreter{Executable: path, Prefixes: []string{prefixOf(path)}}, nil
	}

	file := filepath.Join(cache, fmt.Sprintf("%s-%.8x.json", language, sha256.Sum256([]byte(path))))
	var kept struct {
		Choice string
		Until  time.Time
		interpreter
	}
	choice := choiceOf(path)
	if b, err := os.ReadFile(file); err == nil && json.Unmarshal(b, &kept) == nil && kept.Choice == choice && time.Now().Before(kept.Until) {
		if _, err := os.Stat(kept.Executable); err == nil {
			return kept.interpreter, nil
		}
	}
	found, err := ask(ctx, language, path)
	if err != nil {
		return found, events.Errorf(events.CodeSandbox, "the %s interpreter %s does not work: %w", language, path, err).WithHint("%s", hint)
	}
	kept.Choice, kept.Until, kept.interpreter = choice, time.Now().Add(time.Hour), found
	if b, err := json.Marshal(kept); err == nil && os.MkdirAll(cache, 0o700) == nil {
		_ = os.WriteFile(file, b, 0o600) // a missing or torn answer is only asked for again
	}
	return found, nil
}

func prefixOf(executable string) string { return filepath.Dir(filepath.Dir(resolve(executable))) }

func ask(ctx context.Context, language events.Language, path string) (interpreter, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "-I", "-c", askPython, runner.PythonHook)
	if language == events.Node {
		cmd.Args = []string{path, "-e", "process.stdout.write(process.execPath)"}
		cmd.Env = append(os.Environ(), "NODE_OPTIONS=")
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	fields := strings.Split(string(out), "\x00")
	if err != nil || !filepath.IsAbs(fields[0]) || language == events.Python && len(fields) < 7 {
		said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return interpreter{}, fmt.Errorf("it did not tell where it is installed (%s)", cmp.Or(said, cmd.ProcessState.String()))
	}
	found := interpreter{Executable: fields[0]}
	if language == events.Node {
		found.Prefixes = []string{prefixOf(found.Executable)}
		found.Libraries = []string{filepath.Join(found.Prefixes[0], "lib", "node_modules")}
		return found, nil
	}
	found.Prefixes = slices.Compact(fields[1:3:3])
	if pyc, err := hex.DecodeString(fields[6]); err == nil && len(pyc) > 0 {
		found.Hook = runner.Bytecode{Tag: fields[5], Content: pyc}
	}
	for _, dir := range fields[7:] {
		// An editable install puts a project's own folder on the path. It stays out.
		if slices.ContainsFunc(found.Prefixes, func(prefix string) bool { return contains(prefix, dir) }) {
			found.Libraries = append(found.Libraries, dir)
		}
	}
	if len(found.Prefixes) == 1 {
		found.UserBase, found.Libraries = fields[3], append(found.Libraries, fields[4])
	}
	return found, nil
}

// choiceOf sums up all that pyenv, asdf, mise and their like choose a version by.
func choiceOf(path string) string {
	sum := sha256.New()
	stamp := func(file string) {
		if info, err := os.Stat(file); err == nil {
			_, _ = fmt.Fprintln(sum, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	stamp(path)
	stamp(filepath.Join(filepath.Dir(path), "..", "version"))
	stamp(filepath.Join(filepath.Dir(path), "..", "pyvenv.cfg"))
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		if word, _, _ := strings.Cut(strings.Replace(pair, "=", "_", 1), "_"); slices.Contains(choiceVariables, word) {
			_, _ = fmt.Fprintln(sum, pair)
		}
	}
	dir, _ := os.Getwd()
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		for _, name := range []string{".python-version", ".node-version", ".nvmrc", ".tool-versions", "mise.toml", ".mise.toml"} {
			stamp(filepath.Join(dir, name))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

var choiceVariables = []string{"HOME", "PATH", "PYTHONUSERBASE", "PYENV", "NODENV", "ASDF", "MISE", "VOLTA"}

// prefixParts are the parts of an installation that programs run from. Its
// other folders may hold credentials, as conda's .condarc and etc do.
var prefixParts = []string{"bin", "lib", "lib64", "libexec", "include", "share", "fonts", "ssl/cacert.pem", "etc/fonts"}

// addInterpreter shows i to the sandbox. A prefix in shared also serves other
// purposes, as ~/.local does, so only the interpreter's own files are taken from it.
func (v *view) addInterpreter(language events.Language, i interpreter, shared []string) {
	v.Interpreters[language] = i.Executable
	v.addPresent(i.Executable)
	v.addPresent(i.Libraries...)
	for _, prefix := range i.Prefixes {
		if prefix == "/" || prefix == "/usr" || prefix == "/usr/local" {
			continue
		}
		v.addPresent(filepath.Join(prefix, "pyvenv.cfg"))
		if slices.Contains(shared, resolve(prefix)) {
			continue
		}
		for _, part := range prefixParts {
			v.addPresent(filepath.Join(prefix, part))
		}
	}
	if language == events.Python {
		v.Hook = i.Hook
	}
	if language == events.Node {
		v.NodeModules = append(v.NodeModules, i.Libraries...)
	}
	if i.UserBase != "" {
		if _, err := os.Stat(i.Libraries[len(i.Libraries)-1]); err == nil {
			v.Env = append(v.Env, "PYTHONUSERBASE="+i.UserBase)
		}
	}
}
