package rig

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/infra/rig/internal/wire"
	"github.com/cordon/cordon/shared/testtool/moto"
)

// The keys with which moto makes a state machine's task calls.
const (
	workflowKey    = "ASIAWORKFLOW"
	workflowSecret = "workflow"
)

// Principal is whoever holds one set of keys.
type Principal struct {
	// Caller is a function's or state machine's name. For keys from AssumeRole
	// it is the role's name, and for the account's owner "admin".
	Caller string
	Role   string // an ARN
	// Session, SessionPolicy and Tags are what AssumeRole was given.
	Session       string
	SessionPolicy string
	Tags          map[string]string

	admin           bool
	service         string // the host name of a service that calls in its own name
	function        string // the ARN of the function whose execution role this is
	sourceIdentity  string
	secret, token   string
	issued, expires time.Time
}

// execution is the code of a function, with its role's keys.
func execution(name, arn, role string) *Principal {
	return &Principal{Caller: name, Role: role, Session: name, function: arn}
}

func (p *Principal) arn() string {
	if p.admin {
		return "arn:aws:iam::" + moto.Account + ":user/admin"
	}
	return "arn:aws:sts::" + moto.Account + ":assumed-role/" + path.Base(p.Role) + "/" + p.Session
}

// issue gives p keys, and returns the access key.
func (r *Rig) issue(p *Principal, life time.Duration) string {
	key := "ASIA" + rand.Text()[:16]
	p.secret, p.token, p.issued = rand.Text()+rand.Text()[:14], rand.Text()+rand.Text(), time.Now()
	p.expires = p.issued.Add(life)
	r.principals.Store(key, p)
	return key
}

// authenticate returns who signed a request, or else the refusal.
func (r *Rig) authenticate(a *account, request *wire.Request) (*Principal, wire.Response) {
	var who *Principal
	switch request.AccessKey {
	case "":
		return nil, request.Denied("Access Denied: the request is not signed")
	case adminKey:
		who = &Principal{Caller: "admin", admin: true, secret: adminSecret}
	case workflowKey:
		// The keys do not say which machine is calling, so a stack's machines must share a role.
		for machine, p := range each[struct{ RoleArn string }](a, "AWS::StepFunctions::StateMachine") {
			who = &Principal{Caller: "workflow", Role: p.RoleArn, Session: machine.ID, secret: workflowSecret}
		}
	default:
		if found, ok := r.principals.Load(request.AccessKey); ok {
			who = found.(*Principal)
		}
	}
	if who == nil {
		return nil, request.Error(http.StatusForbidden, "InvalidAccessKeyId", "The access key does not exist.")
	}
	if !who.expires.IsZero() && time.Now().After(who.expires) {
		return nil, request.Error(http.StatusBadRequest, "ExpiredToken", "The provided token has expired.")
	}
	if err := request.Verify(who.secret, who.token); err != nil {
		return nil, request.Error(http.StatusForbidden, "SignatureDoesNotMatch", err.Error())
	}
	return who, wire.Response{}
}

var sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)

// sts is answered here because the rig must know each session's policy and tags.
func (r *Rig) sts(a *account, request *wire.Request, who *Principal) wire.Response {
	if request.Operation == "GetCallerIdentity" {
		return wire.XML(http.StatusOK, "<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>%s</Arn><UserId>%s</UserId><Account>%s</Account>"+
			"</GetCallerIdentityResult></GetCallerIdentityResponse>", who.arn(), "AROA:"+who.Session, moto.Account)
	}
	form := request.Form
	p := &Principal{Caller: path.Base(form.Get("RoleArn")), Role: form.Get("RoleArn"), Session: form.Get("RoleSessionName"),
		SessionPolicy: form.Get("Policy"), Tags: request.SessionTags(), sourceIdentity: form.Get("SourceIdentity")}
	p.admin = who.admin && strings.HasPrefix(p.Caller, "cdk-hnb659fds-") // The roles of CDK's bootstrap stack deploy for the owner.
	role, exists := a.Roles[p.Role]
	longest := role.MaxSeconds
	if !who.admin {
		longest = 3600 // One role is assuming another.
	}
	seconds, _ := strconv.Atoi(cmp.Or(form.Get("DurationSeconds"), "3600"))
	invalid := func(message string) wire.Response {
		return request.Error(http.StatusBadRequest, "ValidationError", message)
	}
	switch {
	case request.Operation != "AssumeRole" || !exists:
		return request.Denied(who.arn() + " cannot assume " + p.Role)
	case seconds < 900 || seconds > longest:
		return invalid("DurationSeconds must be from 900 to " + strconv.Itoa(longest))
	case !sessionName.MatchString(p.Session):
		return invalid("RoleSessionName must match " + sessionName.String())
	case len(p.SessionPolicy) > 2048:
		return invalid("Policy must have at most 2048 characters")
	case p.SessionPolicy != "" && !json.Valid([]byte(p.SessionPolicy)):
		return request.Error(http.StatusBadRequest, "MalformedPolicyDocument", "The policy is not JSON")
	}
	key := r.issue(p, time.Duration(seconds)*time.Second)
	return wire.XML(http.StatusOK, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
		"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials><AssumedRoleUser><Arn>%s</Arn><AssumedRoleId>%s</AssumedRoleId>"+
		"</AssumedRoleUser></AssumeRoleResult></AssumeRoleResponse>",
		key, p.secret, p.token, p.expires.UTC().Format(time.RFC3339), p.arn(), "AROA:"+p.Session)
}
