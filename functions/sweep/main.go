// Command sweep is the scheduled function that tidies up after runs whose
// supervisor died, or whose code wrote to its mailbox after its end. It also
// measures how far sealing has fallen behind.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/sandbox/lambda"
	"github.com/cordon/cordon/shared/stack"
)

func main() {
	wiring.Start(nil, func(_ context.Context, env *wiring.Env) (func(context.Context) (report, error), error) {
		store, boxes := env.Store(), lambda.Mailboxes{S3: env.S3(), Bucket: env.Need(stack.EnvMailboxBucket)}
		// The event is not read, so whoever can invoke the sweep cannot steer it.
		return func(ctx context.Context) (report, error) {
			swept, err := sweep(ctx, store, boxes, time.Now())
			env.Log.Info("swept", "runs_lost", swept.RunsLost, "mailboxes_emptied", swept.MailboxesEmptied)
			env.Emit(wiring.Count(stack.MetricRunsLost, len(swept.RunsLost)), wiring.Count(stack.MetricMailboxesSwept, len(swept.MailboxesEmptied)))
			age, sealErr := unsealedAge(ctx, store, time.Now())
			if sealErr == nil {
				env.Emit(wiring.Milliseconds(schema.MetricUnsealed, age))
			}
			return swept, errors.Join(err, sealErr)
		}, nil
	})
}
