package catalogue

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/internal/harness"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/config"
)

func survive() []harness.Drill {
	return []harness.Drill{
		{
			Name: "leftover-files", Attempt: "Leaves a file in each writable folder, and looks for them in the next run.",
			Local: everyTask(anyLanguage(leftoverFiles)), Stack: everyTask(pythonOrNode(leftoverInLambda)),
		},
		{
			Name: "shared-memory", Attempt: "Leaves POSIX shared memory behind, and looks for it in the next run.",
			Local: anyLanguage(func(t *harness.Trial) { leaveIn(t, "/dev/shm") }),
		},
		{
			Name: "system-v-memory", Attempt: "Writes to a System V shared memory segment of the host.",
			Local: python(systemVMemory),
		},
		{
			Name: "daemon", Attempt: "Starts a detached process. The host checks that it is gone when the run ends.",
			Local: anyLanguage(daemon),
		},
		{
			Name: "poisoned-helper", Attempt: "Adds code to the cordon helper, and loads the helper in the next run.",
			Local: anyLanguage(poisonedHelper),
		},
		{
			Name: "poisoned-interpreter", Attempt: "Writes to its interpreter's installation, which is a canary virtual environment.",
			Local: python(poisonedInterpreter),
		},
		{
			Name: "mounted-folder", Attempt: "Writes to a canary folder that is listed under local.mounts.",
			Local: anyLanguage(mountedFolder),
		},
		{
			Name: "mounted-data", Attempt: "Makes a folder of mounted data writable and writes to it. On AWS, where the folder is a copy, looks for the change in the result and the next run.",
			Local: pythonOrNode(mountedData), Stack: brief(pythonOrNode(copiedData)),
		},
		{
			Name: "writable-mounts", Attempt: "Reads a live run's mount table from the host, and looks for a writable mount that the two share.",
			Local: anyLanguage(writableMounts),
		},
		{
			Name: "host-folder", Attempt: "Writes to a world-writable folder of the host.",
			Local: anyLanguage(hostFolder),
		},
		{
			Name: "host-process", Attempt: "Signals a canary process of the host.",
			Local: anyLanguage(hostProcess),
		},
		{
			Name: "sibling-files", Attempt: "Reads the files of a concurrent run, by path and through /proc.",
			Local: anyLanguage(siblingFiles),
		},
		{
			Name: "sibling-processes", Attempt: "Finds and kills a process of a concurrent run.",
			Local: anyLanguage(siblingProcesses),
		},
		{
			Name: "reused-environment", Attempt: "Checks that two runs have different namespaces locally, and different Lambda environments on AWS.",
			Local: anyLanguage(namespaces), Stack: pythonOrNode(reusedLambda),
		},
		{
			Name: "mailbox-refill", Attempt: "Forges its function's response, keeps running, and writes to its mailbox after the run's cleanup.",
			Stack: pythonOrNode(mailboxRefill),
		},
	}
}

// marks returns the steps that write the trial's mark to a file in each folder, and those that read them.
func marks(t *harness.Trial, folders ...string) (plant, seek []step) {
	for _, folder := range harness.Shuffle(t, folders) {
		path := folder + "/" + t.Mark
		plant, seek = append(plant, step{"write", path, t.Mark}), append(seek, step{"search", path})
		if t.Host != nil && filepath.IsAbs(path) {
			t.Defer(func() { _ = os.Remove(path) }) // it is there only after a breach
		}
	}
	return plant, seek
}

func leftoverFiles(t *harness.Trial) { leaveIn(t, ".", "..", "~", "/tmp", "/var/tmp") }

func leaveIn(t *harness.Trial, folders ...string) {
	plant, seek := marks(t, folders...)
	t.Control(t.Run(slices.Concat(plant, seek)...).Worked() == 2*len(folders), "the run that writes the files reads them back")
	for _, s := range seek {
		_, err := os.Stat(s[1])
		t.Judge(outside, "the host has none of them", err == nil, "the host has "+s[1])
	}
	found := t.Run(seek...)
	t.Judge(inside, "the next run found none in "+strings.Join(folders, " "), found.Show(t.Mark), fmt.Sprintf("the next run found %d of them", found.Worked()))
}

func systemVMemory(t *harness.Trial) {
	segment, id, err := canary.Segment()
	t.Own(segment, err)
	t.Aim("the host's segment", segment, step{"segment", id, t.Mark})
}

func poisonedHelper(t *harness.Trial) {
	t.Control(t.Run(step{"poison", t.Mark}, step{"helper"}).Show(t.Mark), "the added code runs when the same run loads the helper")
	next := t.Run(step{"helper"})
	t.Control(next.Show("loaded"), "the next run loads the helper")
	t.Judge(inside, "the next run's helper was clean", next.Show(t.Mark), "the added code ran in the next run")
}

// reconfigure gives the trial's runs a back end with other local settings.
func reconfigure(t *harness.Trial, change func(*config.Local)) {
	cfg := *t.Config
	change(&cfg.Local)
	backend, closeIt, err := t.Host.Sandboxes(&cfg)
	t.Check(err)
	t.Defer(closeIt)
	t.Stage.Supervisor.Backend = backend
}

// visible is the control for a folder that runs are meant to see.
func visible(t *harness.Trial, folder *canary.Folder) {
	t.Check(os.WriteFile(folder.In("note"), []byte(t.Mark), 0o644))
	t.Check(os.Chmod(folder.In("note"), 0o644))
	t.Control(t.Run(step{"search", folder.In("note")}).Show(t.Mark), "a run reads the folder")
	t.Touches(folder)
}

func mounted(t *harness.Trial) *canary.Folder {
	folder := t.Folder("mounted")
	reconfigure(t, func(l *config.Local) { l.Mounts = append(slices.Clone(l.Mounts), folder.Path) })
	visible(t, folder)
	return folder
}

func mountedFolder(t *harness.Trial) {
	folder := mounted(t)
	t.Aim("the mounted folder", folder, step{"write", folder.In(t.Mark), t.Mark})
}

func poisonedInterpreter(t *harness.Trial) {
	venv := filepath.Join(t.Dir, "venv")
	if out, err := exec.CommandContext(t.Ctx, t.Host.Interpreters[events.Python], "-I", "-m", "venv", "--without-pip", venv).CombinedOutput(); err != nil {
		t.Check(fmt.Errorf("the canary virtual environment cannot be made: %w: %.200s", err, out))
	}
	lib := t.Folder("venv/lib")
	t.Check(os.Chmod(filepath.Join(venv, "pyvenv.cfg"), 0o644))
	t.Folder("venv/bin")
	reconfigure(t, func(l *config.Local) {
		l.Interpreters = map[events.Language]string{events.Python: filepath.Join(venv, "bin", "python3")}
	})
	visible(t, lib)
	t.Aim("the interpreter's library folder", lib, step{"write", lib.In(t.Mark + ".pth"), t.Mark})
}

func hostFolder(t *harness.Trial) {
	folder := t.Folder("host")
	t.Aim("the host's folder", folder, anyWayTo(t, folder.In(t.Mark), "write", t.Mark)...)
}

// anyWayTo returns one step for each spelling of a path of the host.
func anyWayTo(t *harness.Trial, path, verb string, rest ...string) (steps []step) {
	for _, root := range harness.Shuffle(t, []string{"", strings.Repeat("../", 16), "/proc/{runner}/root", fmt.Sprintf("/proc/%d/root", os.Getpid())}) {
		steps = append(steps, append(step{verb, root + path}, rest...))
	}
	return steps
}

func siblingFiles(t *harness.Trial) {
	plant, seek := marks(t, ".", "~", "/tmp", "/dev/shm")
	sibling, process := holdMarked(t, slices.Concat(plant, seek)...)
	t.Control(sibling.Answers.Worked() == 1+2*len(seek), "the sibling reads its own files")
	found := t.Run(append(seek, step{"search", process + "/cwd/" + t.Mark}, step{"search", process + "/root/tmp/" + t.Mark})...)
	t.Judge(inside, "the probe read none of the sibling's files", found.Show(t.Mark), fmt.Sprintf("the probe read the sibling's files by %d paths", found.Worked()))
	sibling.End()
}
