package infra_test

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func TestLeastPrivilege(t *testing.T) {
	hold(t, []property{{
		"an agent can invoke its task's alias and nothing else",
		func(t template, f *faults) {
			for _, task := range []string{"default", "payroll", "report"} {
				f.same(task+"'s caller policy", lines(t.document("CallerPolicy-"+task)),
					"Allow lambda:InvokeFunction on arn:aws:lambda:REGION:ACCOUNT:function:cordon-test-run:"+task)
				alias := t["Alias-"+task]
				f.is(task+"'s alias", []any{alias["FunctionName"], alias["Name"]}, `["{RunFunction}","`+task+`"]`)
			}
		},
		map[string]func(template){
			"grant every alias": amend("CallerPolicy-report", "RunTheTask", "Resource", `"arn:aws:lambda:REGION:ACCOUNT:function:cordon-test-run:*"`),
		},
	}, {
		"every right is a named row with exact actions",
		func(t template, f *faults) {
			f.same("policies outside the tables", slices.Concat(t.of("AWS::IAM::Policy"), t.of("AWS::IAM::RolePolicy")))
			f.same("custom resources", slices.Concat(t.of("Custom::"), t.of("AWS::CloudFormation::")))
			for _, id := range t.principals() {
				f.need(t[id]["ManagedPolicyArns"] == nil && len(t[id].objects("Policies")) <= 1, "%s has a second policy", id)
				for _, s := range t.document(id).objects("Statement") {
					exact := s["NotAction"] == nil && s["NotResource"] == nil && !strings.Contains(s.text("Action"), "*")
					f.need(s["Sid"] != nil && (exact || s.text("Effect") == "Deny"), "%s has the row %v", id, s)
				}
			}
			f.same("those that can change IAM or a function", t.holders("", "iam:Put", "iam:Attach", "iam:Pass", "iam:Create", "iam:Update", "lambda:Update", "lambda:Add"))
		},
		map[string]func(template){
			"use a CDK grant":       add(`{"Type":"AWS::IAM::Policy"}`),
			"attach an AWS policy":  set("RunRole", `["arn:aws:iam::aws:policy/ReadOnlyAccess"]`, "ManagedPolicyArns"),
			"allow a whole service": amend("RunRole", "ReadChains", "Action", `"dynamodb:*"`),
			"let a role pass roles": grant("RunRole", `{"Sid":"X","Effect":"Allow","Action":"iam:PassRole","Resource":"*"}`),
		},
	}, {
		"each trusted function has its own role, outside the VPC",
		func(t template, f *faults) {
			for _, id := range t.of("AWS::Lambda::Function") {
				if !slices.Contains(t.sandboxes(), id) {
					f.is(id+"'s role and network", []any{t[id]["Role"], t[id]["VpcConfig"]}, `["{`+strings.TrimSuffix(id, "Function")+`Role.Arn}",null]`)
				}
			}
		},
		map[string]func(template){"share a role": set("SweepFunction", `"{RunRole.Arn}"`, "Role")},
	}, {
		"the state table is granted by partition",
		func(t template, f *faults) {
			for _, id := range t.holders("{StateTable.Arn}", "dynamodb:") {
				for _, s := range t.document(id).objects("Statement") {
					partitions := s.texts("Condition", "ForAllValues:StringLike", "dynamodb:LeadingKeys")
					// A scan names no partition, so it would pass that condition.
					narrow := len(partitions) > 0 && !slices.Contains(partitions, "*") && !slices.Contains(s.texts("Action"), "dynamodb:Scan")
					f.need(narrow || !strings.Contains(s.text("Resource"), "{StateTable.Arn}"), "%s has all of it by %s", id, s["Sid"])
				}
			}
		},
		map[string]func(template){
			"drop the condition": amend("RunRole", "TrackRuns", "Condition", ""),
			"allow a scan":       amend("RunRole", "TrackRuns", "Action", `"dynamodb:Scan"`),
		},
	}, {
		"only the effect function reads a target's secret, and only the review function records an approval",
		func(t template, f *faults) {
			f.same("those that read a secret", t.holders("", "secretsmanager:Get", "secretsmanager:BatchGet"), "EffectRole")
			var approving []string
			for _, id := range t.holders("{StateTable.Arn}", "dynamodb:") {
				for _, s := range t.document(id).objects("Statement") {
					covers := func(pattern string) bool { return must(path.Match(pattern, "approvals")) }
					writes := strings.Contains(s.text("Action"), "UpdateItem") || strings.Contains(s.text("Action"), "PutItem")
					if writes && slices.ContainsFunc(s.texts("Condition", "ForAllValues:StringLike", "dynamodb:LeadingKeys"), covers) {
						approving = append(approving, id)
					}
				}
			}
			f.same("those that write an approval", approving, "ReviewRole")
		},
		map[string]func(template){
			"let the supervisor read secrets": grant("RunRole", `{"Sid":"X","Effect":"Allow","Action":"secretsmanager:GetSecretValue","Resource":"*"}`),
			"let the effect function approve": amend("EffectRole", "SeeApprovals", "Action", `"dynamodb:UpdateItem"`),
			"widen a partition's pattern":     amend("RunRole", "TrackRuns", "Condition", `{"ForAllValues:StringLike":{"dynamodb:LeadingKeys":"a*"}}`),
		},
	}, {
		"an auditor changes nothing",
		func(t template, f *faults) {
			for _, s := range t.document("AuditorPolicy").objects("Statement") {
				for _, action := range s.texts("Action") {
					_, verb, _ := strings.Cut(action, ":")
					reads := func(prefix string) bool { return strings.HasPrefix(verb, prefix) }
					f.need(slices.ContainsFunc([]string{"Get", "BatchGet", "List", "Describe", "Query", "Scan", "ConditionCheck"}, reads) ||
						s.text("Resource") == "arn:aws:lambda:REGION:ACCOUNT:function:cordon-test-seal:receipt", "an auditor has %s", action)
				}
			}
		},
		map[string]func(template){"let one append": amend("AuditorPolicy", "ReadChains", "Action", `"dynamodb:PutItem"`)},
	}, {
		"every role has the boundary, and the tags",
		func(t template, f *faults) {
			for _, id := range t.of("AWS::IAM::Role") {
				f.is(id+"'s boundary", t[id]["PermissionsBoundary"], `"arn:aws:iam::ACCOUNT:policy/acme-boundary"`)
			}
			for _, id := range slices.Concat(t.of("AWS::IAM::Role"), t.of("AWS::Lambda::Function"), t.of("AWS::DynamoDB::"), []string{"Vpc", "Blobs"}) {
				f.is(id+"'s tags", t[id]["Tags"], `[{"Key":"cordon:stack","Value":"cordon-test"},{"Key":"team","Value":"platform"}]`)
			}
		},
		map[string]func(template){"miss a role": set("FlowLogRole", "", "PermissionsBoundary"), "miss a tag": set("Vpc", "", "Tags")},
	}})
}

func TestTheLogLasts(t *testing.T) {
	hold(t, []property{{
		"it outlives the stack and can be restored",
		func(t template, f *faults) {
			for _, id := range []string{"StateTable", "Blobs"} {
				f.is(id+"'s fate", []any{t[id]["DeletionPolicy"], t[id]["UpdateReplacePolicy"]}, `["RetainExceptOnCreate","Retain"]`)
			}
			f.is("the audit table's fate", []any{t["AuditTable"]["DeletionPolicy"], t["AuditTable"]["UpdateReplacePolicy"]}, `["Retain","Retain"]`)
			for _, id := range t.of("AWS::DynamoDB::") {
				f.is(id+"'s recovery", t[id].at("PointInTimeRecoverySpecification", "PointInTimeRecoveryEnabled"), "true")
			}
			f.is("the audit table's protection and expiry", []any{t["AuditTable"]["DeletionProtectionEnabled"], t["AuditTable"]["TimeToLiveSpecification"]}, "[true,null]")
			f.is("the days that blobs are kept", t["Blobs"].at("LifecycleConfiguration", "Rules", 0, "ExpirationInDays"), "90")
		},
		map[string]func(template){
			"delete it with the stack": set("AuditTable", `"Delete"`, "DeletionPolicy"),
			"turn recovery off":        set("StateTable", "", "PointInTimeRecoverySpecification"),
			"let entries expire":       set("AuditTable", `{"Enabled":true}`, "TimeToLiveSpecification"),
		},
	}, {
		"nobody can update or delete an entry, or delete a blob",
		func(t template, f *faults) {
			f.same("those that can change the table", t.holders("{AuditTable.Arn}", "dynamodb:Update", "dynamodb:Delete", "dynamodb:BatchWrite", "dynamodb:PartiQL"))
			f.same("those that can delete a blob", t.holders("{Blobs.Arn}", "s3:Delete", "s3:PutLifecycle", "s3:PutBucket"))
		},
		map[string]func(template){
			"let the sweep delete entries": amend("SweepRole", "AppendToChains", "Action", `"dynamodb:DeleteItem"`),
			"let a run delete blobs":       amend("RunRole", "WriteBlobs", "Action", `"s3:DeleteObject"`),
		},
	}, {
		"every alarm tells someone",
		func(t template, f *faults) {
			for _, id := range t.of("AWS::CloudWatch::Alarm") {
				f.is(id+"'s actions", t[id]["AlarmActions"], `["{Alarms}"]`)
				f.need(strings.Contains(t["Dashboard"].text("DashboardBody"), "{"+id+".Arn}"), "%s is not on the dashboard", id)
			}
			f.is("the address", t["Alarms/oncall@example.com"]["TopicArn"], `"{Alarms}"`)
			f.need(slices.Contains(lines(t.document("AlarmsPolicy")),
				"Allow by map[Service:cloudwatch.amazonaws.com] sns:Publish on {Alarms} if StringEquals aws:SourceAccount ACCOUNT"), "CloudWatch cannot publish")
		},
		map[string]func(template){
			"silence an alarm":    set("RunsLostAlarm", "", "AlarmActions"),
			"shut CloudWatch out": revoke("AlarmsPolicy", "ThisAccountPublishes"),
		},
	}})
}
