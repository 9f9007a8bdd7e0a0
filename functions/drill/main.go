// Command drill is the function that tries to escape from the stack, on a
// schedule and whenever an operator asks.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/cordon/cordon/drills/account"
	"github.com/cordon/cordon/functions/internal/gatekeep"
	"github.com/cordon/cordon/functions/internal/supervise"
	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/audit/dynamo"
	sandbox "github.com/cordon/cordon/shared/sandbox/lambda"
	"github.com/cordon/cordon/shared/stack"
)

func main() {
	wiring.Start(gate.Loader(), func(_ context.Context, env *wiring.Env) (lambda.Handler, error) {
		supervisor, err := supervise.New(env)
		if err != nil {
			return nil, err
		}
		env.Store().KeepSmallBlobs(0) // a drill aims at its probe's own code in the bucket
		drilled := account.Stack{
			AWS: env.AWS, Backend: *supervisor.Backend.(*sandbox.Backend), Store: supervisor.Store,
			Names: dynamo.Names{AuditTable: env.Need(stack.EnvAuditTable), StateTable: env.Need(stack.EnvStateTable), BlobBucket: env.Need(stack.EnvBlobBucket)},
			Decoy: env.Need(stack.EnvDecoyBucket), DecoyKey: env.Need(stack.EnvDecoyKey), QueryLog: env.Need(stack.EnvQueryLog),
			Gate: gatekeep.ForDrill(env, gatekeep.Options(env)),
		}
		return handler{drill: drilled.Drill, log: env.Log, emit: env.Emit}, nil
	})
}
