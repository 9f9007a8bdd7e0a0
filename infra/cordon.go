// Package infra is Cordon's AWS stack, as a CDK construct.
//
// Every IAM statement is written out as a rule in a table, and no CDK grant
// adds to them. The boundary is in sandbox.go and network.go, the run function
// in run.go, and the policies that people and agents attach in access.go.
package infra

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/infra/internal/bundle"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
)

// Props are the choices that cordon.yaml does not hold. All may be left out.
type Props struct {
	// Config is the path of cordon.yaml. Without one there is a single task, default.
	Config string
	// Stage is staging if left out. Drills are scheduled in staging unless the
	// configuration says otherwise, and prod keeps its logs for a year.
	Stage string
	// S3PrefixList is the id of the region's managed prefix list for S3, which
	// CloudFormation cannot look up. Without it the stack gets a parameter of that name.
	S3PrefixList string
	// Binaries is a folder of functions already built for Lambda, each named as
	// its folder in functions/ is. Without it they are compiled into .build/.
	Binaries string
	// Previous is the path of the template that is deployed now, if any. What
	// CloudFormation cannot change is kept as it is there.
	Previous string
}

// Cordon is the construct. A stack can hold one, whose functions take their
// names from the stack's.
type Cordon struct {
	constructs.Construct

	// CallerPolicies holds, for each task, the policy that lets an agent run it.
	CallerPolicies map[string]awsiam.IManagedPolicy
	// The policies for people: to decide actions, to read and verify the log,
	// and to pause, resume and drill.
	ApproverPolicy, AuditorPolicy, OperatorPolicy awsiam.IManagedPolicy
	// Alarms receives every alarm.
	Alarms awssns.ITopic
}

// builder is the stack while it is being made. Its methods report a fault by
// panicking, as CDK's do, and New turns that into an error.
type builder struct {
	scope  constructs.Construct
	props  Props
	name   string // the stack's
	config *config.Config

	// These three are CloudFormation tokens.
	partition, region, account string

	bundles   *bundle.Builder
	settings  stack.Settings
	documents []*policy // to be written out once they are whole
	layers    map[string]layer

	auditTable, stateTable      awsdynamodb.Table
	blobs, mailbox              awss3.Bucket
	network                     network
	sandboxRole                 *role
	taskRoles                   map[string]*role
	unnamedRoles                []string // the ARNs of those that CloudFormation names
	sandboxes                   []awslambda.Function
	run, sweep, decider, effect *function
	schedules                   map[*function]awscdk.CfnResource

	callers                     map[string]*managedPolicy
	approver, auditor, operator *managedPolicy

	alarms    awssns.Topic
	allAlarms []interfacesawscloudwatch.IAlarmRef
	charts    []awscloudwatch.IWidget
}

// New adds Cordon to a stack. After an error the stack must not be used.
func New(scope constructs.Construct, id string, props Props) (cordon *Cordon, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case refusal:
			err = fault.error
		case interface{ RuntimeError() }:
			panic(fault)
		default:
			err = events.Errorf(events.CodeConfig, "CDK refused the stack: %v", fault)
		}
	}()
	c := newBuilder(scope, id, props)
	defer c.bundles.Close()

	c.addStorage()
	c.addNetwork()
	c.addAlarmTopic()
	c.addSandboxes()
	c.addRun()
	c.addSweep()
	c.watchRuns()
	c.addAccess()
	c.addGate()
	c.addSeal()
	c.addDrill()
	c.addDashboard()
	return c.finish(), nil
}

func newBuilder(scope constructs.Construct, id string, props Props) *builder {
	props.Stage = cmp.Or(props.Stage, "staging")
	cfg := config.Default()
	if props.Config != "" {
		cfg = must(gate.Loader().Load(props.Config))
	}
	c := &builder{
		scope: constructs.NewConstruct(scope, &id), props: props, config: cfg,
		name:      *awscdk.Stack_Of(scope).StackName(),
		partition: *awscdk.Aws_PARTITION(), region: *awscdk.Aws_REGION(), account: *awscdk.Aws_ACCOUNT_ID(),
		bundles: &bundle.Builder{Architecture: cfg.AWS.Architecture, Binaries: props.Binaries, Cache: must(filepath.Abs(".build"))},
		layers:  map[string]layer{}, schedules: map[*function]awscdk.CfnResource{},
	}
	if *awscdk.Token_IsUnresolved(c.name) {
		check(events.Errorf(events.CodeConfig, "the stack's name is not known at synthesis").WithHint("put Cordon in a top-level stack"))
	}
	c.settings = must(plan(c.name, cfg))
	return c
}

func (c *builder) finish() *Cordon {
	for _, p := range c.documents {
		p.write()
	}
	c.scheduleLast()
	tags := awscdk.Tags_Of(c.scope)
	// Tags on a dashboard are too new for cfn-lint to know. For the query log, see freezeTags.
	where := &awscdk.TagProps{ExcludeResourceTypes: &[]*string{new("AWS::CloudWatch::Dashboard"), new(queryLogType)}}
	tags.Add(new(stack.Tag), &c.name, where)
	for key, value := range c.config.AWS.Tags {
		tags.Add(&key, &value, where)
	}
	cordon := &Cordon{
		Construct: c.scope, Alarms: c.alarms, CallerPolicies: map[string]awsiam.IManagedPolicy{},
		ApproverPolicy: c.approver.handle, AuditorPolicy: c.auditor.handle, OperatorPolicy: c.operator.handle,
	}
	for task, p := range c.callers {
		cordon.CallerPolicies[task] = p.handle
	}
	return cordon
}

// output adds an output under exactly this name, by which the CLI finds it.
func (c *builder) output(name, value, description string) {
	awscdk.NewCfnOutput(c.scope, new(name+"Output"), &awscdk.CfnOutputProps{Value: &value, Description: &description}).OverrideLogicalId(&name)
}

// arn names a resource of this account and region.
func (c *builder) arn(service, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", c.partition, service, c.region, c.account, resource)
}

// refusal is a fault that New returns as it is.
type refusal struct{ error }

// check ends synthesis if err is not nil.
func check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
