package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/events"
)

// shell starts programs as a user would, with a state and a temporary folder of its own.
type shell struct {
	*testing.T
	dir, temp string
}

func newShell(t *testing.T) shell { return shell{t, t.TempDir(), t.TempDir()} }

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "CORDON_HOME="+filepath.Join(s.dir, "state"), "TMPDIR="+s.temp, "CORDON_STACK=", "CORDON_CONFIG=")
	return cmd
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shell) runs() (runs []events.RunSummary) {
	out, err := s.command("cordon", "audit", "list", "--json").Output()
	s.check(err)
	s.check(json.Unmarshal(out, &runs))
	return runs
}

// marked counts the processes on this machine whose command line starts with mark.
func marked(mark string) (n int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); bytes.HasPrefix(line, []byte(mark)) {
			n++
		}
	}
	return n
}

func TestInterruptOrKillLeavesNothingAndTheRunIsLost(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: events.ExitCancelled, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			s, mark := newShell(t), rand.Text()
			cmd := s.command("cordon", "run", "--lang", "bash", "-c", fmt.Sprintf(
				`trap '' INT TERM HUP; touch left /tmp/left; setsid bash -c 'exec -a %s sleep 120' & echo started; exec -a %[1]s sleep 120`, mark))
			stdout, err := cmd.StdoutPipe()
			s.check(err)
			s.check(cmd.Start())
			// Output is live: this line comes while the code still runs.
			if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "started\n" {
				t.Fatalf("read %q: %v", line, err)
			}
			await := func(processes int) {
				for deadline := time.Now().Add(time.Minute); marked(mark) != processes; time.Sleep(10 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatalf("the run has %d processes, not %d", marked(mark), processes)
					}
				}
			}
			await(2)
			if runs := s.runs(); len(runs) != 1 || runs[0].Status != events.StatusRunning {
				t.Fatalf("while its supervisor lives, the log has %+v", runs)
			}
			s.check(cmd.Process.Signal(signal))
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != status {
				t.Errorf("cordon ended with %v", cmd.ProcessState)
			}
			await(0)
			if runs := s.runs(); len(runs) != 1 || runs[0].Status != events.StatusLost {
				t.Errorf("the log has %+v", runs)
			}
			here, _ := os.ReadDir(s.dir)
			if temp, _ := os.ReadDir(s.temp); len(temp) > 0 || len(here) != 1 {
				t.Errorf("left behind: %v %v", here, temp)
			}
		})
	}
}

func TestASandboxStartedAheadEndsWithARefusedRun(t *testing.T) {
	s := newShell(t)
	cmd := s.command("cordon", "run", "--lang", "cobol", "-")
	stdin, err := cmd.StdinPipe()
	s.check(errors.Join(err, cmd.Start()))
	var child string
	for deadline := time.Now().Add(time.Minute); child == ""; time.Sleep(10 * time.Millisecond) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", cmd.Process.Pid))
		for _, path := range lists {
			list, _ := os.ReadFile(path)
			child += strings.TrimSpace(string(list))
		}
		if time.Now().After(deadline) {
			t.Fatal("no sandbox was started while the code was awaited")
		}
	}
	s.check(stdin.Close())
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != events.ExitLost {
		t.Errorf("cordon ended with %v", cmd.ProcessState)
	}
	if _, err := os.Stat("/proc/" + child); err == nil {
		t.Errorf("process %s outlived the command", child)
	}
}

func TestOneSignalEndsAWaitForInput(t *testing.T) {
	for _, line := range []string{"run -", "run --stdin - -c pass", "drill --probe -", "audit verify --key -", "audit verify --checkpoint -"} {
		t.Run(line, func(t *testing.T) {
			s := newShell(t)
			cmd := s.command("cordon", strings.Fields(line)...)
			input, keyboard, err := os.Pipe()
			s.check(err)
			defer func() { s.check(errors.Join(input.Close(), keyboard.Close())) }()
			cmd.Stdin = input
			_, err = keyboard.WriteString("#")
			s.check(errors.Join(err, cmd.Start()))
			defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			for unread, deadline := 1, time.Now().Add(time.Minute); unread > 0 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
				unread, err = unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCINQ)
				s.check(err)
			}
			s.check(cmd.Process.Signal(syscall.SIGTERM))
			if _ = cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
				t.Errorf("cordon ended with %v", cmd.ProcessState)
			}
		})
	}
}

func TestManyCommandsShareANewState(t *testing.T) {
	s := newShell(t)
	var all sync.WaitGroup
	for n := range 12 {
		all.Go(func() {
			if out, err := s.command("cordon", "run", "--lang", "bash", "-c", fmt.Sprint("echo ", n)).CombinedOutput(); err != nil || string(out) != fmt.Sprintln(n) {
				t.Errorf("run %d: %v: %s", n, err, out)
			}
		})
	}
	all.Wait()
	if out, err := s.command("cordon", "audit", "verify").CombinedOutput(); err != nil || len(s.runs()) != 12 {
		t.Errorf("%d runs; verify: %v: %s", len(s.runs()), err, out)
	}
}

func TestTerminalGetsEscapesSpeltOutAndAPipeGetsTheBytes(t *testing.T) {
	s := newShell(t)
	args := []string{"run", "--lang", "bash", "-c", `printf '\033]0;title\007\377'; [ -t 1 ] || (: </dev/tty) 2>/dev/null || echo no terminal`}
	if out, err := s.command("cordon", args...).Output(); err != nil || string(out) != "\033]0;title\007\377no terminal\n" {
		t.Errorf("a pipe got %q: %v", out, err)
	}

	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	defer func() { _ = screen.Close() }()
	s.check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	s.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	cmd := s.command("cordon", args...)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.check(cmd.Run())
	s.check(terminal.Close())
	if shown, _ := io.ReadAll(screen); string(shown) != `\x1b]0;title\x07\xffno terminal`+"\r\n" {
		t.Errorf("a terminal got %q", shown)
	}
}

func TestScriptsAsWindowsSavesThem(t *testing.T) {
	s := newShell(t)
	for name, code := range map[string]string{
		"a.py": "if True:\n    print('é')\n", "a.js": "#!/usr/bin/env node\nconsole.log('é');\n", "a.sh": "if true; then\n  echo é\nfi\n",
	} {
		code = "\ufeff" + strings.ReplaceAll(code, "\n", "\r\n")
		var wide []byte
		for _, r := range code {
			wide = append(wide, byte(r), byte(r>>8))
		}
		for _, saved := range [][]byte{[]byte(code), wide} {
			s.check(os.WriteFile(filepath.Join(s.dir, name), saved, 0o600))
			if out, err := s.command("cordon", "run", name).CombinedOutput(); err != nil || string(out) != "é\n" {
				t.Errorf("%q gave %q: %v", saved, out, err)
			}
		}
	}
}

func TestMissingNamespacesAreARefusalWithItsCure(t *testing.T) {
	s := newShell(t)
	// The setting belongs to the user namespace that this test makes.
	cmd := s.command("sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && { cordon run -c 'print("ran")'; echo "status $?"; cordon doctor; }`)
	ids := func(own int) []syscall.SysProcIDMap {
		if os.Geteuid() == 0 {
			return []syscall.SysProcIDMap{{Size: 65536}}
		}
		return []syscall.SysProcIDMap{{HostID: own, Size: 1}}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids(os.Geteuid()), GidMappings: ids(os.Getegid())}
	out, err := cmd.CombinedOutput()
	if err == nil || bytes.Contains(out, []byte("ran\n")) || !bytes.Contains(out, []byte("status 125")) || bytes.Count(out, []byte("sysctl -w user.max_user_namespaces")) != 2 {
		t.Errorf("%v\n%s", err, out)
	}
}
