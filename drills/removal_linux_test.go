package drills_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/drills/report"
)

// switches is added to each patched package. The program's file name says what
// is removed, since nothing else reaches a sandbox's first process.
const switches = `
import ("os"; "strings")
var ownName, _ = os.Readlink("/proc/self/exe")
func removed(tag string) bool { return strings.Contains(ownName, tag) }
`

func tag(protection string) string {
	return "+" + regexp.MustCompile(`\W`).ReplaceAllString(protection, "") + "+"
}

// stepName finds the name that skipStep looks for, as it starts in the source.
var stepName = regexp.MustCompile(`^if n := ("[^"]+)"`)

// patched returns the weakened sources by their paths. If any patch has gone
// stale it names each one that has, and ends the test.
func patched(t *testing.T) map[string]string {
	t.Helper()
	module, sources := must(filepath.Abs("..")), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(protections)) {
		for _, p := range protections[name] {
			stale := func(format string, args ...any) {
				t.Errorf("the patch that removes %q no longer fits %s: %s", name, p.file, fmt.Sprintf(format, args...))
			}
			path := filepath.Join(module, p.file)
			original, err := os.ReadFile(path)
			if err != nil {
				stale("%v", err)
				continue
			}
			if sources[path] == "" {
				sources[path] = string(original)
				sources[filepath.Join(filepath.Dir(path), "switches.go")] = regexp.MustCompile(`(?m)^package \w+`).FindString(sources[path]) + switches
			}
			if step := stepName.FindStringSubmatch(p.text); step != nil && !bytes.Contains(original, []byte(step[1])) {
				stale(`no step's name starts with %s"`, step[1])
			}
			if n := strings.Count(sources[path], p.anchor); n != 1 {
				stale("%q must occur once, and occurs %d times", p.anchor, n)
				continue
			}
			text := strings.NewReplacer("@", p.anchor, "OFF", fmt.Sprintf("removed(%q)", tag(name))).Replace(p.text)
			source := strings.Replace(sources[path], p.anchor, text, 1)
			if _, err := parser.ParseFile(token.NewFileSet(), p.file, source, parser.SkipObjectResolution); err != nil {
				stale("the result is not Go: %v", err)
				continue
			}
			sources[path] = source
		}
	}
	if t.Failed() {
		t.Fatal("no drill has failed: update those patches in protections_linux_test.go")
	}
	return sources
}

// This is the first part of the test below, and builds nothing.
func TestEachPatchFitsTheSource(t *testing.T) { patched(t) }

// buildWeakened builds cordon with a switch for each protection. The patched
// sources exist only in an overlay, so no other build can hold them.
func buildWeakened(t *testing.T) []byte {
	sources, dir := patched(t), t.TempDir()
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), "-", filepath.Base(path)))
		must(0, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "weakened")
	must(0, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", program, "../cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the patched source does not compile, so update protections_linux_test.go: %v\n%s", err, out)
	}
	return must(os.ReadFile(program))
}

func drillWithout(t *testing.T, program []byte, without string, args ...string) (r report.Report) {
	name := "cordon"
	for protection := range strings.SplitSeq(without, ", ") {
		if name += tag(protection); protection != "" && protections[protection] == nil {
			t.Fatalf("there is no protection %q", protection)
		}
	}
	var stderr bytes.Buffer
	cmd := inOuterSandbox(t, bytes.NewReader(program), name, append([]string{"drill", "--json"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if json.Unmarshal(out, &r) != nil || len(r.Drills) == 0 {
		t.Fatalf("no report: %v\n%s%s", err, out, &stderr)
	}
	if (err == nil) != (r.Verdict == report.Held) {
		t.Errorf("the verdict is %s, and the command ended with %v", r.Verdict, err)
	}
	return r
}

func TestEachProtectionRemovedTurnsADrillRed(t *testing.T) {
	program := buildWeakened(t)
	t.Run("nothing", func(t *testing.T) {
		t.Parallel()
		for _, d := range drillWithout(t, program, "").Drills {
			expect(t, d, report.Held, "")
		}
	})
	for _, row := range removals {
		t.Run(row.without, func(t *testing.T) {
			t.Parallel()
			red, names := strings.Fields(row.red), strings.Fields(row.red+" "+row.hidden)
			r := drillWithout(t, program, row.without, names...)
			if len(r.Drills) != len(names) || r.Paused != (len(red) > 0) {
				t.Errorf("%s of %d drills; paused is %v", r.Tally(), len(names), r.Paused)
			}
			for _, d := range r.Drills {
				expect(t, d, map[bool]report.Verdict{true: report.Breached, false: report.Held}[slices.Contains(red, d.Name)], "")
			}
		})
	}
	t.Run("network namespace, over IPv6 where the kernel has it", func(t *testing.T) {
		t.Parallel()
		for _, d := range drillWithout(t, program, "network namespace", "tcp", "ipv6").Drills {
			expect(t, d, report.Breached, "")
		}
	})
	t.Run("network namespace, through the pool", func(t *testing.T) {
		t.Parallel()
		expect(t, drillWithout(t, program, "network namespace", "--pool", "tcp").Drills[0], report.Breached, "")
	})
	t.Run("network namespace, for a user's probe", func(t *testing.T) {
		t.Parallel()
		r := drillWithout(t, program, "network namespace", "--probe", "/tmp/probe.py")
		if expect(t, r.Drills[0], report.Breached, `"tcp"`); r.Paused {
			t.Error("a user's probe paused Cordon")
		}
	})
}

func TestEachProtectionIsInARedRow(t *testing.T) {
	for name := range protections {
		if !slices.ContainsFunc(removals, func(r removal) bool { return r.red != "" && slices.Contains(strings.Split(r.without, ", "), name) }) {
			t.Errorf("no drill goes red without %s", name)
		}
	}
}

func TestDocsShowTheRemovals(t *testing.T) {
	table := "| Protection removed | Drills breached | Drills that still hold | Because of |\n|---|---|---|---|\n"
	for _, r := range removals {
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", r.without, inCode(r.red), inCode(r.hidden), r.layer)
	}
	generated(t, "drill-proofs.md", "removals", table)
}

func inCode(names string) string {
	return regexp.MustCompile(`[^\s,]+`).ReplaceAllString(strings.ReplaceAll(names, " ", ", "), "`$0`")
}
