package infra

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/infra/internal/bundle"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
)

// The managed runtimes that run the code.
const (
	pythonVersion = "3.13"
	nodeVersion   = "24"
)

func (c *builder) addSandboxes() {
	c.addSandboxRole()
	runner := must(c.bundles.Lay([]bundle.File{{Name: stack.RunnerFile, Path: must(c.bundles.Binary("sandbox")), Executable: true}}))
	code := awslambda.Code_FromAsset(&runner.Path, nil)
	c.taskRoles = map[string]*role{}
	for _, name := range c.config.TaskNames() {
		task := c.config.Tasks[name]
		c.addTaskRole(task)
		check(checkPackages(task))
		for _, language := range runtimes(task) {
			c.addSandbox(task, language, code, runner.Size)
		}
	}
}

// addSandboxRole makes the execution role. Code can read its keys, so they must be worth nothing.
func (c *builder) addSandboxRole() {
	interfaces := []string{
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces",
		"ec2:DescribeSubnets", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
	}
	c.sandboxRole = c.serviceRole("SandboxRole", "Lets Lambda attach sandboxes to the VPC, and gives their code nothing", "lambda.amazonaws.com")
	c.sandboxRole.grant(
		allow("LambdaAttachesTheVpc", interfaces...).on("*").wide("Lambda requires it; the Deny statements withhold it from the code"),
		// Lambda decrypts a function's variables with this role, by a grant on its own key.
		denyAllBut("NothingElse", append(interfaces, "kms:Decrypt")...).on("*"),
		deny("DecryptNothingButVariables", "kms:Decrypt").on("*").
			when("StringNotLike", "kms:EncryptionContext:"+stack.VariablesContext, c.functionARN("*")),
		// The keys inside a function carry this condition key, wherever they are
		// taken. Lambda's own calls for the VPC and the variables do not. Log
		// delivery does, so code cannot leave a log stream behind either.
		deny("NothingForTheCode", "*").on("*").when("ArnLike", "lambda:SourceFunctionArn", "arn:*:lambda:*:*:function:*"),
	)
}

// addTaskRole makes the role whose keys a run gets. Each run's session policy
// repeats these limits and adds the deadline, so a fault in one opens nothing.
func (c *builder) addTaskRole(task config.Task) {
	const runID = "${aws:PrincipalTag/" + stack.RunTag + "}"
	r := c.role("TaskRole-"+task.Name, task.Name, "What a run of the task "+task.Name+" may touch")
	r.grant(
		allow("ReadOwnMailbox", "s3:GetObject").on(c.mailboxes(runID, stack.In)).wide("the messages are numbered"),
		allow("WriteOwnMailbox", "s3:PutObject").on(c.mailboxes(runID, stack.Out)).wide("the messages are numbered"),
	)
	var keys []string
	for _, name := range task.Data {
		r.grant(c.readData(name)...)
		if key := c.config.Data[name].KMSKey; key != "" {
			keys = append(keys, key)
		}
	}
	r.grant(
		allow("DecryptDataThroughS3", "kms:Decrypt").on(keys...).when("StringEquals", "kms:ViaService", "s3."+c.region+".amazonaws.com"),
		// S3 does not tell KMS where a request came from, so these two name S3 alone.
		deny("NothingOffTheEndpoint", "s3:*").on("*").when("StringNotEquals", "aws:SourceVpce", c.network.endpoint),
		deny("NothingFromOtherSubnets", "s3:*").on("*").when("NotIpAddress", "aws:VpcSourceIp", c.settings.Tasks[task.Name].Subnets...),
	)
	c.taskRoles[task.Name] = r
}

// readData is the right to one data source.
func (c *builder) readData(name string) []rule {
	place := c.config.Data[name].S3
	bucket := c.bucketARN(place.Bucket)
	list := allow("ListData"+title(name), "s3:ListBucket").on(bucket)
	if place.Prefix != "" {
		list = list.when("StringLike", "s3:prefix", place.Prefix+"*")
	}
	return []rule{
		allow("ReadData"+title(name), "s3:GetObject").on(bucket + "/" + place.Prefix + "*").wide("the task lists the whole prefix"),
		list,
	}
}

// mailboxes names one direction of the mailboxes whose run matches a pattern.
func (c *builder) mailboxes(run, direction string) string {
	return objects(c.mailbox, stack.MailboxPrefix(run)+direction+"*")
}

// taskRoleARN needs no reference to the role, whose own policy refers to the endpoint.
func (c *builder) taskRoleARN(task string) string { return c.iamARN("role/" + c.iamName(task)) }

// runtimes returns the languages for which a task needs a sandbox function.
func runtimes(task config.Task) []events.Language {
	var languages []events.Language
	for _, l := range task.Languages {
		languages = append(languages, stack.Runtime(l))
	}
	slices.Sort(languages)
	return slices.Compact(languages)
}

func (c *builder) addSandbox(task config.Task, language events.Language, runner awslambda.Code, runnerSize int64) {
	runtime := awslambda.NewRuntime(new("python"+pythonVersion), awslambda.RuntimeFamily_PYTHON, nil)
	if language == events.Node {
		runtime = awslambda.NewRuntime(new("nodejs"+nodeVersion+".x"), awslambda.RuntimeFamily_NODEJS, nil)
	}
	fn := awslambda.NewFunction(c.scope, new(fmt.Sprintf("Sandbox-%s-%s", task.Name, language)), &awslambda.FunctionProps{
		FunctionName: new(stack.SandboxName(c.name, task.Name, language)),
		Description:  new("Runs untrusted code for the task " + task.Name),
		// Lambda gives no environment to a second tenant, and each run is its own tenant.
		TenancyConfig: awslambda.TenancyConfig_PER_TENANT(),
		Role:          c.sandboxRole.handle,
		// These two are the only limits that bind hostile code.
		Timeout:    seconds(stack.SandboxTimeout(task.Timeout.Std())),
		MemorySize: new(float64((task.Memory + 1<<20 - 1) >> 20)),

		Runtime: runtime, Architecture: c.architecture(), Code: runner,
		Handler: new("runner.unused"), // the wrapper takes the runtime's place
		Environment: &map[string]*string{
			"AWS_LAMBDA_EXEC_WRAPPER": new(stack.RunnerPath),
			// Else boto3 in us-east-1 asks for S3's global name, which is blocked.
			"AWS_S3_US_EAST_1_REGIONAL_ENDPOINT": new("regional"),
		},
	})
	resource := fn.Node().DefaultChild().(awslambda.CfnFunction)
	resource.SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
		SubnetIds: jsii.Strings(c.network.subnets[task.Name]...), SecurityGroupIds: jsii.Strings(c.network.securityGroup),
	})
	if task.Disk > events.MaxDiskBytes {
		resource.SetEphemeralStorage(&awslambda.CfnFunction_EphemeralStorageProperty{Size: new(float64((task.Disk + 1<<20 - 1) >> 20))})
	}
	if layers := c.packages(task, language, runnerSize); len(layers) > 0 {
		resource.AddPropertyOverride(new("Layers"), jsii.Strings(layers...))
	}
	fn.Node().AddDependency(c.network.closed...)
	suppress(fn, "AwsSolutions-L1", "The version is pinned, because a task's packages are built for it.")
	c.sandboxes = append(c.sandboxes, fn)
}
