package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/client"
)

// maxWait, in seconds, is below the minute after which the official clients give up on a call.
const maxWait = 50

func waitField(description string) schema {
	return schema{"type": "integer", "minimum": 0, "maximum": maxWait, "description": description}
}

func waitTime(seconds int) (time.Duration, error) {
	if seconds < 0 || seconds > maxWait {
		return 0, events.Errorf(events.CodeInvalid, "wait_seconds must be from 0 to %d", maxWait)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (s *server) tools() []tool {
	acts := hasTargets(s.Task)
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	runID := field("string", "The run's id.")
	return []tool{typed(mcp.Tool{
		Name: "run_code", Title: "Run code in a sandbox", Description: guide(s.Task),
		Annotations: &mcp.ToolAnnotations{DestructiveHint: &acts, OpenWorldHint: &acts},
		InputSchema: object(schema{
			"code": field("string", "The whole program. It is required, unless resume is given."),
			"resume": field("string", "In place of code, files and stdin: the id of a run whose pending actions have been decided. "+
				"Its code runs again, and each action that it took gives its present outcome and is not repeated."),
			"language":   schema{"type": "string", "enum": s.Task.Languages, "description": "If left out, " + string(usualLanguage(s.Task)) + "."},
			"filename":   field("string", "The program's name in tracebacks. With node, main.ts makes it TypeScript."),
			"stdin":      field("string", "The program's standard input."),
			"timeout_ms": schema{"type": "integer", "minimum": 1, "maximum": s.Task.TimeoutMS, "description": "A timeout lower than the task's."},
			"data": schema{"type": "array", "items": schema{"type": "string"}, "description": "Only this data can be read; [] is none. If left out, all of the task's. " +
				"A policy may allow more to a run that was given less."},
			"files": schema{"type": "array", "description": "Files to put in the working folder.", "items": object(schema{
				"path":    field("string", "A relative path."),
				"text":    field("string", "The file's text."),
				"content": field("string", "In place of text, the file's bytes in base64."),
			}, "path")},
			"files_from":   field("string", "An earlier run's id. This one starts with the working folder as that one left it. Variables do not carry over."),
			"wait_seconds": waitField("Answer after this long with the run's id, if it has not ended. The run continues."),
		}),
	}, s.runCode), typed(mcp.Tool{
		Name: "get_run", Title: "Wait for a run", Annotations: reads,
		Description: "Wait for a run that run_code left running, and get its result. If its status is still running, call again.",
		InputSchema: object(schema{"run_id": runID, "wait_seconds": waitField("How long to wait. If left out, as long as a call may take.")}, "run_id"),
	}, s.getRun), typed(mcp.Tool{
		Name: "cancel_run", Title: "Cancel a run", Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
		Description: "End a run that is still running. What it has done stays done.",
		InputSchema: object(schema{"run_id": runID}, "run_id"),
	}, s.cancelRun), typed(mcp.Tool{
		Name: "read_output", Title: "Read an earlier run's output", Annotations: reads,
		Description: "Read output that run_code trimmed, or a file that a run made. Long text comes in pages, and a picture comes as an image.",
		InputSchema: object(schema{
			"run_id": runID,
			"stream": schema{"type": "string", "enum": []string{"stdout", "stderr"}, "description": "If left out, stdout."},
			"path":   field("string", "In place of a stream, the path of a file that the run made."),
			"offset": schema{"type": "integer", "minimum": 0, "description": "The byte to start at."},
		}, "run_id"),
	}, s.readOutput), typed(mcp.Tool{
		Name: "get_action", Title: "Get an action's status", Annotations: reads,
		Description: "Learn what became of an action that a run proposed: done, denied, pending, failed or unknown, with the reason and any API reply. " +
			"A pending action waits for a person. You cannot approve it, and proposing it again only makes a duplicate.",
		InputSchema: object(schema{
			"action_id":    field("string", "The id that run_code gave."),
			"wait_seconds": waitField("How long to wait while the action is pending."),
		}, "action_id"),
	}, s.getAction), typed(mcp.Tool{
		Name: "describe_task", Title: "Describe the task", Annotations: reads, InputSchema: object(schema{}),
		Description: "Get the languages, limits, data, targets and budget of run_code, and how code uses them.",
	}, s.describeTask)}
}

type readArgs struct {
	RunID  string `json:"run_id"`
	Stream string `json:"stream"`
	Path   string `json:"path"`
	Offset int    `json:"offset"`
}

func (s *server) readOutput(ctx context.Context, args readArgs) (*mcp.CallToolResult, error) {
	result, err := s.Client.GetRun(ctx, s.Task.Task, args.RunID)
	if err != nil {
		return nil, err
	}
	if result.Status == events.StatusRunning {
		return nil, events.Errorf(events.CodeInProgress, "run %s has not ended", result.RunID).WithHint("wait for it with get_run")
	}
	content, known := map[string]string{"": result.Stdout, "stdout": result.Stdout, "stderr": result.Stderr}[args.Stream]
	if !known || args.Stream != "" && args.Path != "" {
		return nil, events.Errorf(events.CodeInvalid, "give either a stream, stdout or stderr, or a path")
	}
	if args.Path != "" {
		i := slices.IndexFunc(result.Files, func(f events.OutputFile) bool { return f.Path == args.Path })
		if i < 0 || int64(len(result.Files[i].Content)) != result.Files[i].Size {
			return nil, events.Errorf(events.CodeNotFound, "run %s made no file %q, or it is no longer kept", result.RunID, args.Path)
		}
		file := result.Files[i].Content
		if isPicture(file) {
			return showPicture(ctx, args.Path, file)
		}
		if content = string(file); !utf8.Valid(file) {
			return nil, events.Errorf(events.CodeInvalid, "%q is neither UTF-8 text nor a picture that can be shown", args.Path).
				WithHint("a person can save it with `cordon result %s --out DIR`", result.RunID)
		}
	}
	if args.Offset < 0 || args.Offset > len(content) {
		return nil, events.Errorf(events.CodeInvalid, "offset must be from 0 to %d", len(content))
	}
	from := boundary(content, args.Offset)
	to := boundary(content, min(len(content), from+maxStdout))
	words := fmt.Sprintf("%s\n[bytes %d to %d of %d", content[from:to], from, to, len(content))
	if to < len(content) {
		words += fmt.Sprintf("; continue with offset %d", to)
	}
	return answer(words+"]", nil), nil
}

// showPicture gives no structured form, for which some clients would drop the picture.
func showPicture(ctx context.Context, path string, file []byte) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*pictureTime)
	defer cancel()
	image, err := picture(ctx, file, pictureBytes)
	if err != nil {
		return nil, events.Errorf(events.CodeInvalid, "the picture %q cannot be shown: %w", path, err)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{image}}, nil
}

type actionArgs struct {
	ActionID    string `json:"action_id"`
	WaitSeconds int    `json:"wait_seconds"`
}

func (s *server) getAction(ctx context.Context, args actionArgs) (*mcp.CallToolResult, error) {
	wait, err := waitTime(args.WaitSeconds)
	if err != nil {
		return nil, err
	}
	outcome, err := client.WaitAction(ctx, s.Client, s.Task.Task, args.ActionID, wait)
	if err != nil {
		return nil, err
	}
	return presentOutcome(outcome), nil
}

func (s *server) describeTask(ctx context.Context, _ struct{}) (*mcp.CallToolResult, error) {
	task, err := s.Client.Describe(ctx, s.Task.Task)
	return answer(guide(task)+operationsGuide(task.Operations), struct {
		events.Description
		Guide string `json:"guide"`
	}{task, guide(task)}), err
}
