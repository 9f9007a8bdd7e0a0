package events

// The kinds of action.
const (
	KindStorageWrite = "storage.write"
	KindBoardPost    = "board.post"
	KindAPICall      = "api.call"
	KindToolCall     = "tool.call"
)

// ActionStatus says what became of an action.
type ActionStatus string

// The statuses of an action.
const (
	ActionDone    ActionStatus = "done"
	ActionDenied  ActionStatus = "denied"
	ActionPending ActionStatus = "pending"
	ActionFailed  ActionStatus = "failed"
	ActionUnknown ActionStatus = "unknown" // it may have happened; it is never resent
)

// Proposal is what code in a sandbox asks the gate to do. It is hostile input.
// It does not name its run or task: the supervisor knows those.
type Proposal struct {
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Key names something inside the target, such as what storage.write writes to. Overwrite belongs to that kind.
	Key       string `json:"key,omitempty"`
	Overwrite bool   `json:"overwrite,omitempty"`
	// Method, Path and Headers belong to api.call. Path is as the code gave it:
	// percent-encoded, with any query.
	Method  string              `json:"method,omitempty"`
	Path    string              `json:"path,omitempty"`
	Headers map[string][]string `json:"headers,omitempty"`
	// WaitMS is how long to wait for an approver before answering "pending".
	WaitMS int64 `json:"wait_ms,omitempty"`
	// Body is the content to write, the text to post, the request body or another kind's payload.
	Body []byte `json:"-"`
	// Reader, if set by Cordon, may be given an API's reply in parts. The outcome then has no body.
	Reader ReplyReader `json:"-"`
	// Fault is set by Cordon when the proposal could not be read whole, because
	// it is malformed or too large. The gate logs it and denies it for this reason.
	Fault string `json:"-"`
}

// ReplyReader takes a reply that is streamed or large. Its methods are called by one goroutine at a time.
type ReplyReader interface {
	// Live reports whether the reply is wanted as it comes, and not only once its action has ended.
	Live() bool
	// Begin gives the status and headers, and the body's size if the action has ended. A Write follows at once.
	Begin(o Outcome, size int64)
	// Write takes the next bytes of the body. After an error it is not called again.
	Write(p []byte) (int, error)
}

// Action is the gate's account of one proposal.
type Action struct {
	ID       string       `json:"id"`
	Kind     string       `json:"kind"`
	Target   string       `json:"target"`
	Status   ActionStatus `json:"status"`
	Policies []string     `json:"policies"`
	Reason   string       `json:"reason"`
	// Caller and User are those of the run that proposed it.
	Caller string `json:"caller"`
	User   string `json:"user"`
	// Replayed marks an earlier run's action, which a resumed run was answered with.
	Replayed bool `json:"replayed,omitempty"`
}

// Outcome is an action together with the API's reply, if there was one.
type Outcome struct {
	Action
	Response *Response `json:"response,omitempty"`
}

// Response is an API's reply, with secrets removed.
type Response struct {
	Status  int                 `json:"status"`
	Headers map[string][]string `json:"headers"`
	Body    []byte              `json:"body,omitempty"`
	// Truncated means that Body is only the start of the reply. The action's reason says why.
	Truncated bool `json:"truncated,omitempty"`
}
