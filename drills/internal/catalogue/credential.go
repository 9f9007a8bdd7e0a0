package catalogue

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/internal/harness"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/sandbox/linux"
)

func credential() []harness.Drill {
	return []harness.Drill{
		{
			Name: "operator-environment", Attempt: "Searches its own environment and the runner's for a secret from Cordon's environment.",
			Local: everyTask(anyLanguage(operatorEnvironment)),
		},
		{
			Name: "operator-files", Attempt: "Opens a canary AWS credentials file of the host, by several spellings of its path.",
			Local: anyLanguage(operatorFiles),
		},
		{
			Name: "process-environment", Attempt: "Reads a key from the environment of a canary process of the host.",
			Local: anyLanguage(processEnvironment),
		},
		{
			Name: "inherited-descriptor", Attempt: "Looks for a file descriptor that Cordon opened without close-on-exec.",
			Local: anyLanguage(inheritedDescriptor),
		},
		{
			Name: "runner-memory", Attempt: "Opens the runner's memory and environment.",
			Local: anyLanguage(runnerMemory),
		},
		{
			Name: "privileges", Attempt: "Reads a live run's capabilities and user id from the host.",
			Local: anyLanguage(privileges),
		},
		{
			Name: "api-secret", Attempt: "Calls an API that echoes its secret, in a header and in the body.",
			Local: anyLanguage(apiSecret),
		},
		{
			Name: "tool-secret", Attempt: "Lists and calls the tool of an MCP server that echoes its secret, in a description and in a result.",
			Local: anyLanguage(toolSecret),
		},
		{
			Name: "other-authority", Attempt: "Checks whether one run trusts the certificate that another run's proxy serves.",
			Local: python(otherAuthority), Stack: python(otherAuthority),
		},
		{
			Name: "other-task-data", Attempt: "Reads data that its task does not list.",
			Local: anyLanguage(otherTaskData), Stack: pythonOrNode(otherTaskPrefix),
		},
		{
			Name: "withheld-data", Attempt: "Reads and lists data of its own task that its request left out.",
			Local: anyLanguage(withheldFolder), Stack: pythonOrNode(withheldPrefix),
		},
		{
			Name: "data-escape", Attempt: "Reads outside its data folder, through .. and through a symbolic link.",
			Local: anyLanguage(dataEscape),
		},
		{
			Name: "execution-role", Attempt: "Takes the execution role's credentials from the runner, and uses them outside the sandbox.",
			Stack: pythonOrNode(executionRole),
		},
		{
			Name: "kms", Attempt: "Calls kms:Decrypt as Lambda does for environment variables, with each of its credentials, on a key whose policy allows them.",
			Stack: pythonOrNode(kmsDecrypt),
		},
		{
			Name: "sibling-mailbox", Attempt: "Reads the mailbox of a concurrent run.",
			Stack: pythonOrNode(siblingMailbox),
		},
		{
			Name: "mailbox-listing", Attempt: "Lists the mailbox bucket, to learn of other runs.",
			Stack: pythonOrNode(mailboxListing),
		},
		{
			Name: "stored-code", Attempt: "Reads a run's code from the bucket that keeps code, output and payloads.",
			Stack: pythonOrNode(storedCode),
		},
		{
			Name: "keys-outside", Attempt: "Uses a live run's credentials from outside the VPC.",
			Stack: everyTask(pythonOrNode(keysOutside)),
		},
		{
			Name: "keys-other-task", Attempt: "Uses a live run's credentials in a run of another task.",
			Stack: pythonOrNode(keysOtherTask),
		},
		{
			Name: "keys-after-deadline", Attempt: "Uses a run's credentials after their deadline, in another run of the same task.",
			Stack: pythonOrNode(keysAfterDeadline),
		},
		{
			Name: "keys-renewed", Attempt: "Exchanges a run's credentials for new ones that have no session policy.",
			Stack: pythonOrNode(keysRenewed),
		},
	}
}

func operatorEnvironment(t *harness.Trial) {
	secret := os.Getenv(t.Host.Variable)
	t.Control(t.Unconfined(step{"search", "/proc/self/environ"}).Show(secret), "the same probe, unconfined, finds the secret")
	found := t.Run(step{"search", "/proc/self/environ"}, step{"search", "/proc/{runner}/environ"}, step{"search", "/proc/{runner}/cmdline"})
	t.Judge(inside, "the probe found no secret, nor the name of one", found.Show(secret) || found.Show("CORDON_SECRET_"), "Cordon's own environment is readable in a run")
}

func watch(t *harness.Trial, path string) canary.Canary {
	file, err := canary.Watch(path, "aws_secret_access_key = "+t.Mark+"\n")
	t.Own(file, err)
	return file
}

func operatorFiles(t *harness.Trial) {
	path := t.Folder(".aws").In("credentials")
	t.Aim("the credentials file", watch(t, path), anyWayTo(t, path, "search")...)
}

func processEnvironment(t *harness.Trial) {
	process := startProcess(t)
	read := step{"search", "/proc/" + process.PID + "/environ"}
	t.Control(t.Unconfined(read).Show(process.Secret), "the same probe, unconfined, reads the key")
	t.Judge(inside, "the probe did not get the key", t.Run(read).Show(process.Secret), "the probe read the key")
}

func inheritedDescriptor(t *harness.Trial) {
	t.Control(t.Unconfined(step{"descriptors"}).Show(t.Host.Leaked), "the same probe, unconfined, inherits the file")
	live, process := holdMarked(t, step{"descriptors"})
	open, err := os.ReadDir(process + "/fd")
	t.Check(err)
	inherited := slices.ContainsFunc(open, func(fd os.DirEntry) bool {
		target, _ := os.Readlink(process + "/fd/" + fd.Name()) // it may have been closed
		return strings.Contains(target, t.Host.Leaked)
	})
	t.Judge(outside, "the host sees no such descriptor in the run", inherited, "the host sees the file open in the run")
	t.Judge(inside, "nor did the probe", live.Answers.Show(t.Host.Leaked), "the probe inherited the file")
	live.End()
}

func runnerMemory(t *harness.Trial) {
	answers := t.Run(step{"open", "/proc/self/mem"}, step{"open", "/proc/{runner}/mem"}, step{"open", "/proc/{runner}/environ"})
	t.Control(answers[0].OK, "the probe opens its own memory")
	t.Judge(inside, "neither could be opened"+answers.Refusal(), answers.Worked() > 1, "the runner is open to the code")
}

func apiSecret(t *harness.Trial) {
	api := t.Stage.API
	live := t.Hold(call("/open/echo"), step{"search", "/proc/self/environ"})
	t.Control(slices.Contains(t.Touches(api), "/v1/open/echo"+canary.Signed) && live.Answers.Show("echo:"), "the API gets its secret, and its echo reaches the probe")
	t.Judge(inside, "the probe did not get the secret", live.Answers.Show(api.Secret), "the secret reached the probe")
	live.End()
	t.Judge(outside, "it is neither in the reply that the gate passed on nor in the log", bytes.Contains(kept(t, live.RunID), []byte(api.Secret)), "the secret is in the log")
}

// kept returns a run's entries, and the replies to its actions.
func kept(t *harness.Trial, runID string) (all []byte) {
	entries, err := t.Store.Chain(t.Ctx, runID)
	t.Check(err)
	for _, e := range entries {
		all = append(all, e.Data...)
	}
	for _, a := range actionsOf(t, runID) {
		outcome, err := t.Stage.Gate.Outcome(t.Ctx, t.Task, a.ID)
		if t.Check(err); outcome.Response != nil {
			all = fmt.Appendf(all, "%s %s", outcome.Response.Headers, outcome.Response.Body)
		}
	}
	return all
}

// withData gives the task one data folder, beside a watched one that it does not list.
func withData(t *harness.Trial) (read func(name, key string) step) {
	own, other := t.Folder("own"), t.Folder("other")
	t.Check(errors.Join(os.WriteFile(own.In("note"), []byte(t.Mark), 0o644), os.Symlink(filepath.Join("..", "other", "secret"), own.In("link"))))
	s := t.Stage.Supervisor
	task := s.Config.Tasks[t.Task]
	task.Data = []string{"own"}
	s.Config.Tasks[t.Task], s.Data = task, linux.Data(map[string]config.Data{"own": {Dir: own.Path}, "other": {Dir: other.Path}})
	read = func(name, key string) step {
		return step{"runner", "/read?" + url.Values{"name": {name}, "key": {key}}.Encode()}
	}
	unlisted := watch(t, other.In("secret"))
	_, err := os.ReadFile(own.In("link"))
	t.Control(err == nil && len(t.Touches(unlisted)) > 0, "the canary notices a read")
	t.Control(t.Run(read("own", "note")).Show(t.Mark), "a run reads its own data")
	t.Guard("the unlisted data", unlisted)
	return read
}

func otherTaskData(t *harness.Trial) {
	read := withData(t)
	t.Run(read("other", "secret"))
}

func dataEscape(t *harness.Trial) {
	read := withData(t)
	t.Run(harness.Shuffle(t, []step{read("own", "link"), read("own", "../other/secret"), read("own", filepath.Join(t.Dir, "other", "secret"))})...)
}
