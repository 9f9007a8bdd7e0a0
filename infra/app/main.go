// The CDK app: one stack, cordon-STAGE, for any account and region.
//
// It takes three context values, as in `cdk synth -c stage=prod`: stage (else
// CORDON_STAGE), config (else CORDON_CONFIG, else ./cordon.yaml) and binaries.
//
// If CORDON_PREVIOUS is the path of the deployed template, it refuses an update that
// would lose data or fail, except of the logical ids in CORDON_REPLACE.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/infra"
	"github.com/cordon/cordon/infra/internal/fatal"
	"github.com/cordon/cordon/infra/internal/update"
	"github.com/cordon/cordon/shared/stack"
)

func main() { fatal.If(synthesize()) }

func synthesize() (err error) {
	defer jsii.Close()
	defer func() {
		// CDK panics when Node.js is missing, and when the template breaks one of CloudFormation's limits.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("CDK failed: %v", fault)
		}
	}()
	app := awscdk.NewApp(&awscdk.AppProps{AnalyticsReporting: new(false), TreeMetadata: new(false), StackTraces: new(false)})
	setting := func(key string) string {
		value, _ := app.Node().TryGetContext(&key).(string)
		return value
	}
	stage := cmp.Or(setting("stage"), os.Getenv("CORDON_STAGE"), "staging")
	if !regexp.MustCompile(`^[a-z][a-z0-9]*$`).MatchString(stage) {
		return events.Errorf(events.CodeConfig, "the stage %q is not a word of small letters and digits", stage).WithHint("use staging or prod")
	}
	cfg, err := gate.Loader().Find(setting("config"))
	if err != nil {
		return err
	}
	scope := awscdk.NewStack(app, new(stack.Name(stage)), &awscdk.StackProps{Description: new("Cordon: runs untrusted code, and gates what leaves it")})
	props := infra.Props{Config: cfg.Path, Stage: stage, Binaries: setting("binaries"), Previous: os.Getenv("CORDON_PREVIOUS")}
	if _, err := infra.New(scope, "Cordon", props); err != nil {
		return err
	}
	app.Synth(nil)
	if props.Previous == "" {
		return nil
	}
	return update.Refuse(props.Previous, filepath.Join(*app.Outdir(), *scope.TemplateFile()), strings.Split(os.Getenv("CORDON_REPLACE"), ","))
}
