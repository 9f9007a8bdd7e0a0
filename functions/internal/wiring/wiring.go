// Package wiring is the start that every trusted function shares: it reads the
// files and variables that synthesis gave the function, and serves its handler.
package wiring

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/cordon/cordon/shared/audit/dynamo"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/bucket"
)

// Env is what a function knows of its stack.
type Env struct {
	Stack string
	// Config names the policy file in the zip, if there is one. Its other paths
	// are the deployer's, and mean nothing here. It is nil for a function that was started with no loader.
	Config   *config.Config
	Settings stack.Settings
	AWS      aws.Config
	// Log writes JSON lines to the function's log. Never give it a secret or a payload.
	Log *slog.Logger

	store   *dynamo.Store
	metrics io.Writer
	missing []error
}

// Start serves the handler that build returns, and does not return. The
// handler has any of the forms that lambda.Start takes. If anything that it
// needs is missing, the function fails while it starts and says what.
// loader is the gate's, or nil for a function that has no use for the configuration and writes no blob.
func Start[Handler any](loader config.Loader, build func(context.Context, *Env) (Handler, error)) {
	handler, err := prepare(context.Background(), os.Getenv("LAMBDA_TASK_ROOT"), loader, build)
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	lambda.Start(handler)
}

func prepare[Handler any](ctx context.Context, dir string, loader config.Loader, build func(context.Context, *Env) (Handler, error)) (handler Handler, err error) {
	env := &Env{Log: slog.New(slog.NewJSONHandler(os.Stderr, nil)), metrics: os.Stdout}
	env.Stack = env.Need(stack.EnvStack)
	if err := env.readFiles(dir, loader); err != nil {
		return handler, err
	}
	if env.AWS, err = awsconfig.LoadDefaultConfig(ctx); err != nil {
		return handler, err
	}
	handler, err = build(ctx, env)
	return handler, errors.Join(append(env.missing, err)...)
}

func (e *Env) readFiles(dir string, loader config.Loader) error {
	settings, err := os.ReadFile(filepath.Join(dir, stack.SettingsFile))
	if err != nil {
		return err
	}
	if e.Settings, err = stack.ParseSettings(settings); err != nil || loader == nil {
		return err
	}
	if e.Config, err = loader.Load(filepath.Join(dir, stack.ConfigFile)); err != nil {
		return err
	}
	e.Config.SoleProject = true
	policy := filepath.Join(filepath.Dir(e.Config.Path), stack.PolicyFile)
	// If the configuration names a policy that the zip lacks, loading it must fail.
	if _, err := os.Stat(policy); e.Config.Policy != "" || !errors.Is(err, fs.ErrNotExist) {
		e.Config.Policy = policy
	}
	return nil
}

// Need returns an environment variable. Call it only from Start's build: if
// the variable is not set, Start fails once build has returned.
func (e *Env) Need(name string) string {
	value := os.Getenv(name)
	if value == "" {
		e.missing = append(e.missing, fmt.Errorf("the variable %s is not set", name))
	}
	return value
}

// S3 returns a new S3 client.
func (e *Env) S3() *s3.Client { return bucket.NewClient(e.AWS) }

// Store returns the audit log. Like Need, it is for Start's build.
func (e *Env) Store() *dynamo.Store {
	if e.store == nil {
		e.store = dynamo.New(e.AWS, dynamo.Names{
			AuditTable: e.Need(stack.EnvAuditTable), StateTable: e.Need(stack.EnvStateTable), BlobBucket: e.Need(stack.EnvBlobBucket),
		})
		if e.Config != nil {
			e.store.KeepSmallBlobs(e.Config.Audit.Retention.Std())
		}
	}
	return e.store
}
