//go:build linux

package linux

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/events"
)

func (m machine) waiting(task string) []waiting {
	m.backend.pool.mu.Lock()
	defer m.backend.pool.mu.Unlock()
	return slices.Clone(m.backend.pool.ready[kind{task, events.Python}])
}

func TestPooledSandboxIsPreloadedAndUsedOnce(t *testing.T) {
	m := start(t, "tasks: {default: {preload: [decimal, random]}, other: {}}")
	m.backend.KeepWarm(2)
	seen := map[string]bool{}
	for range 5 {
		eventually(t, "the pool is full", func() bool { return len(m.waiting("default")) == 2 })
		next := m.waiting("default")[0]
		fields := strings.Fields(m.output(t, events.Python, `import os, sys, random
print("decimal" in sys.modules, os.path.exists("/tmp/mark"), random.random(), hash("seed"))
open("/tmp/mark", "w")`))
		if fields[0] != "True" || fields[1] != "False" || seen[fields[2]] || seen[fields[3]] || !next.endsWithin(0) {
			t.Errorf("preloaded, marked, random, hash: %q; destroyed: %t", fields, next.endsWithin(0))
		}
		seen[fields[2]], seen[fields[3]] = true, true
	}
	r, err := m.Run(t.Context(), events.Request{Task: "other", Code: "import os, sys; print('decimal' in sys.modules, os.environ['CORDON_TASK'])"})
	if err != nil || r.Stdout != "False other\n" {
		t.Errorf("another task got %q, %v", r.Stdout, err)
	}
}

func TestPreloadedRunFlushesAFileLeftOpen(t *testing.T) {
	m := start(t, "tasks: {default: {preload: [shlex]}}")
	m.backend.KeepWarm(1)
	for _, first := range []string{"def cycle(): pass", "import shlex\nshlex.shlex.patched = lambda self: 1"} {
		eventually(t, "the pool is full", func() bool { return len(m.waiting("default")) == 1 })
		r := m.run(t, events.Python, first+"\nfile = open('out', 'w')\nfile.write('kept')")
		if len(r.Files) != 1 || string(r.Files[0].Content) != "kept" {
			t.Errorf("after %q: %+v", first, r)
		}
	}
}

func TestInputFileOutranksAPreloadedModule(t *testing.T) {
	m := start(t, "tasks: {default: {preload: [decimal]}}")
	m.backend.KeepWarm(1)
	eventually(t, "the pool is full", func() bool { return len(m.waiting("default")) == 1 })
	r, err := m.Run(t.Context(), events.Request{Code: "import decimal", Files: []events.InputFile{{Path: "decimal.py", Content: []byte("print('mine')")}}})
	if err != nil || r.Stdout != "mine\n" {
		t.Errorf("got %q, %v", r.Stdout, err)
	}
}

func TestPoolPassesOverADeadSandboxAndLeavesNoneAtClose(t *testing.T) {
	m := start(t, "")
	m.backend.KeepWarm(2)
	eventually(t, "the pool is full", func() bool { return len(m.waiting("default")) == 2 })
	dead := m.waiting("default")[0].(*box)
	dead.process.Kill()
	<-dead.gone
	if got := m.output(t, events.Python, "print(1)"); got != "1\n" {
		t.Errorf("got %q", got)
	}
	eventually(t, "the pool is full again", func() bool { return len(m.waiting("default")) == 2 })
	left := m.waiting("default")
	m.backend.Close()
	for _, w := range left {
		if _, err := os.Stat(fmt.Sprint("/proc/", w.(*box).process.Pid)); err == nil {
			t.Error("a sandbox outlived the back end")
		}
	}
}
