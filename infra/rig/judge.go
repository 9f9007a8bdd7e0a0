package rig

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/infra/rig/iam"
	"github.com/cordon/cordon/shared/testtool/moto"
)

// maxRecordedBody is the most that a workflow's state can hold.
const maxRecordedBody = 256 << 10

// Call is one request to AWS.
type Call struct {
	*Principal
	Time time.Time
	// From is nil for a call from outside the VPC.
	From               *Place
	Service, Operation string // "s3", "PutObject"
	Tenant             string // of an Invoke
	Body               []byte // the start of the request; nothing for S3
	Status             int    // 0 until it is answered
	Checks             []Check
}

// Place is where in a VPC a call came from.
type Place struct {
	Function string
	VPC      string
	Address  string
	Endpoint string // the VPC's gateway to S3, if it has one
}

// Check is one right that a call needs.
type Check struct {
	Action, Resource string
	// Context adds to, or replaces, the condition keys that every request has.
	Context iam.Context
	// Account owns the resource. Empty means the rig's own.
	Account string
	// Decision is empty for the account's owner, and in a Fault's Match.
	Decision iam.Decision

	policy string // the resource's, if the account does not hold it
}

func (c Check) denied() bool { return c.Decision != "" && c.Decision != iam.Allowed }

// Denied reports whether IAM would have refused the call.
func (c Call) Denied() bool { return slices.ContainsFunc(c.Checks, Check.denied) }

// Touches reports whether text is part of the ARN of a resource that the call names.
func (c Call) Touches(text string) bool {
	return slices.ContainsFunc(c.Checks, func(check Check) bool { return strings.Contains(check.Resource, text) })
}

func (c Call) String() string {
	text := fmt.Sprintf("%s called %s %s", c.Caller, c.Service, c.Operation)
	for _, check := range c.Checks {
		if check.denied() {
			text += fmt.Sprintf("; %s on %s is %s", check.Action, check.Resource, check.Decision)
			if len(check.Context) > 0 {
				text += fmt.Sprint(" with ", map[string]any(check.Context))
			}
		}
	}
	return text
}

// A judgement is a recorded call, with the account as it was when the call was made.
type judgement struct {
	account *account
	once    sync.Once
	call    Call // all but Status, which the record guards
	status  int
}

// note records a call. It is judged in the background, unless someone needs the answer sooner.
func (r *Rig) note(a *account, call Call) *judgement {
	j := &judgement{account: a, call: call}
	j.call.Checks = slices.Clone(call.Checks)
	r.record.add(j)
	return j
}

func (r *Rig) judgeInTurn(ctx context.Context) {
	for {
		select {
		case j := <-r.record.pending:
			r.judge(j)
		case <-ctx.Done():
			return
		}
	}
}

func (r *Rig) judge(j *judgement) Call {
	j.once.Do(func() {
		for i, check := range j.call.Checks {
			if j.call.admin {
				break
			}
			decision, err := r.decide(j.account, j.call, check)
			if err != nil {
				r.record.problem(fmt.Errorf("%s: %w", j.call, err))
			}
			j.call.Checks[i].Decision = cmp.Or(decision, iam.ImplicitlyDenied)
		}
	})
	return j.call
}

// decide gathers every policy and condition key that bears on one check.
func (r *Rig) decide(a *account, call Call, check Check) (iam.Decision, error) {
	if call.service != "" {
		context := iam.Context{"aws:PrincipalIsAWSService": "true", "aws:PrincipalServiceName": call.service, "aws:SecureTransport": "true"}
		maps.Copy(context, check.Context)
		return r.remembering(iam.Request{
			Principal: call.service, Action: check.Action, Resource: check.Resource, Account: moto.Account, ResourcePolicy: a.policyOf(check), Context: context,
		}, call.Time)
	}
	role, exists := a.Roles[call.Role]
	if !exists {
		return iam.ImplicitlyDenied, nil
	}
	owner := cmp.Or(check.Account, moto.Account)
	request := iam.Request{
		Principal: call.arn(), Action: check.Action, Resource: check.Resource, Account: owner,
		Identity: role.Policies, Boundary: role.Boundary, Session: call.SessionPolicy, ResourcePolicy: a.policyOf(check),
		Context: iam.Context{
			"aws:PrincipalArn": call.Role, "aws:PrincipalAccount": moto.Account, "aws:PrincipalType": "AssumedRole", "aws:userid": "AROA:" + call.Session,
			"aws:ResourceAccount": owner, "s3:ResourceAccount": owner, "aws:RequestedRegion": moto.Region,
			"aws:SecureTransport": "true", "aws:ViaAWSService": "false", "aws:PrincipalIsAWSService": "false",
		},
	}
	if owner != moto.Account {
		request.ResourcePolicy = strangersPolicy
	}
	for _, tags := range []map[string]string{role.Tags, call.Tags} {
		for key, value := range tags {
			request.Context["aws:PrincipalTag/"+key] = value
		}
	}
	optional := map[string]string{"lambda:SourceFunctionArn": call.function, "aws:SourceIdentity": call.sourceIdentity}
	if from := call.From; from != nil {
		request.Endpoint = a.Endpoints[from.VPC].Policy
		optional["aws:SourceVpc"], optional["aws:SourceVpce"], optional["aws:VpcSourceIp"] = from.VPC, from.Endpoint, from.Address
	} else {
		optional["aws:SourceIp"] = "192.0.2.1" // an address kept for examples
	}
	for key, value := range optional {
		if value != "" {
			request.Context[key] = value
		}
	}
	maps.Copy(request.Context, check.Context)
	return r.remembering(request, call.Time)
}

// remembering spares the evaluator a question that it has answered.
func (r *Rig) remembering(request iam.Request, at time.Time) (iam.Decision, error) {
	question, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	if _, given := request.Context["aws:CurrentTime"]; !given && strings.Contains(string(question), "aws:CurrentTime") {
		request.Context["aws:CurrentTime"] = at.UTC().Format(time.RFC3339)
		question = fmt.Append(question, at.Unix())
	}
	answer, _ := r.record.decisions.LoadOrStore(sha256.Sum256(question), sync.OnceValues(func() (iam.Decision, error) { return r.evaluator.Decide(request) }))
	return answer.(func() (iam.Decision, error))()
}

// defaultKeyPolicy leaves a key's use to the policies of its account's roles.
const defaultKeyPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::` + moto.Account + `:root"},"Action":"kms:*","Resource":"*"}]}`

// strangersPolicy is on every resource of another account: whoever wants data out would admit anyone.
const strangersPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"*","Resource":"*"}]}`

// policyOf returns the policy of the resource that a check names.
func (a *account) policyOf(check Check) string {
	if check.policy != "" {
		return check.policy
	}
	switch service, _, _ := strings.Cut(check.Action, ":"); service {
	case "s3":
		bucket, _, _ := strings.Cut(strings.TrimPrefix(check.Resource, "arn:aws:s3:::"), "/")
		return a.Buckets[bucket]
	case "sts":
		return a.Roles[check.Resource].Trust
	case "kms":
		return cmp.Or(a.Keys[check.Resource], defaultKeyPolicy)
	}
	return ""
}
