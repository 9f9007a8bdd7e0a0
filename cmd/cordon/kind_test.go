//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"go/scanner"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The toy kind exists only in an overlay, so no other build can hold it.
func TestANewKindIsOnePackageAndOneLine(t *testing.T) {
	dir := t.TempDir()
	root, rootErr := filepath.Abs("../..")
	list, listErr := os.ReadFile(root + "/gate/kinds.go")
	_, toyErr := os.Stat("testdata/kind/bell.go") // go test does not see what go build reads
	listed := strings.NewReplacer(
		"import (\n", "import (\n\""+module+"gate/internal/kind/bell\"\n",
		"return []kind.Kind{\n", "return []kind.Kind{\nbell.Kind(),\n",
	).Replace(string(list))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		root + "/gate/kinds.go":                   dir + "/kinds.go",
		root + "/gate/internal/kind/bell/bell.go": root + "/cmd/cordon/testdata/kind/bell.go",
	}})
	err = errors.Join(rootErr, listErr, toyErr, err, os.WriteFile(dir+"/kinds.go", []byte(listed), 0o600), os.WriteFile(dir+"/overlay.json", overlay, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", dir+"/overlay.json", "-ldflags=-s -w", "-o", dir+"/bin/cordon", ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	playWithMock(t, "testdata/kind", "PATH="+dir+"/bin:"+os.Getenv("PATH"))
}

func TestOnlyItsPackageAndTheListKnowTheToolKind(t *testing.T) {
	var (
		// Untrusted code, drills and what serves only tests may name the kind.
		exempt = regexp.MustCompile(`^(gate/internal/kind/tool|shared/runner|shared/testtool|drills/internal/(canary|catalogue)|infra/rig|cmd/internal)/|test/`)
		// In these, the word also means Cordon's own MCP tools, a row of buttons, or a user's programs.
		otherSense = regexp.MustCompile(`^cmd/cordon/(internal/(mcpserver|console)/|mcp\.go|policy\.go|preflight\.go)|^shared/sandbox/linux/interpreter\.go`)
		theWord    = regexp.MustCompile(`\b[Tt]ools?([^a-z]|$)|[a-z]Tools?([^a-z]|$)`)
		theKind    = regexp.MustCompile(`KindToolCall|tool\.call|kind/tool|cordon[. ]tools?\b|[Tt]ool (server|error)|^"Tool"$|\["tools?"\]|\b[a-z]\.Tools?$`)
		allowed    = map[string][]string{
			"gate/kinds.go":    {`"` + module + `gate/internal/kind/tool"`, "tool"},
			"events/action.go": {"KindToolCall", `"tool.call"`},
		}
	)
	found := 0
	for _, file := range programFiles(t) {
		if exempt.MatchString(file) {
			continue
		}
		pattern := theWord
		if otherSense.MatchString(file) {
			pattern = theKind
		}
		for _, word := range wordsOf(t, "../../"+file) {
			if slices.Contains(allowed[file], word) {
				found++
			} else if pattern.MatchString(word) {
				t.Errorf("%s has %s: let kind.Kind carry what it needs to know", file, word)
			}
		}
	}
	if found != 4 {
		t.Errorf("the list and the constant name the kind %d times, want 4", found)
	}
}

func programFiles(t *testing.T) []string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(bytes.ReplaceAll(out, []byte(module), nil)))
}

// wordsOf returns a Go file's names and literals, without its comments.
func wordsOf(t *testing.T, file string) (words []string) {
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
	for _, kind, word := s.Scan(); kind != token.EOF; _, kind, word = s.Scan() {
		words = append(words, word)
	}
	return words
}
