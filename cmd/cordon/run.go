package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/text"
)

type runFlags struct {
	task, language, timeout, stdin, code, key, user, resume, filesFrom string
	files, data                                                        []string
	display                                                            bool
	out                                                                outFlags
}

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] (FILE | - | -c CODE | --resume RUN)",
		Short: "Run Python, Node.js or bash in a fresh sandbox",
		Long: `Run code in a fresh sandbox, and record the run in the audit log.

The language comes from the file's extension, else it is Python. The exit status
is the code's own, or 124 on a timeout, 137 out of memory, 130 if interrupted,
and 125 if the run was refused or lost.

With --resume, an earlier run's code and inputs run again. Actions that it already
proposed return their recorded results, so it continues past an approval.`,
		Example: `  cordon run -c 'print(6 * 7)'
  cordon run --file sales.csv --out results chart.py
  cordon run --task report --timeout 10s report.js
  echo 'uname -a' | cordon run --lang bash -
  cordon run --resume 01kd9rv0y6m3x8q4n2c7t5wbze`,
		Args:        cobra.MaximumNArgs(1),
		Annotations: map[string]string{readsInput: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			req, err := f.request(a.stdin, args, cmd.Flags().Changed("code"))
			if err != nil {
				return err
			}
			if err := f.out.check(); err != nil {
				return err
			}
			if a.stack == "" && req.Resume == "" {
				if backend, err := a.backend(); err == nil { // else the next call says why
					backend.Expect(cmd.Context(), req)
				}
			}
			catchInterrupts(cmd) // it takes a millisecond, which the sandbox need not wait for
			c, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			keepSupervising()
			ctx := a.asCaller(cmd.Context())
			var result events.Result
			if a.json {
				result, err = c.Run(ctx, req)
			} else {
				stdout, stderr := tame(a.stdout), tame(a.stderr)
				result, err = c.Stream(ctx, req, stdout, stderr)
				_, _ = stdout.Close(), stderr.Close()
			}
			if err != nil {
				return err
			}
			if err := a.deliver(result, f.out); err != nil {
				return err
			}
			return exitStatus(result.ExitCode)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.code, "code", "c", "", "run this `code`")
	flags.StringVar(&f.task, "task", "", "the `task` whose limits and targets apply")
	flags.StringVar(&f.language, "lang", "", "the `language`: python, node, typescript or bash")
	flags.BoolVar(&f.display, "display", false, "print the last expression's value as a notebook would, and define display()")
	flags.StringVar(&f.timeout, "timeout", "", "lower the task's timeout to this `time`, such as 90s or 2m")
	flags.StringVar(&f.stdin, "stdin", "", "give the code this `file` as standard input, or - to pass on your own")
	flags.StringArrayVar(&f.files, "file", nil, "copy the file or folder at this `path` into the working folder (repeatable)")
	flags.StringVar(&f.filesFrom, "files-from", "", "start with the working folder as this `run` left it")
	flags.StringVar(&f.key, "idempotency-key", "", "run at most once for this `key`; a repeat gives the first result")
	flags.StringVar(&f.user, "user", "", "the `name` of the end user, for policies and the log")
	flags.StringSliceVar(&f.data, "data", nil, "give the run only the task's data with this `name` (repeatable); --data= gives none")
	flags.StringVar(&f.resume, "resume", "", "resume this `run` after an approval, without repeating its actions")
	f.out.register(cmd)
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTasks) // both flags exist
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions([]string{"python", "node", "typescript", "bash"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func invalid(format string, args ...any) *events.Error {
	return events.Errorf(events.CodeInvalid, format, args...)
}

func (f runFlags) request(stdin io.Reader, args []string, inline bool) (req events.Request, err error) {
	req = events.Request{Task: f.task, Code: f.code, IdempotencyKey: f.key, User: f.user, Data: f.data, Resume: f.resume, FilesFrom: f.filesFrom}
	switch {
	case f.resume != "" && (inline || len(args) == 1):
		return req, invalid("--resume runs the earlier run's code, so give none")
	case f.resume != "":
	case inline == (len(args) == 1):
		return req, invalid("give the code once: as a file, as - for standard input, or with -c").WithHint("for example: cordon run -c 'print(1)'")
	case !inline && args[0] == "-" && f.stdin == "-":
		return req, invalid("standard input cannot be both the code and its input")
	case !inline:
		if req.Code, err = readCode(args[0], stdin); err != nil {
			return req, err
		}
		if args[0] != "-" {
			req.Filename = filepath.Base(args[0])
		}
	}
	if !utf8.ValidString(req.Code) {
		return req, invalid("the code is not UTF-8 text").WithHint("save it as UTF-8")
	}
	req.Language, req.Display = cmp.Or(languageNamed(f.language), events.LanguageOf(req.Filename)), f.display
	if named := strings.ToLower(f.language); named == "typescript" || named == "ts" {
		if req.Language = events.Node; !events.IsTypeScript(req.Filename) {
			req.Filename = cmp.Or(req.Filename, "main") + ".ts"
		}
	}
	if f.timeout != "" {
		timeout, err := config.ParseDuration(f.timeout)
		if err != nil {
			return req, invalid("--timeout: %w", err)
		}
		req.TimeoutMS = max(1, timeout.Std().Milliseconds())
	}
	if f.stdin != "" {
		input, err := readAtMost(f.stdin, stdin, events.MaxStdinBytes)
		if err != nil {
			return req, invalid("--stdin: %w", err)
		}
		req.SetInput(input)
	}
	if req.Files, err = readInputs(f.files); err != nil {
		return req, err
	}
	// A script may lie in the folder that is given with it.
	req.Files = slices.DeleteFunc(req.Files, func(file events.InputFile) bool { return file.Path == req.Filename && string(file.Content) == req.Code })
	return req, req.Validate()
}

func readCode(path string, stdin io.Reader) (string, error) {
	const maxBytes = 2*events.MaxCodeBytes + 2 // UTF-16 takes twice the bytes
	source, err := readAtMost(path, stdin, maxBytes)
	if len(source) > maxBytes {
		return "", events.Errorf(events.CodeTooLarge, "the code in %s is larger than the limit of 1 MiB", path)
	}
	if err == nil {
		source, err = text.Decode(source)
	}
	if err != nil {
		return "", invalid("the code cannot be read: %w", err)
	}
	return string(source), nil
}

// readAtMost reads one byte past limit, so that the caller can tell that there is more.
func readAtMost(path string, stdin io.Reader, limit int64) ([]byte, error) {
	if path == "-" && stdin != nil {
		return io.ReadAll(io.LimitReader(stdin, limit+1))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	return content, errors.Join(err, file.Close())
}

// languageNamed also takes the other names that people know a language by.
func languageNamed(name string) events.Language {
	switch strings.ToLower(name) {
	case "python", "python3", "py":
		return events.Python
	case "node", "nodejs", "node.js", "javascript", "js", "mjs", "cjs":
		return events.Node
	case "bash", "sh", "shell":
		return events.Bash
	}
	return events.Language(name)
}
