package infra

import (
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/stack"
)

const sweepEvery = 5 * time.Minute

func (c *builder) addRun() {
	var longest time.Duration
	var inputs int64
	for _, task := range c.config.Tasks {
		longest = max(longest, task.Timeout.Std())
		inputs = max(inputs, events.InputBytes(task.DiskBytes()))
	}
	c.run = c.function(functionProps{
		name: stack.Run, description: "Supervises one run: records it, opens its sandbox and relays its proposals",
		// It holds 100 MiB of files each way, and three copies of whatever more a larger disk lets in.
		memory:  1024 + 3*int((inputs-events.MaxFileBytes)>>20),
		timeout: stack.RunTimeout(longest),
	})
	c.supervise(c.run)
	c.run.grant(
		c.readState("SeeThePauseSwitch", pause.Partition),
		allow("PassLargeFiles", "s3:GetObject", "s3:PutObject").on(objects(c.blobs, stack.TransferRoot+"*")).wide("each transfer has a random key"),
	)
	var latest constructs.IDependable = c.run.lambda.Node().FindChild(new("EventInvokeConfig"))
	for _, task := range c.config.TaskNames() {
		latest = c.addAlias(task, latest)
	}
	c.output(stack.OutputRunFunction, *c.run.lambda.FunctionName(), "Invoke it with a task's name as the alias")
	c.output(stack.OutputTasks, strings.Join(c.config.TaskNames(), ","), "The tasks")
}

// supervise gives a function what it takes to carry out runs of every task.
func (c *builder) supervise(f *function) {
	var roles, sandboxes []string
	for _, name := range c.config.TaskNames() {
		roles = append(roles, c.taskRoleARN(name))
		for _, language := range runtimes(c.config.Tasks[name]) {
			sandboxes = append(sandboxes, c.arn("lambda", "function:"+stack.SandboxName(c.name, name, language)))
		}
		c.taskRoles[name].trust.grant(
			allow("The"+f.id+"FunctionAssumesItForOneRun", "sts:AssumeRole", "sts:TagSession").to(f.arn).
				when("StringLike", "aws:RequestTag/"+stack.RunTag, "?*").
				when("ForAllValues:StringEquals", "aws:TagKeys", stack.RunTag))
	}
	f.grant(
		allow("AssumeTaskRoles", "sts:AssumeRole", "sts:TagSession").on(roles...),
		allow("InvokeSandboxes", "lambda:InvokeFunction").on(sandboxes...),
		allow("SendToSandboxes", "s3:PutObject").on(c.mailboxes("*", stack.In)).wide("each run has its own prefix"),
		allow("ReceiveFromSandboxes", "s3:GetObject").on(c.mailboxes("*", stack.Out)).wide("each run has its own prefix"),
		c.listMailboxes(), c.emptyMailboxes(),
		c.readLog(), c.appendLog(),
		c.keepState("TrackRuns", run.PartitionOpen, run.PartitionRuns, run.PartitionIndex+"*", run.PartitionProgress, run.PartitionIdempotency+"*", run.PartitionCounts+"*"),
		c.readBlobs(), c.readSmallBlobs(), c.writeBlobs(), c.writeSmallBlobs(), c.missBlobs(),
	)
}

// addAlias gives IAM a name for one task. It follows $LATEST because a
// published version would keep an old configuration within reach. It returns
// the alias's retry setting, which is written after the one given.
func (c *builder) addAlias(task string, after constructs.IDependable) constructs.IDependable {
	name := c.run.lambda.FunctionName()
	alias := awslambda.NewCfnAlias(c.scope, new("Alias-"+task), &awslambda.CfnAliasProps{
		FunctionName: name, Name: &task, FunctionVersion: new("$LATEST"),
	})
	config := awslambda.NewCfnEventInvokeConfig(c.scope, new("NoRetry-"+task), &awslambda.CfnEventInvokeConfigProps{
		FunctionName: name, Qualifier: &task, MaximumRetryAttempts: new(0.0),
	})
	// Lambda refuses two such writes to one function at once.
	config.Node().AddDependency(alias, after)
	return config
}

func (c *builder) addSweep() {
	c.sweep = c.function(functionProps{
		name: stack.Sweep, description: "Empties mailboxes after their deadline, and closes runs whose supervisor died",
		memory: 256, timeout: sweepEvery - time.Minute,
	})
	c.sweep.grant(
		c.listMailboxes(), c.emptyMailboxes(),
		allow("FindUnfinishedUploads", "s3:ListBucketMultipartUploads").on(*c.mailbox.BucketArn()),
		allow("DropUnfinishedUploads", "s3:AbortMultipartUpload").on(objects(c.mailbox, stack.MailboxRoot+"*")).wide("each run has its own prefix"),
		c.readLog(), c.appendLog(),
		c.keepState("CloseLostRuns", run.PartitionOpen, run.PartitionRuns, run.PartitionIndex+"*", run.PartitionCounts+"*"),
	)
	c.schedule(c.sweep, sweepEvery, "")
}

func (c *builder) listMailboxes() rule {
	return allow("ListMailboxes", "s3:ListBucket").on(*c.mailbox.BucketArn())
}

func (c *builder) emptyMailboxes() rule {
	return allow("EmptyMailboxes", "s3:DeleteObject").on(objects(c.mailbox, stack.MailboxRoot+"*")).
		wide("each run has its own prefix")
}
