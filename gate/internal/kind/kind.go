// Package kind says what a kind of action must provide. Each kind is a package
// below this one, and one line in the gate's list.
package kind

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/egress"
	"github.com/cordon/cordon/gate/internal/login"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/config"
)

// Kind is one way out of the sandbox. Its functions are given only targets
// that the configuration defines.
type Kind struct {
	// Name is the Cedar action, and Resource the Cedar type of its targets.
	Name, Resource string
	// Section is the key that holds the targets, in the configuration and in a task.
	Section string
	// Config reads that section. It is nil for stores, boards and apis, which are fields of config.Config.
	Config config.Section
	// KeyName is the kind's word for a request's key, in a policy's test.
	// It is empty if its requests have none.
	KeyName string
	// JSON means that a payload is a JSON object, so a policy's test supplies one.
	JSON  bool
	Words Words
	// MaxBytes is the size of the largest payload.
	MaxBytes config.Size

	// Freeze makes a proposal canonical, or refuses it. It sets the request,
	// summary and cost, and touches neither network nor disk.
	Freeze func(*config.Config, events.Proposal) (action.Frozen, error)
	// Destination says where a target points now.
	Destination func(env Env, target string) (string, error)
	// Schema is what policies see of this kind alone, and Context gives its values.
	// Context may look at the payload only if JudgesPayload is set.
	Schema        policy.Fields
	Context       func(f action.Frozen, payload []byte) cedar.RecordMap
	JudgesPayload bool
	// Replies means that a target tells the code something, so context.seen lists it under Section.
	Replies bool
	// Recent means that policies are older than this kind. They need not be valid for it until it has a target.
	Recent bool
	// Discovery, if set, picks the actions that only ask what a target offers, and send
	// nothing that the code chose. They need no permit and no approver. A forbid denies them.
	Discovery func(context cedar.Record) bool
	// Operations compiles a target's operations, and Read finds a request among them.
	// Both are nil for a kind without operations, and the set is nil for a target without.
	Operations func(c *config.Config, target string) (*operation.Set, error)
	Read       func(set *operation.Set, r action.Request, payload []byte) (operation.Reading, error)

	// Needs says what Do uses for a target.
	Needs func(c *config.Config, target string) Needs
	// Ready, if set, refuses secrets that Do could not use.
	Ready func(c *config.Config, target string, secrets map[string]secret.Value) error
	// Do causes the effect. It makes one attempt.
	Do func(ctx context.Context, env Env, r action.Record, payload []byte) Result
}

// Targets returns the names that the configuration defines, in order.
func (k Kind) Targets(c *config.Config) []string { return c.Defined(k.Section) }

// Listed returns those that a task may use.
func (k Kind) Listed(t config.Task) []string { return t.Listed(k.Section) }

// Words tell a model and an approver of a kind.
type Words struct {
	// Heading comes before a task's targets in the MCP guide. The others show each language's call, with NAME for a target.
	Heading, Python, Node, Bash string
	// Intent says what an action does, such as "Post to team". Its request is empty if it could not be frozen.
	Intent func(action.Record) string
	// Key labels a request's key.
	Key string
	// Replier says what answers, if its replies are not HTTP's. Their status then only tells an error from a success.
	Replier string
}

// Calling is the Intent of a call. what may be empty.
func Calling(what, target string) string {
	if what == "" {
		return "Call " + target
	}
	return "Call " + what + " on " + target
}

// Needs is what the effects on one target use. On AWS, the rights of the gate's functions follow from it.
type Needs struct {
	Secrets []string
	// Address is the one of Secrets that says where the action goes, if one does.
	Address string
	// Store is the name of the store that is written to, if one is.
	Store   string
	Timeout time.Duration
}

// Env is the world outside the gate.
type Env struct {
	Config  *config.Config
	Secrets secret.Source
	Shelf   Shelf
	HTTP    *egress.Client
	Tokens  *login.Tokens
	// Reply is where Do may send a reply as it comes. Its Result then has no body.
	Reply ReplyWriter
}

// Login returns what the gate adds to an API's requests.
func (env Env) Login(ctx context.Context, api config.API) (login.Login, error) {
	return login.New(ctx, api, env.Secrets, env.HTTP, env.Tokens)
}

// ReplyWriter takes a reply from which the secrets have been removed.
type ReplyWriter interface {
	Begin(head events.Response)
	// Write takes the body. Its error says why the reply ends there.
	Write(p []byte) (int, error)
}

// Shelf is where the stores are: in folders or in S3.
type Shelf interface {
	// Locate says where a store is.
	Locate(name string, store config.Store) (string, error)
	// Put writes all of content or none of it, in one attempt. Without overwrite,
	// a key that exists gives fs.ErrExist.
	Put(ctx context.Context, name string, store config.Store, key string, content []byte, overwrite bool) error
}

// ShelfReader is a Shelf that can show an approver what a write would replace.
type ShelfReader interface {
	// Get reads at most limit bytes of a key. One that is free gives fs.ErrNotExist.
	Get(ctx context.Context, name string, store config.Store, key string, limit int64) (Object, error)
}

// Object is what a key holds.
type Object struct {
	Start []byte
	Size  int64
	// Modified may have been rounded down to a multiple of Precision.
	Modified  time.Time
	Precision time.Duration
}

// ErrUnknown is wrapped in a Shelf's error if the write may have happened.
var ErrUnknown = errors.New("it may have happened, and will not be sent again")

// Result is what came of an effect. It holds no secret.
type Result struct {
	Status events.ActionStatus
	Reason string
	// Sent means that the destination may have received the request, so its cost stays charged.
	Sent     bool
	Response *events.Response
}

// Failed is the Result of an effect that was never sent.
func Failed(err error) Result { return Result{Status: events.ActionFailed, Reason: err.Error()} }

// Broken is the Result of an HTTP exchange that gave no whole reply. It is
// failed only if nothing was sent, and done if the server gave its status.
func Broken(who string, err *egress.Error) Result {
	r := Result{Status: events.ActionFailed, Reason: fmt.Sprintf("%s %v", who, err), Sent: err.Sent}
	if err.Status != 0 {
		r.Status, r.Response = events.ActionDone, &events.Response{Status: err.Status, Headers: map[string][]string{}, Truncated: true}
	} else if err.Sent {
		r.Status, r.Reason = events.ActionUnknown, fmt.Sprintf("%s; %v", r.Reason, ErrUnknown)
	}
	return r
}
