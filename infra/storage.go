package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/stack"
)

// kept outlives the stack, unless the stack's first deployment fails.
const kept = awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE

func (c *builder) addStorage() {
	key := func(name string, kind awsdynamodb.AttributeType) *awsdynamodb.Attribute {
		return &awsdynamodb.Attribute{Name: &name, Type: kind}
	}
	c.auditTable = c.table("AuditTable", &awsdynamodb.TableProps{
		PartitionKey: key(schema.PartitionKey, awsdynamodb.AttributeType_STRING), SortKey: key(schema.SortKey, awsdynamodb.AttributeType_NUMBER),
		Stream: awsdynamodb.StreamViewType_NEW_AND_OLD_IMAGES, DeletionProtection: new(true),
	})
	// Its protection would refuse the delete of a roll-back, and leave the stack stuck.
	c.auditTable.ApplyRemovalPolicy(awscdk.RemovalPolicy_RETAIN)
	c.stateTable = c.table("StateTable", &awsdynamodb.TableProps{
		PartitionKey: key(schema.PartitionKey, awsdynamodb.AttributeType_STRING), SortKey: key(schema.SortKey, awsdynamodb.AttributeType_STRING),
		TimeToLiveAttribute: new(schema.TTL),
	})

	day := awscdk.Duration_Days(new(1.0))
	retention := awscdk.Duration_Days(new(float64(days(c.config.Audit.Retention.Std()))))
	c.blobs = c.bucket("Blobs", &awss3.BucketProps{RemovalPolicy: kept, LifecycleRules: &[]*awss3.LifecycleRule{
		{Id: new("retention"), Prefix: new(schema.BlobRoot), Expiration: retention},
		{Id: new("transfers"), Prefix: new(stack.TransferRoot), Expiration: day},
		{Id: new("unfinished"), AbortIncompleteMultipartUploadAfter: day},
	}})
	// Unversioned, so that deleting a run's prefix leaves nothing.
	c.mailbox = c.bucket("Mailbox", &awss3.BucketProps{RemovalPolicy: awscdk.RemovalPolicy_DESTROY, LifecycleRules: &[]*awss3.LifecycleRule{
		{Id: new("leftovers"), Expiration: day, AbortIncompleteMultipartUploadAfter: day},
	}})

	c.output(stack.OutputAuditTable, *c.auditTable.TableName(), "The audit log's chains")
	c.output(stack.OutputStateTable, *c.stateTable.TableName(), "Open runs, actions, budgets and the pause switch")
	c.output(stack.OutputBlobBucket, *c.blobs.BucketName(), "Code, output and payloads, by hash")
	c.output(stack.OutputMailboxBucket, *c.mailbox.BucketName(), "The channel between each run and its supervisor")
}

func (c *builder) table(id string, props *awsdynamodb.TableProps) awsdynamodb.Table {
	props.BillingMode, props.RemovalPolicy = awsdynamodb.BillingMode_PAY_PER_REQUEST, kept
	props.PointInTimeRecoverySpecification = &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)}
	return awsdynamodb.NewTable(c.scope, &id, props)
}

// bucket makes a private, encrypted bucket that takes only TLS.
func (c *builder) bucket(id string, props *awss3.BucketProps) awss3.Bucket {
	props.BlockPublicAccess, props.ObjectOwnership = awss3.BlockPublicAccess_BLOCK_ALL(), awss3.ObjectOwnership_BUCKET_OWNER_ENFORCED
	props.Encryption, props.EnforceSSL = awss3.BucketEncryption_S3_MANAGED, new(true)
	bucket := awss3.NewBucket(c.scope, &id, props)
	suppress(bucket, "AwsSolutions-S1", "The audit log records each run and action. Access logs would also keep object names that untrusted code chose.")
	return bucket
}

// logGroup makes a log group that goes when the stack does.
func (c *builder) logGroup(id string) awslogs.LogGroup {
	retention := awslogs.RetentionDays_ONE_MONTH
	if c.props.Stage == "prod" {
		retention = awslogs.RetentionDays_ONE_YEAR
	}
	return awslogs.NewLogGroup(c.scope, &id, &awslogs.LogGroupProps{Retention: retention, RemovalPolicy: awscdk.RemovalPolicy_DESTROY})
}

// objects names the keys of a bucket that match a pattern.
func objects(bucket awss3.IBucket, pattern string) string { return *bucket.BucketArn() + "/" + pattern }

// bucketARN names a bucket that the configuration names.
func (c *builder) bucketARN(name string) string { return "arn:" + c.partition + ":s3:::" + name }

// The rules below are the rights that an audit.Store needs, one for each use.

func (c *builder) readLog() rule {
	return allow("ReadChains", "dynamodb:Query").on(*c.auditTable.TableArn())
}

// appendLog needs readLog beside it, to find a chain's head.
func (c *builder) appendLog() rule {
	return allow("AppendToChains", "dynamodb:PutItem").on(*c.auditTable.TableArn())
}

// state allows actions on the named partitions of the state table. A name may end in *.
func (c *builder) state(name string, actions []string, partitions ...string) rule {
	return allow(name, actions...).on(*c.stateTable.TableArn()).when("ForAllValues:StringLike", "dynamodb:LeadingKeys", partitions...)
}

func (c *builder) readState(name string, partitions ...string) rule {
	return c.state(name, []string{"dynamodb:GetItem", "dynamodb:Query", "dynamodb:ConditionCheckItem"}, partitions...)
}

// keepState allows reading as well as writing.
func (c *builder) keepState(name string, partitions ...string) rule {
	return c.state(name, []string{
		"dynamodb:GetItem", "dynamodb:Query", "dynamodb:ConditionCheckItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem",
	}, partitions...)
}

func (c *builder) readBlobs() rule {
	return allow("ReadBlobs", "s3:GetObject").on(objects(c.blobs, schema.BlobRoot+"*")).wide("a blob's key is its hash")
}

func (c *builder) writeBlobs() rule {
	return allow("WriteBlobs", "s3:PutObject").on(objects(c.blobs, schema.BlobRoot+"*")).wide("a blob's key is its hash")
}

// readSmallBlobs goes with readBlobs: a small blob is an item of the state table.
func (c *builder) readSmallBlobs() rule {
	return c.state("ReadSmallBlobs", []string{"dynamodb:GetItem", "dynamodb:Query"}, schema.BlobPartition+"*")
}

func (c *builder) writeSmallBlobs() rule {
	return c.state("WriteSmallBlobs", []string{"dynamodb:UpdateItem"}, schema.BlobPartition+"*")
}

// missBlobs makes S3 answer 404, and not 403, for a blob that has expired.
func (c *builder) missBlobs() rule {
	return allow("Get404ForAMissingBlob", "s3:ListBucket").on(*c.blobs.BucketArn())
}

// days rounds up, since S3 counts in whole days.
func days(d time.Duration) int64 { return int64((d-1)/(24*time.Hour)) + 1 }
