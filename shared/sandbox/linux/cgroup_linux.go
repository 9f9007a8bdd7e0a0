package linux

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/sandbox/linux/launch"
)

// cgroup is the kernel's own ceiling on one sandbox. It lies above the run's
// limit, which the watchdog holds in both modes, and covers what a watchdog
// cannot: kernel memory, and the time between two looks.
type cgroup struct{ dir *os.File }

// supervisorGroup is where this process moves, because a cgroup that hands out
// controllers may hold no process itself.
const supervisorGroup = "cordon-supervisor"

// delegatedCgroup returns the version 2 cgroup that was handed to this process
// alone, as systemd's Delegate=yes does, ready for children. Else it returns "".
func delegatedCgroup() string {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	own, ok := strings.CutPrefix(strings.TrimSpace(string(membership)), "0::")
	if !ok {
		return ""
	}
	dir := filepath.Join("/sys/fs/cgroup", strings.TrimSuffix(own, "/"+supervisorGroup))
	if !slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		_, err := unix.Getxattr(dir, name, nil)
		return err == nil
	}) {
		return ""
	}
	launch.Abandon() // it would count as another process here, and is outside its sandbox's cgroup
	others, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	if list := strings.TrimSpace(string(others)); err != nil || list != "" && list != strconv.Itoa(os.Getpid()) {
		return ""
	}
	if err := os.Mkdir(filepath.Join(dir, supervisorGroup), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return ""
	}
	if set(dir, supervisorGroup+"/cgroup.procs", "0") != nil || set(dir, "cgroup.subtree_control", "+memory +pids") != nil {
		return ""
	}
	shareProcessor(dir)
	return dir
}

// shareProcessor gives each sandbox in dir an equal share, however many processes
// it starts, and the supervisor that of ten. Without the cpu
// controller runs have no share, and doctor says so.
func shareProcessor(dir string) {
	if set(dir, "cgroup.subtree_control", "+cpu") == nil {
		_ = set(dir, supervisorGroup+"/cpu.weight", "1000") // a sandbox has the kernel's default, 100
	}
}

func set(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func newCgroup(parent string, memoryAndDisk int64) (*cgroup, error) {
	path, err := os.MkdirTemp(parent, "cordon-run-")
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	g := &cgroup{dir}
	err = errors.Join(
		// Files in a tmpfs are memory to the kernel.
		set(path, "memory.max", strconv.FormatInt(memoryAndDisk+runnerMemory, 10)),
		unlessMissing(set(path, "memory.swap.max", "0")),
		set(path, "memory.oom.group", "1"),
		set(path, "pids.max", strconv.Itoa(events.MaxProcesses+64)), // the runner may need more threads
	)
	if err != nil {
		g.remove()
		return nil, err
	}
	return g, nil
}

// folder is nil for no cgroup.
func (g *cgroup) folder() *os.File {
	if g == nil {
		return nil
	}
	return g.dir
}

// ranOut reports whether the kernel has killed for lack of memory. It says so too if
// the cgroup has gone meanwhile, so that the caller waits for the final word.
func (g *cgroup) ranOut() bool {
	if g == nil {
		return false
	}
	counts, _ := os.ReadFile(filepath.Join(g.dir.Name(), "memory.events"))
	return !strings.Contains(string(counts), "\noom_kill 0\n")
}

// remove deletes an empty cgroup. One that a crash leaves goes with the delegated cgroup.
func (g *cgroup) remove() {
	if g != nil {
		_, _ = g.dir.Close(), os.Remove(g.dir.Name())
	}
}
