// Package sandboxtest is the behaviour that both back ends must show, written
// against the client that an agent uses.
package sandboxtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/client"
)

// Target is a Cordon to test.
type Target struct {
	Client client.Client
	// Task allows every language, with a timeout of 30 s or more.
	Task string
	// Data is a source that Task lists, and that holds DataObjects and nothing else.
	Data string
}

// DataObjects returns what a Target's data must hold, by key.
func DataObjects() map[string]string {
	return map[string]string{
		"2026/11.csv":  "north,1\n",
		"2026/12.csv":  "süd,2\n",
		"a b+c%20.txt": "awkward key",
		"large.bin":    strings.Repeat("0123456789abcdef", 9<<16), // read in several parts
	}
}

// Run plays the whole suite.
func Run(t *testing.T, target Target) {
	for _, group := range [][]program{pythonPrograms, nodePrograms, bashPrograms, modulePrograms, displayPrograms} {
		for _, p := range group {
			t.Run(p.name, func(t *testing.T) { target.play(t, p) })
		}
	}
	for _, c := range []struct {
		name string
		test func(*testing.T, Target)
	}{
		{"files go in and out byte for byte", testFiles},
		{"only regular files come back, at any depth", testLinks},
		{"a file left open is whole", testFilesLeftOpen},
		{"files past the limit are skipped", testTooManyFiles},
		{"every skipped file is counted", testSkippedCount},
		{"a slow reader loses no files", testSlowReader},
		{"a repository goes in, and on to the next run", testRepository},
		{"files_from gives the folder as it was left", testFilesFrom},
		{"files_from refuses a folder that was not kept whole", testFilesFromInPart},
		{"a character split across writes is decoded whole", testSplitCharacter},
		{"a flood of output is capped and the run goes on", testFlood},
		{"a timeout stops the code and keeps its output", testTimeout},
		{"a run sees nothing of the one before", testFresh},
		{"a key runs the code once", testIdempotency},
		{"a run can be looked up", testLookUp},
		{"bad requests are refused", testRefusals},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, target) })
	}
}

// program is code together with all that its run must show.
type program struct {
	name string
	req  events.Request
	// stdout is the whole of it; stderr holds parts.
	stdout string
	stderr []string
	exit   int
	files  []string // that it makes, if that matters
}

func (target Target) play(t *testing.T, p program) {
	p.req.Code = strings.ReplaceAll(p.req.Code, "DATA", target.Data)
	r := target.run(t, p.req)
	status := events.StatusOK
	if p.exit != 0 {
		status = events.StatusError
	}
	if r.Status != status || r.ExitCode != p.exit || r.Stdout != p.stdout {
		t.Errorf("got %s, exit %d, stdout %q; want %s, exit %d, stdout %q\nreason: %s\nstderr: %s", r.Status, r.ExitCode, r.Stdout, status, p.exit, p.stdout, r.Reason, r.Stderr)
	}
	if (p.files != nil || p.req.Display) && !slices.Equal(paths(r.Files), p.files) {
		t.Errorf("the files are %q, want %q", paths(r.Files), p.files)
	}
	for _, part := range p.stderr {
		if !strings.Contains(r.Stderr, part) {
			t.Errorf("stderr lacks %q:\n%s", part, r.Stderr)
		}
	}
}

func (target Target) run(t *testing.T, req events.Request) events.Result {
	t.Helper()
	req.Task = target.Task
	r, err := target.Client.Run(t.Context(), req)
	if err != nil {
		t.Fatalf("the run was refused: %v", err)
	}
	return r
}

// succeed is run for code that must end well.
func (target Target) succeed(t *testing.T, req events.Request) events.Result {
	t.Helper()
	r := target.run(t, req)
	if r.Status != events.StatusOK {
		t.Fatalf("status %s, exit %d: %s\n%s", r.Status, r.ExitCode, r.Reason, r.Stderr)
	}
	return r
}

func python(code string) events.Request { return events.Request{Language: events.Python, Code: code} }
func node(code string) events.Request   { return events.Request{Language: events.Node, Code: code} }
func bash(code string) events.Request   { return events.Request{Language: events.Bash, Code: code} }

func named(filename string, req events.Request) events.Request {
	req.Filename = filename
	return req
}

func given(path, content string, req events.Request) events.Request {
	req.Files = append(req.Files, events.InputFile{Path: path, Content: []byte(content)})
	return req
}

func fed(stdin string, req events.Request) events.Request {
	req.SetInput([]byte(stdin))
	return req
}
