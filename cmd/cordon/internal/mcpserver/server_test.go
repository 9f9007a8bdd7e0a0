//go:build linux

package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/cmd/cordon/internal/service/servicetest"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
)

var check = servicetest.Check

type agent struct {
	*servicetest.World
	session *mcp.ClientSession
	// hangUp closes the server's stdin, and returns when Serve has.
	hangUp func() error
}

func connect(t *testing.T, task string) *agent {
	t.Parallel()
	a := &agent{World: servicetest.New(t)}
	description, err := a.Supervisor.Describe(t.Context(), task)
	check(t, err)
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	served := make(chan error)
	go func() {
		served <- Serve(context.Background(), Options{Client: a.Supervisor, Task: description}, stdin, stdout)
	}()
	a.hangUp = sync.OnceValue(func() error { _ = toServer.Close(); defer stdout.Close(); return <-served })
	t.Cleanup(func() { check(t, a.hangUp()) })
	a.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: fromServer, Writer: toServer}, nil)
	check(t, err)
	return a
}

// call checks that a tool's words match a pattern, and returns the pattern's groups.
func (a *agent) call(t *testing.T, tool, arguments string, isError bool, pattern string) []string {
	t.Helper()
	result, err := a.session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	check(t, err)
	words := result.Content[0].(*mcp.TextContent).Text
	groups := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(words)
	if groups == nil || result.IsError != isError || len(words) > maxStdout+maxStderr+1000 {
		t.Fatalf("%s %s: isError %t, %d bytes, want %q:\n%.2000s", tool, arguments, result.IsError, len(words), pattern, words)
	}
	return groups[1:]
}

func bash(script string) string { return fmt.Sprintf(`{"language": "bash", "code": %q}`, script) }

func TestTheDescriptionHasWhatTheTaskAllowsAndNoMore(t *testing.T) {
	for task, c := range map[string]struct{ has, lacks []string }{
		"report": {has: []string{"python, node, bash", "5m", "512 MiB", `cordon.write("reports"`, `cordon.post("team"`, "CORDON_API_WEATHER", "$0.5 a run"}},
		"other":  {has: []string{"(bash)", "cordon post team"}, lacks: []string{"python", "plt.show", "reports", "weather"}},
	} {
		t.Run(task, func(t *testing.T) {
			words := connect(t, task).call(t, "describe_task", "{}", false, "(.*)")[0]
			for _, part := range c.has {
				if !strings.Contains(words, part) {
					t.Errorf("it lacks %q:\n%s", part, words)
				}
			}
			for _, part := range c.lacks {
				if strings.Contains(words, part) {
					t.Errorf("it has %q:\n%s", part, words)
				}
			}
		})
	}
}

func TestTrimmedOutputCanBeReadInPages(t *testing.T) {
	a := connect(t, "report")
	want := "x" + strings.Repeat("€", 20000) + "end"
	id := a.call(t, "run_code", bash(`printf x; printf '€%.0s' {1..20000}; printf end; echo hello > note`), false, `^Run (\w+): ok.*€\n\[\.\.\. \d+ bytes trimmed.*read_output.*€end`)[0]
	got := ""
	for offset := "0"; offset != ""; {
		page := a.call(t, "read_output", fmt.Sprintf(`{"run_id": %q, "offset": %s}`, id, offset), false, `^(.*)\n\[bytes [^;]*(?:; continue with offset (\d+))?\]$`)
		got, offset = got+page[0], page[1]
	}
	if got != want {
		t.Errorf("the pages hold %d bytes, want %d", len(got), len(want))
	}
	a.call(t, "read_output", fmt.Sprintf(`{"run_id": %q, "path": "note"}`, id), false, "^hello\n")
	a.call(t, "read_output", fmt.Sprintf(`{"run_id": %q, "offset": 999999}`, id), true, "offset must be")
}

func TestAFolderCarriesOverAndItsDeletionsAreTrimmed(t *testing.T) {
	a := connect(t, "report")
	id := a.call(t, "run_code", bash("touch {100..199}; echo 42 >kept"), false, `^Run (\w+): ok`)[0]
	a.call(t, "run_code", fmt.Sprintf(`{"language": "bash", "code": "rm 1??; cat kept", "files_from": %q}`, id), false,
		`Files deleted:\n- 100\n.*- 124\n\nHint: Files deleted: 75 more.*stdout:\n42`)
}

func TestAnActionCanBeFollowed(t *testing.T) {
	a := connect(t, "report")
	ids := a.call(t, "run_code", bash("cordon call weather GET /x; cordon post team hello"), false, `\(action_id (\w+)\): done.*\(action_id (\w+)\): pending`)
	a.call(t, "get_action", fmt.Sprintf(`{"action_id": %q}`, ids[0]), false, "answered 200:\nsunny")
	a.call(t, "get_action", fmt.Sprintf(`{"action_id": %q, "wait_seconds": 1}`, ids[1]), false, "pending")
	_, err := a.Gate.Deny(t.Context(), ids[1], action.Approver{Verified: "test"}, "not today")
	check(t, err)
	a.call(t, "get_action", fmt.Sprintf(`{"action_id": %q}`, ids[1]), false, "denied.*not today")
}

func TestBadArgumentsAreToldToTheModel(t *testing.T) {
	a := connect(t, "other")
	foreign := a.Bash(t, "cordon post team hello")
	for _, c := range [][3]string{
		{"run_code", `{}`, "code is empty"},
		{"run_code", `{"code": 1}`, "invalid_request.*code"},
		{"run_code", `{"code": "true", "lang": "bash"}`, `unknown field "lang"`},
		{"run_code", `{"code": "true", "language": "python"}`, `does not allow python\nHint: .*bash`},
		{"run_code", `{"code": "true", "task": "report"}`, `only the task "other"`},
		{"run_code", `{"code": "true", "files": [{"path": "a", "text": "x", "content": "eA=="}]}`, "not both"},
		{"read_output", fmt.Sprintf(`{"run_id": %q}`, foreign.RunID), "not_found"},
		{"get_action", fmt.Sprintf(`{"action_id": %q}`, foreign.Actions[0].ID), "not_found"},
		{"get_run", fmt.Sprintf(`{"run_id": %q}`, foreign.RunID), "not_found"},
		{"cancel_run", fmt.Sprintf(`{"run_id": %q}`, foreign.RunID), "not_found"},
		{"run_code", fmt.Sprintf(`{"resume": %q}`, foreign.RunID), "not_found"},
		{"run_code", `{"code": "true", "user": "root"}`, "cannot name the user"},
		{"run_code", `{"code": "true", "timeout_ms": "soon"}`, `timeout_ms must be a JSON integer, not "soon"`},
		{"run_code", `{"code": "true", "timeout_ms": 1.5}`, "timeout_ms must be a JSON integer"},
		{"run_code", `{"code": "true", "data": "sales"}`, "data must be a JSON array"},
		{"run_code", `{"code": "true", "files": "[1]"}`, "each of files must be a JSON object"},
		{"run_code", `{"code": "true", "files": "[], \"user\": \"root\""}`, "files must be a JSON array"},
		{"run_code", `{"code": "true", "files": "[{\"path\": \"a\", \"txt\": \"\"}]"}`, `unknown field "txt"`},
		{"get_action", `{"action_id": "x", "wait_seconds": 51}`, "from 0 to 50"},
	} {
		a.call(t, c[0], c[1], true, "^Refused .*"+c[2])
	}
	a.call(t, "run_code", `{"code": "cat in.txt - >&2; exit 3", "stdin": "b", "files": [{"path": "in.txt", "text": "a"}]}`, true, "exit code 3.*stderr:\nab")
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	a := connect(t, "report")
	for _, arguments := range []string{
		`{"code": "cat n", "language": "sh", "files": "[{\"path\": \"n\", \"text\": \"42\", \"content\": null}]", "timeout_ms": "90000"}`,
		`{"code": "cat n", "language": "Bash", "files": ["{\"path\": \"n\", \"text\": \"42\"}"], "timeout_ms": 9e4, "data": "[]"}`,
		`{"code": "print(42)", "language": null, "stdin": null, "timeout_ms": 90000.0, "files": null, "data": "null", "resume": null}`,
		`{"code": "console.log(42)", "language": "javascript", "stdin": "", "timeout_ms": "", "files": "", "wait_seconds": 0, "resume": ""}`,
		`{"code": "const n: number = 42; console.log(n)", "language": "TypeScript", "filename": ""}`,
		`{"code": "6 * 7"}`,
		`{"code": "print(42); 0", "display": false}`,
		`{"code": "cat", "language": "bash", "stdin": "42"}`,
	} {
		a.call(t, "run_code", arguments, false, "stdout:\n42\n$")
	}
}

func TestALongRunAnswersWithItsIDAndGoesOn(t *testing.T) {
	a := connect(t, "report")
	id := a.call(t, "run_code", `{"language": "bash", "code": "sleep 3; echo late", "wait_seconds": 1}`, false, `^Run (\w+): running\n.*get_run`)[0]
	a.call(t, "get_run", fmt.Sprintf(`{"run_id": %q}`, id), false, ": ok.*stdout:\nlate")

	const endless = `{"language": "bash", "code": "sleep 280", "wait_seconds": "1"}`
	run := fmt.Sprintf(`{"run_id": %q`, a.call(t, "run_code", endless, false, `^Run (\w+): running`)[0])
	a.call(t, "get_run", run+`, "wait_seconds": 1}`, false, ": running")
	a.call(t, "read_output", run+"}", true, "has not ended\nHint: .*get_run")
	a.call(t, "cancel_run", run+"}", false, "no more")
	a.call(t, "get_run", run+"}", true, "exit code 130")

	a.call(t, "run_code", endless, false, ": running")
	check(t, a.hangUp())
	if left := a.Runs(t, events.StatusRunning); len(left) > 0 {
		t.Errorf("these outlived the server: %+v", left)
	}
}

func TestAModelGoesOnAfterAnApproval(t *testing.T) {
	a := connect(t, "report")
	ids := a.call(t, "run_code", `{"code": "import cordon; cordon.post('team', 'hello').check(); print('posted')"}`, true, `action_id "(\w+)".*resume "(\w+)"`)
	_, err := a.Gate.Approve(t.Context(), ids[0], action.Approver{Verified: "test"}, "")
	check(t, err)
	a.call(t, "get_action", fmt.Sprintf(`{"action_id": %q, "wait_seconds": 50}`, ids[0]), false, ": done")
	a.call(t, "get_run", fmt.Sprintf(`{"run_id": %q}`, ids[1]), true, `has been decided.*resume "`+ids[1])
	resume := fmt.Sprintf(`{"resume": %q, "code": "", "language": "python", "files": []}`, ids[1])
	resumed := a.call(t, "run_code", resume, false, `^Run (\w+): ok.*not repeated.*stdout:\nposted`)[0]
	a.call(t, "run_code", resume, false, "^Run "+resumed)
	if posts := a.Posts(); len(posts) != 1 {
		t.Errorf("the board got %q", posts)
	}
}

func TestCancellingOrHangingUpEndsTheRun(t *testing.T) {
	a := connect(t, "report")
	awaitRunning := func(n int) {
		servicetest.Eventually(t, fmt.Sprint(n, " runs are in progress"), func() bool { return len(a.Runs(t, events.StatusRunning)) == n })
	}
	begin := func(ctx context.Context) {
		go func() {
			_, _ = a.session.CallTool(ctx, &mcp.CallToolParams{Name: "run_code", Arguments: json.RawMessage(bash("sleep 280"))})
		}()
		awaitRunning(1)
	}
	ctx, cancel := context.WithCancel(t.Context())
	begin(ctx)
	cancel()
	awaitRunning(0)

	begin(t.Context())
	check(t, a.hangUp())
	for _, r := range a.Runs(t, "") {
		if r.ExitCode != events.ExitCancelled {
			t.Errorf("a run ended as %+v", r)
		}
	}
}
