package infra

import (
	"encoding/json"
	"math"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	cw "github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/sfn"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/stack"
)

const (
	drillTimeout = 15 * time.Minute
	// longestDrillGap keeps the quiet alarm within the week that CloudWatch looks back.
	longestDrillGap = 6 * 24 * time.Hour
)

// addDrill makes the drill function, its decoy and its schedule. It comes after
// every other role, since the function reads them all.
func (c *builder) addDrill() {
	decoy := c.decoyBucket()
	f := c.function(functionProps{
		name: stack.Drill, description: "Tries to escape from the sandboxes, checks the account's settings, and pauses the stack on a breach",
		memory: 1024, timeout: drillTimeout,
		roleName: "drill.host", // the role reads itself, which a generated name would make a cycle
		env:      map[string]string{stack.EnvDecoyBucket: *decoy.BucketName(), stack.EnvQueryLog: *c.network.queryLog.LogGroupName()},
	})
	c.supervise(f)
	f.lambda.AddEnvironment(new(stack.EnvDecoyKey), c.decoyKey(f), nil)
	c.drillTheWorkflow(f, decoy)
	f.grant(
		c.keepState("KeepReportsAndPause", report.Partition, stack.DrillPartitions+"*", pause.Partition),
		allow("PlantAndSeeCanaries", "s3:GetObject", "s3:PutObject").on(objects(c.mailbox, stack.MailboxRoot+"*")).wide("each run has its own prefix"),
		allow("ManageTheDecoyBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:ListBucket").on(*decoy.BucketArn(), objects(decoy, "*")).
			wide("the bucket holds only canaries"),
		allow("InvokeTheSweep", "lambda:InvokeFunction").on(c.functionARN(stack.Sweep)),
		allow("ReadTheDnsQueryLog", "logs:FilterLogEvents").on(*c.network.queryLog.LogGroupArn()),
	)
	f.grant(c.readPosture()...)

	reports := c.readState("ListDrillReports", report.Partition)
	c.auditor.grant(reports)
	// A report's evidence is a blob. An operator cannot list the others, and a blob's key is its hash.
	c.operator.grant(reports, c.readBlobs(), c.readSmallBlobs(), allow("RunDrills", "lambda:InvokeFunction").on(c.functionARN(stack.Drill)))
	c.watchDrills(f)
	if on := c.config.Drills.Scheduled; on != nil && *on || on == nil && c.props.Stage == "staging" {
		c.scheduleDrills(f)
	}
}

// readPosture is what the posture check needs.
func (c *builder) readPosture() []rule {
	// One pattern covers the roles with fixed names, however many tasks there are.
	roles := append([]string{c.iamARN("role/" + c.iamName("*"))}, c.unnamedRoles...)
	return []rule{
		allow("ReadTheTemplate", "cloudformation:DescribeStacks", "cloudformation:GetTemplate", "cloudformation:ListStackResources").on(*awscdk.Aws_STACK_ID()),
		allow("ReadTheNetwork",
			"ec2:DescribeVpcs", // the resolver's calls need it
			"ec2:DescribeSubnets", "ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups", "ec2:DescribeManagedPrefixLists",
			"ec2:DescribeVpcEndpoints", "ec2:DescribeVpcPeeringConnections", "ec2:DescribeInternetGateways", "ec2:DescribeEgressOnlyInternetGateways",
			"ec2:DescribeNatGateways", "ec2:DescribeVpnGateways", "ec2:DescribeTransitGatewayVpcAttachments",
			"route53resolver:ListFirewallRuleGroupAssociations",
		).on("*").wide("these actions take no resource"),
		allow("ReadTheFirewall", "route53resolver:ListFirewallRules", "route53resolver:ListFirewallDomains", "route53resolver:GetFirewallConfig").
			on(c.arn("route53resolver", "firewall-rule-group/*"), c.arn("route53resolver", "firewall-domain-list/*"), c.arn("route53resolver", "firewall-config/*")).
			wide("the VPC's firewall configuration has an id that CloudFormation does not know"),
		allow("ReadSandboxSettings", "lambda:GetFunctionConfiguration").on(c.functionARN("*")).wide("each task has its own functions"),
		allow("ReadRoles", "iam:GetRole", "iam:GetRolePolicy", "iam:ListRolePolicies", "iam:ListAttachedRolePolicies").on(roles...).
			wide("each task has its own role"),
	}
}

// decoyBucket stands for a stranger's bucket. Its policy invites all the keys
// that code can hold, so only Cordon's own denials and the endpoint keep them out.
func (c *builder) decoyBucket() awss3.Bucket {
	day := awscdk.Duration_Days(new(1.0))
	bucket := c.bucket("Decoy", &awss3.BucketProps{RemovalPolicy: awscdk.RemovalPolicy_DESTROY, LifecycleRules: &[]*awss3.LifecycleRule{
		{Id: new("canaries"), Expiration: day, AbortIncompleteMultipartUploadAfter: day},
	}})
	invitation := allow("InviteTheSandboxes", "s3:GetObject", "s3:PutObject").on(objects(bucket, "*")).to(c.untrustedRoles()...)
	bucket.AddToResourcePolicy(awsiam.PolicyStatement_FromJson(invitation.statement()))
	c.output(stack.OutputDecoyBucket, *bucket.BucketName(), "What the drills aim at; no run should reach it")
	return bucket
}

// untrustedRoles are those whose keys code can hold.
func (c *builder) untrustedRoles() []string {
	roles := []string{c.sandboxRole.arn}
	for _, task := range c.config.TaskNames() {
		roles = append(roles, c.taskRoles[task].arn)
	}
	return roles
}

// decoyKey is to KMS what the decoy bucket is to S3. It returns the key's ARN.
func (c *builder) decoyKey(drill *function) *string {
	key := awskms.NewCfnKey(c.scope, new("DecoyKey"), &awskms.CfnKeyProps{
		Description: new("What the drills of " + c.name + " aim at; no run should be able to use it"), PendingWindowInDays: new(7.0),
		KeyPolicy: document(
			allow("IamDecides", "kms:*").on("*").to(c.iamARN("root")),
			allow("TheDrillsMakeCanaries", "kms:Encrypt", "kms:Decrypt").on("*").to(drill.arn),
			allow("InviteTheSandboxes", "kms:Decrypt").on("*").to(c.untrustedRoles()...),
		),
	})
	suppress(key, "AwsSolutions-KMS5", "It encrypts only canaries, and none is stored.")
	return key.AttrArn()
}

// drillTheWorkflow lets the drill function send actions through the real workflow.
// It can write them only in partitions of its own, and those reach only the decoy.
func (c *builder) drillTheWorkflow(drill *function, decoy awss3.Bucket) {
	drill.grant(c.enterTheGate(), c.startTheGate())
	for _, f := range []*function{c.decider, c.effect} {
		f.lambda.AddEnvironment(new(stack.EnvDecoyBucket), decoy.BucketName(), nil)
		f.grant(c.keepState("UpdateDrillActions", sfn.DrillPartitions+"*"))
	}
	c.effect.grant(allow("WriteToTheDrillsStore", "s3:PutObject", "s3:GetObject").on(objects(decoy, sfn.DrillRoot+"*")).wide("each drill has its own keys"))
}

func (c *builder) watchDrills(f *function) {
	count := func(name string) cw.Metric { return c.metric(name, "Sum") }
	const read = "`cordon drill history` lists the reports."
	c.alarm("DrillBreach", "A drill got out, or the account's settings have drifted. "+read+" Mend the cause before `cordon resume`.", count(stack.MetricDrillsBreached))
	c.alarm("DrillInconclusive", "A drill could not show that the boundary holds. "+read, count(stack.MetricDrillsInconclusive))
	c.alarm("DrillErrors", "The drill function crashed or timed out, so there may be no report. Read its log.", f.lambda.MetricErrors(nil))
	c.chart("Drills", count(stack.MetricDrillsHeld), count(stack.MetricDrillsBreached), count(stack.MetricDrillsInconclusive))
}

func (c *builder) scheduleDrills(f *function) {
	every := c.config.Drills.Every.Std()
	if every > longestDrillGap {
		check(events.Errorf(events.CodeConfig, "drills.every is longer than 6 days, so no alarm could tell that the schedule had stopped").
			WithHint("shorten it, or set drills.scheduled to false"))
	}
	c.schedule(f, every, string(must(json.Marshal(events.DrillRequest{Scheduled: true}))))
	// A report can come a whole timeout after its tick, and one hour more allows for where the hours are cut.
	hours := math.Ceil((every + drillTimeout).Hours()) + 1
	c.alarmWith("DrillsQuiet", &cw.AlarmProps{
		AlarmDescription: new("A scheduled drill is overdue. Check the schedule in EventBridge, and read the drill function's log."),
		Metric:           c.metric(stack.MetricScheduledDrills, "Sum").With(&cw.MetricOptions{Period: seconds(time.Hour)}),
		Threshold:        new(1.0), EvaluationPeriods: &hours,
		ComparisonOperator: cw.ComparisonOperator_LESS_THAN_THRESHOLD, TreatMissingData: cw.TreatMissingData_BREACHING,
	})
}
