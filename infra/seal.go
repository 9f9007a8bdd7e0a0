package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	cw "github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/audit/seal"
	"github.com/cordon/cordon/shared/stack"
)

// sealLag is the wait for a seal that raises an alarm. `cordon audit verify` allows three times as long.
const sealLag = 5 * time.Minute

// sealWindow is how long entries are gathered for one seal, so that many runs share its signature and segment.
const sealWindow = 10 * time.Second

// addSeal makes the function that seals the audit log, with its key and bucket.
func (c *builder) addSeal() {
	// The role's policy names the key, and the key's names the role. A fixed name breaks the cycle.
	const roleName = "log.sealer"
	f := c.function(functionProps{
		name: stack.Seal, description: "Seals the audit table's entries into the signed Merkle log, and signs receipts",
		memory: 256, timeout: 2 * time.Minute, roleName: roleName,
	})
	sealer := c.iamARN("role/" + c.iamName(roleName))
	key, bucket := c.logKey(sealer), c.logBucket(sealer)
	f.lambda.AddEnvironment(new(schema.EnvLogKey), &key, nil)
	f.lambda.AddEnvironment(new(schema.EnvLogBucket), bucket.BucketName(), nil)

	stream, segments := *c.auditTable.TableStreamArn(), objects(bucket, schema.SegmentRoot+"*")
	readSealed := []rule{
		allow("ListSegments", "s3:ListBucketVersions").on(*bucket.BucketArn()),
		allow("ReadSegments", "s3:GetObjectVersion").on(segments).wide("each segment has its own key"),
		allow("ReadThePublicKey", "kms:GetPublicKey").on(key),
	}
	f.grant(readSealed...)
	f.grant(
		allow("ReadTheAuditStream", "dynamodb:DescribeStream", "dynamodb:GetShardIterator", "dynamodb:GetRecords").on(stream),
		allow("FindTheStream", "dynamodb:ListStreams").on("*").wide("the action takes no resource, and Lambda demands it"),
		c.readLog(),
		c.state("UpdateTheSealIndex", []string{"dynamodb:GetItem", "dynamodb:Query", "dynamodb:UpdateItem"}, seal.Partition, seal.Partition+"/*"),
		allow("SignCheckpointsAndReceipts", "kms:Sign").on(key),
		allow("AddSegments", "s3:PutObject").on(segments).wide("each segment has its own key"),
	)
	c.auditor.grant(readSealed...)
	c.auditor.grant(
		c.state("FindSealedEntries", []string{"dynamodb:Query"}, seal.Partition+"/*"),
		allow("AskForReceipts", "lambda:InvokeFunction").on(c.functionARN(stack.Seal)+":"+schema.ReceiptAlias),
	)

	// A failed batch is sent again until the stream drops it, after a day.
	awslambda.NewCfnEventSourceMapping(c.scope, new("SealStream"), &awslambda.CfnEventSourceMappingProps{
		FunctionName: f.lambda.FunctionName(), EventSourceArn: &stream, StartingPosition: new("TRIM_HORIZON"),
		BatchSize: new(500.0), MaximumBatchingWindowInSeconds: new(sealWindow.Seconds()),
	})
	awslambda.NewCfnAlias(c.scope, new("ReceiptAlias"), &awslambda.CfnAliasProps{
		FunctionName: f.lambda.FunctionName(), Name: new(schema.ReceiptAlias), FunctionVersion: new("$LATEST"),
	})
	c.watchSeal(f)
	c.output(schema.OutputLogBucket, *bucket.BucketName(), "The sealed log, under Object Lock")
	c.output(schema.OutputLogKey, key, "Signs checkpoints and receipts")
}

// logKey makes the signing key, and returns its ARN. Administrators manage it, and cannot sign with it.
func (c *builder) logKey(sealer string) string {
	key := awskms.NewCfnKey(c.scope, new("LogSigningKey"), &awskms.CfnKeyProps{
		Description: new("Signs the audit log of " + c.name), KeySpec: new("ECC_NIST_P256"), KeyUsage: new("SIGN_VERIFY"),
		KeyPolicy: document(
			allow("IamDecides", "kms:*").on("*").to(c.iamARN("root")),
			deny("OnlyTheSealerSigns", "kms:Sign").on("*").to("*").when("ArnNotEquals", "aws:PrincipalArn", sealer),
		),
	})
	key.ApplyRemovalPolicy(kept, nil)
	return *key.AttrArn()
}

// logBucket makes a bucket to which only the sealer adds, and in which nothing is replaced.
func (c *builder) logBucket(sealer string) awss3.Bucket {
	lock, lockFor := awss3.ObjectLockRetention_Governance, awscdk.Duration_Days(new(float64(days(c.config.Audit.LockFor.Std()))))
	if c.config.Audit.Lock == "compliance" {
		lock = awss3.ObjectLockRetention_Compliance
	}
	bucket := c.bucket("SealedLog", &awss3.BucketProps{RemovalPolicy: kept, Versioned: new(true), ObjectLockDefaultRetention: lock(lockFor)})
	all := objects(bucket, "*")
	for _, r := range []rule{
		deny("OnlyTheSealerWrites", "s3:PutObject").on(all).when("ArnNotEquals", "aws:PrincipalArn", sealer),
		deny("NothingIsReplaced", "s3:PutObject").on(all).when("Null", "s3:if-none-match", "true"),
		deny("NothingIsRemoved", "s3:DeleteObject", "s3:DeleteObjectVersion", "s3:BypassGovernanceRetention").on(all),
	} {
		bucket.AddToResourcePolicy(awsiam.PolicyStatement_FromJson(r.to("*").statement()))
	}
	bucket.Policy().ApplyRemovalPolicy(kept)
	return bucket
}

func (c *builder) watchSeal(f *function) {
	const verify = "`cordon audit verify` names the entries."
	c.alarm("Tampering", "An audit entry was changed, removed or forged, or the sealed log is damaged. "+verify, c.metric(schema.MetricTampering, "Sum"))
	c.alarm("SealErrors", "The seal function failed, and Lambda is trying again. Read its log.", f.lambda.MetricErrors(nil))
	// Lambda's own measure of the lag still comes when the function cannot start.
	behind := f.lambda.Metric(new("IteratorAge"), &cw.MetricOptions{Statistic: new("Maximum")})
	c.alarmWith("SealLag", &cw.AlarmProps{
		AlarmDescription: new("Entries have waited over five minutes for their seal. Read the seal function's log. " + verify),
		Metric:           behind, Threshold: new(float64(sealLag.Milliseconds())), EvaluationPeriods: new(1.0),
		ComparisonOperator: cw.ComparisonOperator_GREATER_THAN_THRESHOLD, TreatMissingData: cw.TreatMissingData_NOT_BREACHING,
	})
	// Nothing above comes once the stream stops feeding the function, so the sweep looks for itself.
	c.sweep.grant(c.state("SeeWhatIsSealed", []string{"dynamodb:Query"}, seal.Partition+"/*"))
	unsealed := c.metric(schema.MetricUnsealed, "Maximum")
	c.alarmWith("SealStopped", &cw.AlarmProps{
		AlarmDescription: new("An entry over five minutes old has no seal. Check that the seal function's trigger is enabled. " + verify),
		Metric:           unsealed, Threshold: new(float64(sealLag.Milliseconds())), EvaluationPeriods: new(1.0),
		ComparisonOperator: cw.ComparisonOperator_GREATER_THAN_THRESHOLD, TreatMissingData: cw.TreatMissingData_IGNORE,
	})
	c.chart("Wait for a seal (ms)", c.metric(schema.MetricLag, "Maximum"), behind, unsealed)
	c.chart("Audit log", c.metric(schema.MetricSealed, "Sum"), c.metric(schema.MetricTampering, "Sum"))
}
