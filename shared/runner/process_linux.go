package runner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/channel"
	"github.com/cordon/cordon/shared/runner/internal/proxy"
)

// process is an interpreter. It is started on the code's file in the ordinary
// way, so that tracebacks, __main__ and multiprocessing are as they are outside,
// but a start-up hook (lib/hold) keeps it from opening that file until a line
// arrives on descriptor 3. So it can start before the code is known, and be
// given its limits before the code runs.
type process struct {
	job            channel.Job
	stdin, gate    *os.File
	stdout, stderr int
	killAll        func()
	order          order

	exited chan struct{} // closed once status is set
	status syscall.WaitStatus
	reaped chan struct{} // closed once the runner has no child left
	ending sync.Once
}

// hold starts the interpreter for job, in place of any earlier one.
func (r *runner) hold(job channel.Job) error {
	r.process.discard()
	r.process = nil
	interpreter := r.Interpreters[job.Language]
	if interpreter == "" {
		return fmt.Errorf("this sandbox has no interpreter for %s", job.Language)
	}
	if job.Language != events.Python {
		if err := r.folder.linkPackages(r.NodeModules); err != nil {
			return err
		}
	}
	routes := proxy.NewRoutes(job.URLs)
	if err := r.route(routes); err != nil {
		return err
	}
	var pipes [4][2]int // stdin, stdout, stderr, gate
	for i := range pipes {
		if err := syscall.Pipe2(pipes[i][:], syscall.O_CLOEXEC); err != nil {
			return err
		}
	}
	theirs := []uintptr{uintptr(pipes[0][0]), uintptr(pipes[1][1]), uintptr(pipes[2][1]), uintptr(pipes[3][0])}
	args, env := r.command(job, routes)
	pid, err := syscall.ForkExec(interpreter, append([]string{interpreter}, args...), &syscall.ProcAttr{
		Dir: r.folder.work, Env: env, Files: theirs, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	for _, fd := range theirs {
		_ = syscall.Close(int(fd))
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", interpreter, err)
	}
	r.process = &process{
		job: job, killAll: r.KillAll, order: runAsWritten, exited: make(chan struct{}), reaped: make(chan struct{}),
		stdin: os.NewFile(uintptr(pipes[0][1]), "stdin"), gate: os.NewFile(uintptr(pipes[3][1]), "gate"),
		stdout: pipes[1][0], stderr: pipes[2][0],
	}
	go r.process.reap(pid)
	if r.Limit == nil {
		return nil
	}
	return r.Limit(pid)
}

// command returns the interpreter's arguments and environment.
func (r *runner) command(job channel.Job, routes proxy.Routes) (args, env []string) {
	lib := func(name string) string { return filepath.Join(r.folder.lib, name) }
	vars := map[string]string{
		"HOME": r.folder.home, "TMPDIR": r.Temp, "LANG": "C.UTF-8", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1",
		"MPLBACKEND": "module://cordon_figures", "CORDON_TASK": job.Task, "CORDON_RUNNER": r.address,
		"USER": "cordon", "LOGNAME": "cordon", "SHELL": "/bin/bash", "TERM": "dumb", "PWD": r.folder.work,
		"EMAIL":                      "cordon@localhost", // git commits nothing without an address
		"NPM_CONFIG_UPDATE_NOTIFIER": "false",            // or every npm command would report a refused host
	}
	for _, pair := range r.Env {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	vars["PATH"] = lib("bin") + ":" + cmp.Or(vars["PATH"], "/usr/local/bin:/usr/bin:/bin")
	vars["PYTHONPATH"] = strings.TrimSuffix(lib("python")+":"+vars["PYTHONPATH"], ":")
	r.pointClients(vars, job, routes)
	vars["CORDON_HOLD"] = strings.Join(job.Preload, " ")
	switch job.Language {
	case events.Python:
		// The hook puts the helper's folder in place of its own, so start-up searches one folder fewer.
		vars["PYTHONPATH"] = lib("hold") + strings.TrimPrefix(vars["PYTHONPATH"], lib("python"))
	case events.Node:
		args = []string{"--require", lib("hold/hold.cjs")}
	case events.Bash:
		vars["BASH_ENV"] = lib("hold/hold.sh")
	}
	if strings.HasPrefix(job.Filename, "-") || strings.HasPrefix(job.Filename, "+") || job.Filename == "inspect" {
		job.Filename = "./" + job.Filename // or the interpreter would read it as an option
	}
	for name, value := range vars {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return append(args, job.Filename), env
}

// fits reports whether the held interpreter would behave as a new one for job.
func (p *process) fits(job channel.Job, f *folder) bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
	}
	// An input file could have taken the place of a module that is already loaded.
	shadowed := len(p.job.Preload) > 0 && f.holdsPython(job.Filename)
	return !shadowed && p.job.Task == job.Task && p.job.Language == job.Language &&
		p.job.Filename == job.Filename && slices.Equal(p.job.APIs, job.APIs) && maps.EqualFunc(p.job.URLs, job.URLs, slices.Equal)
}

// release lets the code run. Write errors mean that it has ended, or that it
// does not want its input, and its exit status tells which.
func (p *process) release(stdin []byte) {
	_, _ = p.gate.Write([]byte{byte(p.order), '\n'})
	_ = p.gate.Close()
	go func() {
		_, _ = p.stdin.Write(stdin)
		_ = p.stdin.Close()
	}()
}

// reap waits for every child, since orphans come to the runner where it is PID 1.
func (p *process) reap(pid int) {
	defer close(p.reaped)
	for {
		var status syscall.WaitStatus
		switch child, err := syscall.Wait4(-1, &status, syscall.WALL, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case child == pid:
			p.status, pid = status, 0
			close(p.exited)
		}
	}
}

// end kills the code and all that it started, and waits until they are gone.
func (p *process) end() {
	p.ending.Do(func() {
		p.killAll()
		<-p.reaped
	})
}

func (p *process) discard() {
	if p == nil {
		return
	}
	p.end()
	_, _ = p.stdin.Close(), p.gate.Close()
	_, _ = syscall.Close(p.stdout), syscall.Close(p.stderr)
}
