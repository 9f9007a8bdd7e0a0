package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	cw "github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/s3"
	"github.com/cordon/cordon/gate/sfn"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/stack"
)

const (
	recoverEvery = 10 * time.Minute
	// longestWait keeps an execution within the year that Step Functions allows.
	longestWait = 364 * 24 * time.Hour
)

// addGate makes the workflow and the functions that decide, review and carry out
// actions. No role can both approve an action and carry it out.
func (c *builder) addGate() {
	check(gate.CheckPolicy(c.config))
	if c.config.Approvals.ExpireAfter.Std() > longestWait {
		check(events.Errorf(events.CodeConfig, "approvals.expire_after is longer than the 364 days that a workflow can wait"))
	}
	objectStore, env := s3.Shelf{Bucket: c.storeBucket()}, map[string]string{sfn.EnvRole: sfn.EffectFunction}
	if objectStore.Bucket != "" {
		env[sfn.EnvStoreBucket] = objectStore.Bucket
		c.run.lambda.AddEnvironment(new(sfn.EnvStoreBucket), &objectStore.Bucket, nil)
	}
	c.run.grant(c.proposeActions()...)
	c.decider, c.effect = c.addDecider(), c.addEffect(objectStore, env)
	c.addWorkflow(c.decider, c.effect)
	c.addReview(objectStore)
	c.watchGate(c.decider, c.effect)
}

// proposeActions is what a function that starts runs needs of the gate.
func (c *builder) proposeActions() []rule {
	return []rule{
		// It ends an action that it refuses, and those of a run that is cancelled.
		c.keepState("ProposeActions", append(actionPartitions(), gate.PartitionProposals+"*")...),
		c.readState("ReadReplies", gate.PartitionReply+"*"),
		c.enterTheGate(), c.startTheGate(),
	}
}

func (c *builder) startTheGate() rule {
	return allow("StartTheStandardWorkflow", "states:StartExecution").on(c.workflowARN())
}

func (c *builder) enterTheGate() rule {
	return allow("StartTheExpressWorkflow", "states:StartSyncExecution").on(c.expressARN())
}

// actionPartitions are those that ending an action writes to. The approvals are not among them.
func actionPartitions() []string {
	return []string{
		gate.PartitionActions, gate.PartitionUnfinished, gate.PartitionEnded, gate.PartitionRequests, gate.PartitionSpent,
		gate.PartitionBudget + "*", gate.PartitionQueue + "*", gate.PartitionLimit + "*",
	}
}

func (c *builder) secretARNs(names []string) (arns []string) {
	for _, name := range names {
		arns = append(arns, c.arn("secretsmanager", "secret:"+name+"-??????")) // AWS appends six characters
	}
	return arns
}

// moveActions is what each of the gate's own functions needs.
func (c *builder) moveActions() []rule {
	return []rule{
		c.keepState("UpdateActions", actionPartitions()...),
		c.readState("SeeThePauseSwitch", pause.Partition),
		c.readLog(), c.appendLog(), c.readBlobs(), c.readSmallBlobs(), c.missBlobs(),
	}
}

// storeBucket returns the bucket of the stores that name none, if there are any.
func (c *builder) storeBucket() string {
	for _, store := range c.config.Stores {
		if store.S3.Bucket != "" {
			continue
		}
		bucket := c.bucket("Stores", &awss3.BucketProps{RemovalPolicy: kept, Versioned: new(true), LifecycleRules: &[]*awss3.LifecycleRule{
			{Id: new("overwritten"), NoncurrentVersionExpiration: awscdk.Duration_Days(new(30.0))},
		}})
		c.output(sfn.OutputStoreBucket, *bucket.BucketName(), "Holds each store that names no bucket, under the store's name")
		return *bucket.BucketName()
	}
	return ""
}

func (c *builder) addDecider() *function {
	topic := *c.topic("Approvals", c.config.AWS.ApproverEmails).TopicArn()
	c.output(sfn.OutputTopic, topic, "Is told of each action that waits for an approver")
	f := c.function(functionProps{
		name: stack.Gate, description: "Decides actions by policy, reserves their budget and queues them for approvers",
		memory: 512, timeout: time.Minute, env: map[string]string{sfn.EnvRole: stack.Gate, sfn.EnvTopic: topic},
	})
	f.grant(c.moveActions()...)
	f.grant(
		c.keepState("StoreTaskTokens", gate.PartitionWake),
		c.writeBlobs(), c.writeSmallBlobs(), // each decision's input
		allow("ReadBoardSecretVersions", "secretsmanager:DescribeSecret").on(c.secretARNs(gate.NeedsOf(c.config).Addresses)...),
		allow("NotifyApprovers", "sns:Publish").on(topic),
	)
	if board := c.config.Approvals.Notify; board != "" { // no task can post to it
		f.grant(allow("ReadTheApproversBoardSecret", "secretsmanager:GetSecretValue").on(c.secretARNs([]string{c.config.Boards[board].Secret})...))
	}
	c.schedule(f, recoverEvery, `{"stage": "`+string(action.StageSettle)+`"}`)
	return f
}

// storeARNs returns the objects that actions can write, and their KMS keys.
func (c *builder) storeARNs(objectStore s3.Shelf) (places, keys []string) {
	for _, name := range gate.NeedsOf(c.config).Stores {
		store := c.config.Stores[name]
		place := objectStore.Place(name, store)
		places = append(places, c.bucketARN(place.Bucket)+"/"+place.Prefix+"*")
		if store.KMSKey != "" {
			keys = append(keys, store.KMSKey)
		}
	}
	return places, keys
}

func (c *builder) addEffect(objectStore s3.Shelf, env map[string]string) *function {
	needs := gate.NeedsOf(c.config)
	places, keys := c.storeARNs(objectStore)
	f := c.function(functionProps{
		name: sfn.EffectFunction, program: stack.Gate, description: "Checks an action once more, and carries it out",
		memory: 1024, timeout: max(needs.Timeout, time.Minute) + time.Minute, env: env,
	})
	f.grant(c.moveActions()...)
	f.grant(
		c.readState("SeeApprovals", gate.PartitionApprovals),
		c.keepState("WriteReplies", gate.PartitionReply+"*"),
		c.writeBlobs(), c.writeSmallBlobs(),
		allow("ReadSecrets", "secretsmanager:GetSecretValue").on(c.secretARNs(needs.Secrets)...),
		allow("WriteToStores", "s3:PutObject").on(places...).wide("policy judges each key"),
		allow("CheckThatAWriteArrived", "s3:GetObject").on(places...).wide("after a fault it reads the metadata of the key that it wrote"),
		// A store may be in any region.
		allow("EncryptStoresThroughS3", "kms:GenerateDataKey").on(keys...).when("StringLike", "kms:ViaService", "s3.*.amazonaws.com"),
	)
	c.output(sfn.OutputEffectRole, f.arn, "The role that writes to stores and reads secrets, for bucket and key policies")
	return f
}

func (c *builder) addWorkflow(decider, effect *function) {
	machine := sfn.Machine{
		Partition: c.partition, Gate: *decider.lambda.FunctionArn(), Effect: *effect.lambda.FunctionArn(),
		ExpireAfter: c.config.Approvals.ExpireAfter.Std(),
	}
	r := c.serviceRole("WorkflowRole", "Drives the gate's functions", "states.amazonaws.com")
	r.grant(allow("InvokeGateAndEffect", "lambda:InvokeFunction").on(machine.Gate, machine.Effect), c.startTheGate())
	workflow := awsstepfunctions.NewCfnStateMachine(c.scope, new("Workflow"), &awsstepfunctions.CfnStateMachineProps{
		StateMachineName: new(c.workflowName()), StateMachineType: new("STANDARD"), RoleArn: &r.arn,
		DefinitionString: new(string(must(machine.Definition()))),
	})
	suppress(workflow, "AwsSolutions-SF1", "The audit log records every step, and an execution keeps its history for 90 days. Log delivery would need rights on every resource.")
	suppress(workflow, "AwsSolutions-SF2", "An execution is named after its action, whose entries in the audit log are its trace.")
	c.output(stack.OutputStateMachine, *workflow.Ref(), "The gate's workflow for actions that wait")

	express := awsstepfunctions.NewCfnStateMachine(c.scope, new("ExpressWorkflow"), &awsstepfunctions.CfnStateMachineProps{
		StateMachineName: new(c.expressName()), StateMachineType: new("EXPRESS"), RoleArn: &r.arn,
		DefinitionString: new(string(must(machine.ExpressDefinition(*workflow.Ref())))),
	})
	suppress(express, "AwsSolutions-SF1", "The audit log records every step. This workflow's state holds replies, which must not outlast their retention in a log.")
	suppress(express, "AwsSolutions-SF2", "An action's entries in the audit log are its trace.")
	// An update must not give the functions a workflow that does not exist yet.
	c.run.lambda.Node().AddDependency(express)
}

func (c *builder) addReview(objectStore s3.Shelf) {
	f := c.function(functionProps{
		name: stack.Review, description: "Shows approvers what waits for them, and records their verdicts",
		memory: 1024, timeout: time.Minute,
	})
	f.grant(c.moveActions()...)
	f.grant(
		c.keepState("RecordApprovals", gate.PartitionApprovals),
		c.readState("FindTaskTokens", gate.PartitionWake),
		allow("WakeTheWorkflow", "states:SendTaskSuccess").on("*").wide("the call takes no resource; it needs a task token, and this role can read only the gate's"),
	)
	places, keys := c.storeARNs(objectStore)
	f.grant(
		allow("ShowWhatAWriteReplaces", "s3:GetObject").on(places...).wide("it reads only the key of an overwrite that waits"),
		allow("DecryptStoresThroughS3", "kms:Decrypt").on(keys...).when("StringLike", "kms:ViaService", "s3.*.amazonaws.com"),
	)
	if objectStore.Bucket != "" {
		f.lambda.AddEnvironment(new(sfn.EnvStoreBucket), &objectStore.Bucket, nil)
		f.grant(allow("Get404ForAMissingStoreKey", "s3:ListBucket").on(c.bucketARN(objectStore.Bucket)))
	}
	url := awslambda.NewCfnUrl(c.scope, new("ReviewUrl"), &awslambda.CfnUrlProps{TargetFunctionArn: f.lambda.FunctionArn(), AuthType: new("AWS_IAM")})
	c.output(stack.OutputReviewURL, *url.AttrFunctionUrl(), "Where approvers decide actions")
	review := c.functionARN(stack.Review)
	c.approver.grant(
		allow("CallTheReviewUrl", "lambda:InvokeFunctionUrl").on(review).when("StringEquals", "lambda:FunctionUrlAuthType", "AWS_IAM"),
		// A direct call could claim any identity.
		allow("OnlyThroughTheUrl", "lambda:InvokeFunction").on(review).when("Bool", "lambda:InvokedViaFunctionUrl", "true"),
	)
}

func (c *builder) watchGate(decider, effect *function) {
	count := func(name string) cw.Metric { return c.metric(name, "Sum") }
	failures := func(machine string) cw.Metric {
		return cw.NewMetric(&cw.MetricProps{
			Namespace: new("AWS/States"), MetricName: new("ExecutionsFailed"), Statistic: new("Sum"),
			DimensionsMap: &map[string]*string{"StateMachineArn": &machine},
		})
	}
	failed, expressFailed := failures(c.workflowARN()), failures(c.expressARN())
	c.alarm("ActionsUnknown", "An action may or may not have happened. `cordon actions list --status unknown` names it.", count(sfn.MetricUnknown))
	c.alarm("ApproversNotTold", "An action waits, and its notice could not be sent. See `cordon actions list --status pending`.", count(sfn.MetricUnmailed))
	c.alarm("GateFailures", "A stage of the gate's workflow failed. Read the logs of the gate and effect functions.", failed)
	c.alarm("ExpressFailures", "A stage of the gate's Express workflow failed. Read the logs of the gate and effect functions.", expressFailed)
	c.chart("Actions", count(sfn.MetricDone), count(sfn.MetricDenied), count(sfn.MetricWaiting), count(sfn.MetricFailed), count(sfn.MetricUnknown))
	c.chart("Gate errors", failed, expressFailed, decider.lambda.MetricErrors(nil), effect.lambda.MetricErrors(nil))
}
