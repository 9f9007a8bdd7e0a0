// Command gate takes the stages of the gate's workflow. It is deployed twice,
// with two roles: as gate, which decides and waits, and as effect, which alone
// can read the targets' secrets and write to stores.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/functions/internal/gatekeep"
	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/s3"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/gate/secret/manager"
	"github.com/cordon/cordon/gate/sfn"
	"github.com/cordon/cordon/shared/stack"
)

// recordTime is what an effect leaves of the function's time for recording its outcome.
const recordTime = 20 * time.Second

func main() {
	wiring.Start(gate.Loader(), func(_ context.Context, env *wiring.Env) (func(context.Context, request) (any, error), error) {
		h, opts := &handler{env: env, role: env.Need(sfn.EnvRole)}, gatekeep.Options(env)
		switch h.role {
		case sfn.EffectFunction:
			opts.Secrets = manager.Source(secretsmanager.NewFromConfig(env.AWS))
			opts.Shelf = s3.Shelf{Client: env.S3(), Bucket: os.Getenv(sfn.EnvStoreBucket)}
		case stack.Gate:
			opts.SecretVersion = manager.Version(secretsmanager.NewFromConfig(env.AWS))
			h.secrets = manager.Source(secretsmanager.NewFromConfig(env.AWS))
			h.sns, h.topic, opts.Notify = sns.NewFromConfig(env.AWS), env.Need(sfn.EnvTopic), h.notify
		default:
			return nil, fmt.Errorf("%s is %q, and must be %s or %s", sfn.EnvRole, h.role, stack.Gate, sfn.EffectFunction)
		}
		h.gate, h.drill = gate.New(opts), gatekeep.ForDrill(env, opts)
		return h.handle, nil
	})
}

type handler struct {
	env         *wiring.Env
	role        string
	gate, drill *gate.Gate
	// The effect function has none of these. IAM lets secrets read only that of the approvers' board.
	secrets secret.Source
	sns     *sns.Client
	topic   string
}

// request is a job for one action, or from the Express workflow for several.
type request struct {
	gate.Job
	ActionIDs []string `json:"action_ids"`
}

func (h *handler) handle(ctx context.Context, req request) (any, error) {
	if isEffect := h.role == sfn.EffectFunction; isEffect != (req.Stage == action.StageCarryOut) {
		return nil, events.Errorf(events.CodeInvalid, "this function does not take the stage %.64q", req.Stage)
	}
	if req.ActionIDs == nil && req.Job == (gate.Job{Stage: action.StageSettle}) { // the schedule
		return sfn.Answer{}, h.gate.Recover(ctx)
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-recordTime))
		defer cancel()
	}
	if req.ActionIDs != nil {
		return h.handleBatch(ctx, req.Job, req.ActionIDs)
	}
	r, _, err := h.perform(ctx, req.Job, req.ActionID)
	if err == nil && req.Stage == action.StageWait && !r.Waiting {
		err = sfn.Moved{}
	}
	return sfn.Answer{Stage: r.Step.Stage()}, err
}

// perform takes the job's stage for the action that a workflow knows by name.
func (h *handler) perform(ctx context.Context, job gate.Job, name string) (action.Record, *events.Outcome, error) {
	g, isDrill := h.gate, false
	if job.ActionID, isDrill = strings.CutPrefix(name, sfn.DrillID); isDrill {
		g = h.drill
	}
	r, outcome, err := g.PerformAndAnswer(ctx, job)
	if err != nil {
		return r, nil, err
	}
	h.env.Log.Info("stage", "stage", job.Stage, "action_id", r.ID, "run_id", r.RunID, "task", r.Task, "status", r.Status)
	if metric := metricOf(r); metric != "" && !r.Drill && (job.Stage != action.StageWait || r.Waiting) {
		h.env.Emit(wiring.Count(metric, 1))
	}
	return r, outcome, nil
}

func metricOf(r action.Record) string {
	if r.Waiting {
		return sfn.MetricWaiting
	}
	return map[events.ActionStatus]string{
		events.ActionDone: sfn.MetricDone, events.ActionDenied: sfn.MetricDenied,
		events.ActionFailed: sfn.MetricFailed, events.ActionUnknown: sfn.MetricUnknown,
	}[r.Status]
}

// notify holds nothing that the code wrote, so that it cannot phish the approvers.
func (h *handler) notify(ctx context.Context, r action.Record) {
	message := fmt.Sprintf("Task %s proposes a %s to %s. It expires at %s.\n", r.Task, r.Kind, r.Target, r.Expires.Format(time.RFC3339))
	if r.Obstacle != "" {
		message += "It was approved, but could not be carried out, and waits again.\n"
	}
	for _, other := range r.Repeats {
		message += fmt.Sprintf("It REPEATS action %s (%s).\n", other.ID, other.Status)
	}
	message += fmt.Sprintf("\nSee it, and the code that proposed it:\n\n  cordon --stack %s actions show %s\n", h.env.Stack, r.ID)
	_, err := h.sns.Publish(ctx, &sns.PublishInput{TopicArn: &h.topic, Subject: new("Cordon: a " + r.Kind + " waits for approval"), Message: &message})
	if err = errors.Join(err, gate.Announce(ctx, h.env.Config, h.secrets, r)); err != nil { // the action is in the queue all the same
		h.env.Log.Error("the approvers were not told", "action_id", r.ID, "error", err)
		h.env.Emit(wiring.Count(sfn.MetricUnmailed, 1))
	}
}
