//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/shared/testtool"
)

// The transcripts in testdata/manual take their examples from the manual itself. Each of
// these commands starts with a page, and a phrase that only one of its fenced blocks
// has. Further arguments are pairs of a text and its replacement, such as a placeholder's value.
var exampleCommands = map[string]func(ts *testscript.TestScript, block string, args []string){
	// example PAGE PHRASE FILE saves the block.
	"example": func(ts *testscript.TestScript, block string, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(replaced(ts, block, args[1:])), 0o600))
	},
	// shell PAGE PHRASE runs it, and each of its commands must succeed.
	"shell": func(ts *testscript.TestScript, block string, args []string) {
		ts.Check(ts.Exec("bash", "-e", "-o", "pipefail", "-c", replaced(ts, block, args)))
	},
	// shows PAGE PHRASE FILE expects a file, stdout or stderr to contain it, with anything in place of "…".
	"shows": func(ts *testscript.TestScript, block string, args []string) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(squeezed(replaced(ts, block, args[1:]))), "…", ".*")
		if !regexp.MustCompile(pattern).MatchString(squeezed(ts.ReadFile(args[0]))) {
			ts.Fatalf("%s does not contain:\n%s", args[0], block)
		}
	},
	// fields PAGE PHRASE FILE expects a file or stdout to have each of its JSON names.
	"fields": func(ts *testscript.TestScript, block string, args []string) {
		if !json.Valid([]byte(block)) {
			ts.Fatalf("this is not JSON:\n%s", block)
		}
		for _, name := range regexp.MustCompile(`"\w+":`).FindAllString(block, -1) {
			if !strings.Contains(ts.ReadFile(args[0]), name) {
				ts.Fatalf("%s has no %s", args[0], name)
			}
		}
	},
}

type scriptCommands = map[string]func(*testscript.TestScript, bool, []string)

// manualCommands returns the commands that a transcript of the manual can use.
func manualCommands(root string) scriptCommands {
	commands := scriptCommands{"status": status, "capture": capture, "mock": mockTargets, "tools": useTools}
	for name, command := range exampleCommands {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			block, err := findBlock(ts.ReadFile(filepath.Join(root, args[0])), args[1])
			ts.Check(err)
			command(ts, block, args[2:])
		}
	}
	return commands
}

func TestTheManualsExamples(t *testing.T) {
	testtool.Program(t, "jq")
	root, err := testtool.Root()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/manual", Cmds: manualCommands(root), Setup: func(env *testscript.Env) error {
		env.Setenv("ROOT", root)
		env.Setenv("CORDON_HOME", t.TempDir())
		env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		env.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
		return nil
	}})
}

// This covers the slow transcripts too, so that it is the quick suite which notices an example without a test.
func TestEachExampleIsInATranscript(t *testing.T) {
	pages, makefiles := readAll(t, "../../*.md", "../../docs/*.md"), readAll(t, "../../Makefile", "../../infra/*.mk", "../../infra/rig/*.mk")
	rules := strings.Join(slices.Collect(maps.Values(makefiles)), "\n")
	used := map[[2]string]bool{}
	for name, transcript := range readAll(t, "testdata/manual/*.txtar", "testdata/manual/*/*.txtar") {
		if folder := filepath.Base(filepath.Dir(name)); folder != "manual" && !regexp.MustCompile(`(?m)EXAMPLES ?\??= ?`+folder+`$`).MatchString(rules) {
			t.Errorf("no target in the Makefile runs %s", name)
		}
		for _, use := range regexp.MustCompile(`(?m)^(\w+) (\S+\.md) '([^']+)'`).FindAllStringSubmatch(transcript, -1) {
			if exampleCommands[use[1]] == nil {
				continue
			}
			block, err := findBlock(pages[use[2]], use[3])
			if err != nil {
				t.Errorf("%s, of %s: %v", name, use[2], err)
			}
			used[[2]string{use[2], block}] = true
		}
	}
	for page, text := range pages {
		for _, block := range blocksOf(text) {
			if !used[[2]string{page, block}] {
				t.Errorf("no transcript in testdata/manual uses this example of %s:\n%s", page, block)
			}
			for _, m := range regexp.MustCompile(`(?m)(?:^|&& )make ([\w-]+)`).FindAllStringSubmatch(block, -1) {
				if !strings.Contains(rules, "\n"+m[1]+":") {
					t.Errorf("%s names the target %s, which make does not have", page, m[1])
				}
			}
		}
	}
}

// readAll returns the contents of the files that match, by name. A name is from the repository's root if its pattern is.
func readAll(t *testing.T, patterns ...string) map[string]string {
	contents := map[string]string{}
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern) // the patterns are constant
		if len(files) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			contents[strings.TrimPrefix(file, "../../")] = string(content)
		}
	}
	return contents
}

func findBlock(page, phrase string) (string, error) {
	found := slices.DeleteFunc(blocksOf(page), func(block string) bool { return !strings.Contains(block, phrase) })
	if len(found) != 1 {
		return "", fmt.Errorf("%d blocks contain %q", len(found), phrase)
	}
	return found[0], nil
}

// blocksOf returns a page's fenced blocks, without its diagrams.
func blocksOf(page string) (blocks []string) {
	for _, m := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		if m[1] != "mermaid" {
			blocks = append(blocks, m[2])
		}
	}
	return blocks
}

func replaced(ts *testscript.TestScript, block string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(block, pair[0]) {
			ts.Fatalf("the example has no %q:\n%s", pair[0], block)
		}
		block = strings.ReplaceAll(block, pair[0], pair[1])
	}
	return block
}

func squeezed(s string) string { return strings.Join(strings.Fields(s), " ") }
