package events

import "time"

// Status says how a run ended.
type Status string

// The statuses of a run.
const (
	StatusOK          Status = "ok"
	StatusError       Status = "error" // a non-zero exit or a signal
	StatusTimeout     Status = "timeout"
	StatusOutOfMemory Status = "out_of_memory"
	StatusLost        Status = "lost" // Cordon cannot know
	// StatusRunning appears only when a run that has not ended is looked up.
	StatusRunning Status = "running"
)

// Result is what one run produced.
type Result struct {
	RunID  string `json:"run_id"`
	Task   string `json:"task"`
	Status Status `json:"status"`
	// Caller is who sent the run, if that was verified, and User is whom they said it serves.
	Caller string `json:"caller"`
	User   string `json:"user"`
	// ExitCode is the code's own, or 128 plus the signal that ended it. It is
	// 124 on a timeout, 137 out of memory, 130 if cancelled and 125 if lost.
	ExitCode int `json:"exit_code"`
	// Reason explains a status that the code did not choose.
	Reason          string `json:"reason,omitempty"`
	DurationMS      int64  `json:"duration_ms"`
	Stdout          string `json:"stdout"`
	Stderr          string `json:"stderr"`
	StdoutTruncated bool   `json:"stdout_truncated"`
	StderrTruncated bool   `json:"stderr_truncated"`
	// StdoutURL and StderrURL replace a stream that a Lambda payload cannot hold.
	StdoutURL    string        `json:"stdout_url,omitempty"`
	StderrURL    string        `json:"stderr_url,omitempty"`
	Files        []OutputFile  `json:"files"`
	FilesSkipped []SkippedFile `json:"files_skipped"`
	// FilesSkippedCount is how many were left out in all. FilesSkipped names the first 1,000.
	FilesSkippedCount int `json:"files_skipped_count"`
	// FilesDeleted are the inputs that the code removed. FilesDeletedURL replaces
	// a list that a Lambda payload cannot hold, and gives it as a JSON array.
	FilesDeleted    []string `json:"files_deleted"`
	FilesDeletedURL string   `json:"files_deleted_url,omitempty"`
	Actions         []Action `json:"actions"`
	Receipt         Receipt  `json:"receipt"`
	// Replayed is set when an idempotency key matched, or the run had been resumed
	// already, and this is the first request's result.
	Replayed bool `json:"replayed,omitempty"`
	// ResumedFrom is the run that this one goes on from, and ResumedBy the one that went on from it.
	ResumedFrom string `json:"resumed_from,omitempty"`
	ResumedBy   string `json:"resumed_by,omitempty"`
	// Divergence names the proposal with which a resumed run left the record.
	Divergence string `json:"divergence,omitempty"`
	// Next is set from when a run ends with pending actions until it is resumed.
	Next *Next `json:"next,omitempty"`
}

// The exit codes that Cordon gives when the code gave none.
const (
	ExitTimeout     = 124
	ExitLost        = 125
	ExitCancelled   = 130
	ExitOutOfMemory = 137
)

// OutputFile is a regular file that the code made or changed.
type OutputFile struct {
	Path    string `json:"path"`
	Size    int64  `json:"size"`
	SHA256  string `json:"sha256"`
	Content []byte `json:"content,omitzero"`
	// URL replaces Content that a Lambda payload cannot hold. It is short-lived.
	URL        string `json:"url,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

// SkippedFile is something in the working folder that was not returned.
type SkippedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Receipt names the entry that ended the run's audit chain.
type Receipt struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

// RunSummary is one row in a list of runs.
type RunSummary struct {
	RunID      string    `json:"run_id"`
	Task       string    `json:"task"`
	Language   Language  `json:"language"`
	Status     Status    `json:"status"`
	ExitCode   int       `json:"exit_code"`
	Started    time.Time `json:"started"`
	DurationMS int64     `json:"duration_ms"`
	// Drill marks the run of a drill's probe, which no agent asked for.
	Drill bool `json:"drill,omitempty"`
	// Project is empty on AWS, and for a run from before there were projects.
	Project string `json:"project,omitempty"`
	Caller  string `json:"caller"`
	User    string `json:"user"`
}

// Description tells an agent what a task allows.
type Description struct {
	Task        string     `json:"task"`
	Languages   []Language `json:"languages"`
	TimeoutMS   int64      `json:"timeout_ms"`
	MemoryBytes int64      `json:"memory_bytes"`
	DiskBytes   int64      `json:"disk_bytes"`
	Data        []string   `json:"data"`
	// Mounted is the data that is also the read-only folder data/NAME.
	Mounted []string `json:"mounted,omitempty"`
	Stores  []string `json:"stores"`
	Boards  []string `json:"boards"`
	APIs    []string `json:"apis"`
	// Targets lists those of the other kinds of action, each under its section's key.
	Targets map[string][]string `json:"targets,omitempty"`
	// Operations are all that may be asked of the targets that have any.
	Operations []Operation `json:"operations,omitempty"`
	// The budgets are in dollars, and absent when there is no limit.
	BudgetPerRun *float64 `json:"budget_per_run,omitempty"`
	BudgetPerDay *float64 `json:"budget_per_day,omitempty"`
}
