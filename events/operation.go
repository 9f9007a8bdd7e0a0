package events

// Operation is one thing that a task may ask of a target.
type Operation struct {
	Name string `json:"name"`
	// Kind is the kind of action, such as KindAPICall.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Request is a pattern such as "GET /v1/charges/{id}".
	Request string `json:"request,omitempty"`
	// Key takes its place for other kinds: the request's key, such as a tool's name.
	Key     string           `json:"key,omitempty"`
	GraphQL bool             `json:"graphql,omitempty"`
	Inputs  []OperationInput `json:"inputs"`
	// OtherFields may be sent beside the inputs. With AnyOtherField, so may any other.
	OtherFields   []string `json:"other_fields,omitempty"`
	AnyOtherField bool     `json:"any_other_field,omitempty"`
	// Cost is what a call reserves of the budget, in dollars.
	Cost  float64         `json:"cost,omitempty"`
	Limit *OperationLimit `json:"limit,omitempty"`
}

// OperationInput is a value of a request that policies see.
type OperationInput struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Optional bool   `json:"optional,omitempty"`
	// From is a JSONPath, and In is "query" or "body", where the configuration gives them.
	From string `json:"from,omitempty"`
	In   string `json:"in,omitempty"`
}

// OperationLimit caps the sum of an input, or without Sum the number of calls.
type OperationLimit struct {
	Sum    string   `json:"sum,omitempty"`
	PerRun *float64 `json:"per_run,omitempty"`
	PerDay *float64 `json:"per_day,omitempty"`
	// LeftToday is what remains of PerDay, which all tasks share.
	LeftToday *float64 `json:"left_today,omitempty"`
}
