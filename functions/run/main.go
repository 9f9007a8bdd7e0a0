// Command run is the function that agents invoke. It supervises one run for
// each invocation, and answers the look-ups that go with runs.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cordon/cordon/functions/internal/supervise"
	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/invoke"
)

func main() {
	wiring.Start(gate.Loader(), func(_ context.Context, env *wiring.Env) (lambda.Handler, error) {
		supervisor, err := supervise.New(env)
		return &handler{
			supervisor: supervisor, transfers: newTransfers(env.S3(), env.Need(stack.EnvBlobBucket)),
			stack: env.Stack, sts: invoke.Verifier{Endpoint: aws.ToString(env.AWS.BaseEndpoint)},
			log: env.Log, emit: env.Emit,
		}, err
	})
}
