// Package lambda is the client of a deployed stack. It invokes the run function
// through a task's alias, and needs no other right.
//
// Files and streams that a Lambda payload cannot hold go through short-lived
// URLs, unseen by the caller. Every run has an idempotency key, so a request
// whose answer was lost is sent again without running the code twice. Runs and
// cancellations are signed, so that the log and policies know the caller's ARN.
package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/client"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/deployed"
	"github.com/cordon/cordon/shared/stack/invoke"
)

// Client implements client.Client. It is safe for many goroutines.
//
// When a call names no task, the client reads the stack's tasks from
// CloudFormation. A caller that may not do that gets the task named default.
type Client struct {
	aws    aws.Config
	stack  string
	lambda invoke.Client
	http   aws.HTTPClient
	tasks  atomic.Pointer[[]string]
}

var _ client.Client = (*Client)(nil)

// New returns a client of the named stack, such as cordon-staging. It makes no call.
func New(cfg aws.Config, stack string) *Client {
	return &Client{aws: cfg, stack: stack, lambda: lambda.NewFromConfig(cfg), http: deployed.HTTPClient(cfg)}
}

// GetRun implements client.Client.
func (c *Client) GetRun(ctx context.Context, task, runID string) (events.Result, error) {
	var result events.Result
	if err := c.find(ctx, task, events.Event{Op: events.OpGetRun, RunID: runID}, &result); err != nil {
		return events.Result{}, err
	}
	return c.complete(ctx, result)
}

// GetAction implements client.Client.
func (c *Client) GetAction(ctx context.Context, task, actionID string) (events.Outcome, error) {
	var answer events.ActionAnswer
	err := c.find(ctx, task, events.Event{Op: events.OpGetAction, ActionID: actionID}, &answer)
	if err == nil && answer.BodyURL != "" && answer.Response != nil {
		answer.Response.Body, err = c.download(ctx, answer.BodyURL, events.MaxCallBytes)
	}
	if err != nil {
		return events.Outcome{}, events.AsError(err)
	}
	return answer.Outcome, nil
}

// Describe implements client.Client.
func (c *Client) Describe(ctx context.Context, task string) (description events.Description, err error) {
	if task, err = c.chooseTask(ctx, task); err == nil {
		err = c.ask(ctx, task, events.Event{Op: events.OpDescribe}, &description)
	}
	return description, err
}

// Cancel implements client.Client. Hostile code may go on until its timeout.
func (c *Client) Cancel(ctx context.Context, task, runID string) error {
	return c.find(ctx, task, events.Event{Op: events.OpCancel, RunID: runID}, &events.Cancelled{})
}

// knownTasks returns the stack's tasks, or the default task if the caller may not read them.
func (c *Client) knownTasks(ctx context.Context) ([]string, error) {
	if known := c.tasks.Load(); known != nil {
		return *known, nil
	}
	tasks := []string{config.DefaultTask}
	s, err := deployed.Open(ctx, c.aws, c.stack)
	if err == nil {
		_, err = s.Need(stack.OutputTasks)
		tasks = s.Tasks()
	}
	if err != nil && !events.HasCode(err, events.CodeForbidden) {
		return nil, err
	}
	c.tasks.Store(&tasks)
	return tasks, nil
}

// chooseTask applies the configuration's rule for a task that was not named.
func (c *Client) chooseTask(ctx context.Context, task string) (string, error) {
	if task != "" {
		return task, nil
	}
	names, err := c.knownTasks(ctx)
	if err != nil {
		return "", err
	}
	tasks := config.Config{Tasks: map[string]config.Task{}}
	for _, name := range names {
		tasks.Tasks[name] = config.Task{Name: name}
	}
	chosen, err := tasks.Task("")
	return chosen.Name, err
}

// find asks task, or else each task in turn until one has what is looked for.
func (c *Client) find(ctx context.Context, task string, event events.Event, answer any) (err error) {
	if event.RunID == "" && event.ActionID == "" {
		return events.Errorf(events.CodeNotFound, "no id was given")
	}
	tasks := []string{task}
	if task == "" {
		if tasks, err = c.knownTasks(ctx); err != nil {
			return err
		}
	}
	var best error // "not found" says more than another task's refusal
	for _, task := range tasks {
		switch err := c.ask(ctx, task, event, answer); {
		case events.HasCode(err, events.CodeNotFound), events.HasCode(err, events.CodeForbidden) && best == nil:
			best = err
		case !events.HasCode(err, events.CodeForbidden):
			return err
		}
	}
	return best
}

// unanswered is the error of a call that the function may or may not have carried out.
type unanswered struct {
	error
	// crashed means that the function is known to have stopped.
	crashed bool
}

// ask is call for an operation that may be repeated.
func (c *Client) ask(ctx context.Context, task string, event events.Event, answer any) (err error) {
	for range 3 {
		if err = c.call(ctx, task, event, answer); ctx.Err() != nil {
			break
		}
		if _, again := errors.AsType[unanswered](err); !again {
			return err
		}
	}
	if err != nil {
		return events.AsError(err)
	}
	return nil
}

// invoke invokes the function once. Its error is an *events.Error or an unanswered.
func (c *Client) invoke(ctx context.Context, task string, event, answer any) error {
	if err := deployed.CheckName(c.stack); err != nil {
		return err
	}
	if strings.ContainsFunc(task, func(r rune) bool { return !strings.ContainsRune(aliasLetters, r) }) || len(task) > 128 {
		return events.Errorf(events.CodeUnknownTask, "unknown task %q", task)
	}
	payload, err := json.Marshal(event)
	if err != nil {
		return events.AsError(err)
	}
	function := stack.FunctionName(c.stack, stack.Run)
	out, err := invoke.Once(ctx, c.lambda, &lambda.InvokeInput{FunctionName: &function, Qualifier: &task, Payload: payload})
	if refused, ok := errors.AsType[*invoke.NotStarted](err); ok {
		return c.explain(ctx, task, refused)
	}
	if err != nil {
		return unanswered{error: fmt.Errorf("no answer came from %s: %w", function, err)}
	}
	if out.FunctionError != nil {
		return unanswered{fmt.Errorf("%s failed: %.300q", function, out.Payload), true}
	}
	var refusal events.Refusal
	if err = json.Unmarshal(out.Payload, &refusal); err == nil && refusal.Error != nil {
		return refusal.Error
	}
	if err == nil {
		err = json.Unmarshal(out.Payload, answer) // a newer stack may add fields
	}
	if err != nil {
		return events.Errorf(events.CodeInternal, "the answer of %s cannot be read: %w", function, err)
	}
	return nil
}

const aliasLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

// explain gives the cause of, and a hint for, an invocation that did not start.
func (c *Client) explain(ctx context.Context, task string, refused *invoke.NotStarted) error {
	if refused.Busy {
		return events.Errorf(events.CodeCapacity, "Lambda has no capacity for the run function, so nothing ran: %w", refused.Err).WithHint("try again shortly")
	}
	if _, missing := errors.AsType[*types.ResourceNotFoundException](refused.Err); !missing {
		refusal := deployed.Explain(fmt.Sprintf("invoking the task %q of %s", task, c.stack), refused.Err)
		if refusal.Code == events.CodeForbidden {
			refusal.Hint = "check the task's name, and that you have the stack's caller policy for it"
		}
		return refusal
	}
	// Lambda says the same of a missing function and of a missing alias.
	tasks, err := c.knownTasks(ctx)
	if events.HasCode(err, events.CodeNotFound) {
		return err
	}
	refusal := events.Errorf(events.CodeUnknownTask, "unknown task %q in the stack %s", task, c.stack)
	if err != nil || slices.Contains(tasks, task) {
		return refusal.WithHint("check the names of the task and the stack, and AWS_REGION")
	}
	return refusal.WithHint("the tasks are: %s", strings.Join(tasks, ", "))
}
