package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/shared/pause"
	"github.com/cordon/cordon/shared/run"
	"github.com/cordon/cordon/shared/stack"
)

// addAccess makes the policies that users attach to their agents and people.
// The gate, the seal and the drills each add their own rows.
func (c *builder) addAccess() {
	c.callers = map[string]*managedPolicy{}
	for _, task := range c.config.TaskNames() {
		c.callers[task] = c.managedPolicy("CallerPolicy-"+task, "call-"+task, "Run code as the task "+task)
		c.callers[task].grant(allow("RunTheTask", "lambda:InvokeFunction").on(c.functionARN(stack.Run) + ":" + task))
	}
	findStack := allow("FindTheStack", "cloudformation:DescribeStacks").on(*awscdk.Aws_STACK_ID())

	c.approver = c.managedPolicy("ApproverPolicy", "approver", "Approve and deny pending actions")
	c.approver.grant(findStack)

	c.auditor = c.managedPolicy("AuditorPolicy", "auditor", "Read and verify the audit log")
	c.auditor.grant(
		findStack,
		c.readLog(),
		allow("ScanTheLog", "dynamodb:Scan").on(*c.auditTable.TableArn()),
		c.readState("ListRuns", run.PartitionRuns, run.PartitionOpen, run.PartitionIndex+"*", run.PartitionProgress),
		c.readState("SeeThePauseSwitch", pause.Partition),
		c.readBlobs(), c.readSmallBlobs(), c.missBlobs(),
	)

	c.operator = c.managedPolicy("OperatorPolicy", "operator", "Check, pause, resume and drill the stack")
	c.operator.grant(
		findStack,
		allow("SeeTheConcurrencyQuota", "lambda:GetAccountSettings").on("*").wide("the action names no resource"),
		c.readState("SeeOpenRuns", run.PartitionOpen),
		c.keepState("PauseAndResume", pause.Partition),
		c.readLog().when("ForAllValues:StringEquals", "dynamodb:LeadingKeys", pause.Chain, report.Chain),
		c.appendLog().when("ForAllValues:StringEquals", "dynamodb:LeadingKeys", pause.Chain),
	)

	c.output("CallerPolicyPrefix", c.iamARN("policy/"+c.iamName("call-")), "Followed by a task's name, the policy for its agents")
	c.output("ApproverPolicy", c.approver.arn, "The policy for approvers")
	c.output("AuditorPolicy", c.auditor.arn, "The policy for auditors")
	c.output("OperatorPolicy", c.operator.arn, "The policy for operators")
}
