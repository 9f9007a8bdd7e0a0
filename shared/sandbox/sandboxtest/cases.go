package sandboxtest

import (
	"bytes"
	"crypto/rand"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
)

func paths(files []events.OutputFile) (names []string) {
	for _, f := range files {
		names = append(names, f.Path)
	}
	return names
}

func testFiles(t *testing.T, target Target) {
	noise := make([]byte, 1<<17)
	_, _ = rand.Read(noise) // it never fails
	r := target.succeed(t, given("in/nöise.bin", string(noise), given("same.txt", "same", given("edit.txt", "old", given("mod.py", "", python(`import os, shutil, mod
os.makedirs("out/deep")
shutil.copy("in/nöise.bin", "out/deep/copy.bin")
open("edit.txt", "w").write("new")
open("empty", "w").close()`))))))
	want := map[string][]byte{"edit.txt": []byte("new"), "empty": {}, "out/deep/copy.bin": noise}
	if got := paths(r.Files); !slices.Equal(got, []string{"edit.txt", "empty", "out/deep/copy.bin"}) {
		t.Fatalf("the files are %q", got)
	}
	for _, f := range r.Files {
		if !bytes.Equal(f.Content, want[f.Path]) || f.Size != int64(len(f.Content)) || f.SHA256 != audit.Sum(f.Content) {
			t.Errorf("%s came back changed: %d bytes, size %d, hash %s", f.Path, len(f.Content), f.Size, f.SHA256)
		}
	}
}

// The start-up hook freezes Python's first modules, which must not keep the code's files from being closed at exit.
func testFilesLeftOpen(t *testing.T, target Target) {
	for _, first := range []string{
		"import os\nos.path.exists = lambda path: True",
		"import os\nos.PathLike.patched = lambda self: 1\nmany = [[] for _ in range(1_100_000)]",
		"import io, os\nos.PathLike.patched = lambda self: 1\nraises = io.TextIOWrapper(io.BytesIO())\nraises.detach()",
	} {
		r := target.succeed(t, python(first+"\nfile = open('out', 'w')\nfile.write('kept')"))
		if len(r.Files) != 1 || string(r.Files[0].Content) != "kept" || r.Stderr != "" {
			t.Errorf("after %q: %+v", first, r)
		}
	}
}

func testLinks(t *testing.T, target Target) {
	r := target.succeed(t, bash("mkdir -p a/b; echo x > a/b/real; ln -s /etc/passwd a/b/link; ln -s /etc a/folder; mkfifo pipe"))
	var want []events.SkippedFile
	for _, path := range []string{"a/b/link", "a/folder", "pipe"} {
		want = append(want, events.SkippedFile{Path: path, Reason: "not a regular file"})
	}
	if !slices.Equal(paths(r.Files), []string{"a/b/real"}) || !slices.Equal(r.FilesSkipped, want) {
		t.Errorf("returned %q and skipped %v", paths(r.Files), r.FilesSkipped)
	}
}

func testTooManyFiles(t *testing.T, target Target) {
	r := target.succeed(t, python(`open("big", "w").truncate(101 << 20)
for n in range(1002):
    open(f"f{n:04}", "w").close()`))
	if len(r.Files) != events.MaxFiles || len(r.FilesSkipped) != 3 {
		t.Fatalf("returned %d files and skipped %v", len(r.Files), r.FilesSkipped)
	}
	if !strings.Contains(r.FilesSkipped[0].Reason, "100 MiB") || !strings.Contains(r.FilesSkipped[2].Reason, "1,000 files") {
		t.Errorf("the reasons are %v", r.FilesSkipped)
	}
}

func testSkippedCount(t *testing.T, target Target) {
	r := target.succeed(t, python(`import os
open("kept", "w").close()
for n in range(2500):
    os.symlink("kept", f"link{n}")`))
	logged, err := target.Client.GetRun(t.Context(), target.Task, r.RunID)
	if err != nil || len(r.Files) != 1 || r.FilesSkippedCount != 2500 || logged.FilesSkippedCount != 2500 {
		t.Errorf("returned %d files and counted %d more; the log counts %d: %v", len(r.Files), r.FilesSkippedCount, logged.FilesSkippedCount, err)
	}
}

func testSplitCharacter(t *testing.T, target Target) {
	var live, errs bytes.Buffer
	req := python("import os, time\nfor b in '€'.encode():\n    os.write(1, bytes([b]))\n    time.sleep(0.1)")
	req.Task = target.Task
	r, err := target.Client.Stream(t.Context(), req, &live, &errs)
	if err != nil || r.Stdout != "€" || live.String() != "€" {
		t.Errorf("the result has %q and the stream %q: %v %s", r.Stdout, live.String(), err, errs.String())
	}
}

func testFlood(t *testing.T, target Target) {
	r := target.succeed(t, python("import sys\nprint('head')\nfor _ in range(200):\n    print('€' * 33333)\nprint('tail')\nprint('quiet', file=sys.stderr)"))
	if !r.StdoutTruncated || r.StderrTruncated || r.Stderr != "quiet\n" {
		t.Errorf("truncated: stdout %t, stderr %t (%q)", r.StdoutTruncated, r.StderrTruncated, r.Stderr)
	}
	if len(r.Stdout) > events.MaxStreamBytes || len(r.Stdout) < events.MaxStreamBytes-1000 {
		t.Errorf("stdout has %d bytes", len(r.Stdout))
	}
	if !strings.HasPrefix(r.Stdout, "head\n") || !strings.HasSuffix(r.Stdout, "\ntail\n") || strings.ContainsRune(r.Stdout, '\ufffd') {
		t.Error("stdout lost its head or its tail, or has a broken character")
	}
}

func testTimeout(t *testing.T, target Target) {
	req := bash("trap '' TERM INT; echo so far; echo kept > partial; sleep 25; echo too late")
	req.TimeoutMS = 3000
	r := target.run(t, req)
	if r.Status != events.StatusTimeout || r.ExitCode != events.ExitTimeout || r.Stdout != "so far\n" || !slices.Equal(paths(r.Files), []string{"partial"}) {
		t.Errorf("got %s, exit %d, stdout %q, files %q", r.Status, r.ExitCode, r.Stdout, paths(r.Files))
	}
}

// stalled is a reader that takes nothing until the run's end is in the log.
type stalled struct {
	ended func() bool
	over  bool
	got   bytes.Buffer
}

func (s *stalled) Write(b []byte) (int, error) {
	for deadline := time.Now().Add(time.Minute); !s.over; time.Sleep(200 * time.Millisecond) {
		s.over = s.ended() || time.Now().After(deadline)
	}
	return s.got.Write(b)
}

func testSlowReader(t *testing.T, target Target) {
	req := bash("echo kept > partial; yes")
	req.Task, req.TimeoutMS, req.IdempotencyKey = target.Task, 3000, rand.Text()
	out := &stalled{ended: func() bool {
		_, err := target.Client.Run(t.Context(), req)
		return !events.HasCode(err, events.CodeInProgress)
	}}
	r, err := target.Client.Stream(t.Context(), req, out, io.Discard)
	if err != nil || r.Status != events.StatusTimeout || !slices.Equal(paths(r.Files), []string{"partial"}) || out.got.Len() < len(r.Stdout) {
		t.Errorf("got %s with files %q, and %d bytes of %d: %v", r.Status, paths(r.Files), out.got.Len(), len(r.Stdout), err)
	}
}

func testFresh(t *testing.T, target Target) {
	const look = `for d in . .. "$HOME" "$TMPDIR"; do [ -e "$d/mark" ] && echo found; done; true`
	if r := target.succeed(t, bash(`touch mark ../mark "$HOME/mark" "$TMPDIR/mark"; `+look)); strings.Count(r.Stdout, "found") != 4 {
		t.Fatalf("the first run found its own marks only so: %q", r.Stdout)
	}
	if r := target.succeed(t, bash(look)); r.Stdout != "" {
		t.Errorf("the next run found marks: %q", r.Stdout)
	}
}

func testIdempotency(t *testing.T, target Target) {
	req := bash("echo $SRANDOM $RANDOM $RANDOM")
	req.IdempotencyKey = rand.Text()
	first, again := target.succeed(t, req), target.succeed(t, req)
	if first.Replayed || !again.Replayed || again.RunID != first.RunID || again.Stdout != first.Stdout {
		t.Errorf("first %+v\nagain %+v", first, again)
	}
	req.Task, req.Code = target.Task, "echo other"
	if _, err := target.Client.Run(t.Context(), req); !events.HasCode(err, events.CodeIdempotencyMismatch) || events.AsError(err).RunID != first.RunID {
		t.Errorf("another request with the same key: %v", err)
	}
}

func testLookUp(t *testing.T, target Target) {
	r := target.run(t, bash("echo out; echo err >&2; echo file > f; exit 4"))
	got, err := target.Client.GetRun(t.Context(), target.Task, r.RunID)
	if err != nil || !reflect.DeepEqual(got, r) || r.Receipt.Hash == "" {
		t.Errorf("ran       %+v\nlooked up %+v\n%v", r, got, err)
	}
	if _, err := target.Client.GetRun(t.Context(), target.Task, "01arz3ndektsv4rrffq69g5fav"); !events.HasCode(err, events.CodeNotFound) {
		t.Errorf("an unknown run: %v", err)
	}
}

func testRefusals(t *testing.T, target Target) {
	ok := python("print(1)")
	for cause, c := range map[string]struct {
		req  events.Request
		code events.Code
	}{
		"ruby":            {events.Request{Language: "ruby", Code: "1"}, events.CodeUnknownLanguage},
		"empty":           {python(" \n"), events.CodeInvalid},
		"1 MiB":           {python(strings.Repeat("#", events.MaxCodeBytes+1)), events.CodeTooLarge},
		"10 MiB":          {fed(strings.Repeat("x", events.MaxStdinBytes+1), ok), events.CodeTooLarge},
		`"../x"`:          {given("../x", "", ok), events.CodeInvalid},
		"absolute":        {given("/x", "", ok), events.CodeInvalid},
		"255 bytes":       {events.Request{Code: "1", Filename: strings.Repeat("n", 300)}, events.CodeInvalid},
		"twice":           {given("x", "", given("x", "", ok)), events.CodeInvalid},
		"leads out":       {linked("x", "../y", ok), events.CodeInvalid},
		"above the limit": {events.Request{Code: "1", TimeoutMS: 15 * 60_000}, events.CodeInvalid},
	} {
		c.req.Task = target.Task
		if _, err := target.Client.Run(t.Context(), c.req); !events.HasCode(err, c.code) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %s naming %s, got %v", c.code, cause, err)
		}
	}
}
