package run

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/sandbox"
)

// The kinds of entry that the supervisor writes.
const (
	KindStarted   = "run.started"
	KindCancelled = "run.cancelled"
	KindEnded     = "run.ended"
)

// The partitions that the supervisor uses.
const (
	PartitionOpen = "open" // one item for each run that has not ended
	PartitionRuns = "runs" // one summary for each run
	// These two are followed by the task's name.
	PartitionIdempotency = "idempotency/"
	PartitionCounts      = "counts/"
)

// itemFormat is the version of the items below.
const itemFormat = 1

// Started is the data of a run.started entry.
type Started struct {
	// Project is empty on AWS, and in what was stored before there were projects.
	Project string `json:"project,omitempty"`
	Sender
	User string `json:"user"`

	Language     events.Language     `json:"language"`
	Filename     string              `json:"filename"`
	Display      bool                `json:"display,omitempty"`
	Code         Content             `json:"code"`
	Stdin        Content             `json:"stdin"`
	Files        FileList            `json:"files"`
	Limits       Limits              `json:"limits"`
	Sandbox      sandbox.Confinement `json:"sandbox"`
	PolicySHA256 string              `json:"policy_sha256,omitempty"`
	Drill        bool                `json:"drill,omitempty"`
	// Withheld is the task's data that the request left out. Limits has what it was given.
	Withheld []string `json:"data_withheld,omitempty"`
	// Packs are the blobs that hold the contents of the files below 1 MiB, one after another in the list's order.
	Packs []string `json:"file_packs,omitempty"`
	// FilesFrom is the run whose working folder is among Files.
	FilesFrom string `json:"files_from,omitempty"`
	// Inherited is what the runs that this one starts from could know.
	Inherited *Seen `json:"inherited,omitempty"`
	// ResumedFrom is the run that this one goes on from, FirstRunID the first of
	// their line, and Recorded the actions that it must repeat.
	ResumedFrom string   `json:"resumed_from,omitempty"`
	FirstRunID  string   `json:"first_run_id,omitempty"`
	Recorded    []string `json:"recorded_actions,omitempty"`
}

// Limits is what a run may use.
type Limits struct {
	TimeoutMS   int64    `json:"timeout_ms"`
	MemoryBytes int64    `json:"memory_bytes"`
	Processes   int64    `json:"processes"`
	DiskBytes   int64    `json:"disk_bytes"`
	Data        []string `json:"data,omitempty"`
	Stores      []string `json:"stores,omitempty"`
	Boards      []string `json:"boards,omitempty"`
	APIs        []string `json:"apis,omitempty"`
	// Targets lists those of the other kinds of action, each under its section's key.
	Targets map[string][]string `json:"targets,omitempty"`
}

// Ended is the data of a run.ended entry.
type Ended struct {
	Status     events.Status `json:"status"`
	ExitCode   int           `json:"exit_code"`
	Reason     string        `json:"reason,omitempty"`
	DurationMS int64         `json:"duration_ms"`
	Stdout     Content       `json:"stdout"`
	Stderr     Content       `json:"stderr"`
	Files      FileList      `json:"files"`
	// FilesSkippedCount is how many files were left out, listed or not.
	FilesSkippedCount int `json:"files_skipped_count,omitempty"`
	// FolderKept means that the run's inputs and Files together give the working folder as the run left it.
	FolderKept bool `json:"folder_kept,omitempty"`
	// LeftPending means that the code was told of a pending action, and went on without its outcome.
	LeftPending bool `json:"left_pending,omitempty"`
	// HungUp means that the run's own caller cancelled it, by no longer waiting.
	// Any other cancellation has a run.cancelled entry, whose data is a Sender.
	HungUp bool `json:"hung_up,omitempty"`
}

// Content names bytes by their hash. Code and output are kept as blobs under
// that hash, unless they are empty.
type Content struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Written is the whole size of a stream of which only head and tail were kept.
	Written int64 `json:"written,omitempty"`
}

func contentOf(b audit.Blob) Content { return Content{SHA256: b.Hash, Size: int64(len(b.Content))} }

// Load fetches the content. It fails with audit.ErrNotFound after the retention period.
func (c Content) Load(ctx context.Context, store audit.Store) ([]byte, error) {
	if c.Size == 0 {
		return []byte{}, nil
	}
	return store.Blob(ctx, c.SHA256)
}

// FileList holds the paths, sizes and hashes of files. A list too long for an
// entry is kept as a blob.
type FileList struct {
	Count      int                  `json:"count"`
	Files      []events.OutputFile  `json:"list,omitempty"`
	Skipped    []events.SkippedFile `json:"skipped,omitempty"`
	ListSHA256 string               `json:"list_sha256,omitempty"`
	Links      events.Links         `json:"links,omitempty"`
	Folders    []string             `json:"folders,omitempty"`
	// Deleted are the inputs that the run removed, in order.
	Deleted []string `json:"deleted,omitempty"`
}

// keep returns the list as an entry holds it, and the blob that it may need.
func (l FileList) keep() (FileList, []audit.Blob) {
	l.Count, l.Files = len(l.Files), slices.Clone(l.Files)
	for i := range l.Files {
		l.Files[i].Content = nil
	}
	whole := audit.Encode(l)
	if len(whole) <= 32<<10 {
		return l, nil
	}
	blob := audit.NewBlob(whole)
	return FileList{Count: l.Count, ListSHA256: blob.Hash}, []audit.Blob{blob}
}

// Load returns the list with its members, wherever they are kept.
func (l FileList) Load(ctx context.Context, store audit.Store) (FileList, error) {
	if l.ListSHA256 == "" {
		return l, nil
	}
	whole, err := store.Blob(ctx, l.ListSHA256)
	if err != nil {
		return l, err
	}
	return l, json.Unmarshal(whole, &l)
}

// Open is the record of a run that has not ended.
type Open struct {
	format
	events.RunSummary
	// Deadline is when the run's sandbox is gone, whatever became of its supervisor.
	Deadline time.Time `json:"deadline"`
	Owner    string    `json:"owner,omitempty"`
	// Counted means that the run holds one of its task's concurrent places.
	Counted bool `json:"counted,omitempty"`
}

type summary struct {
	format
	events.RunSummary
	// Indexed is false until the run ends, and for one that ended before there was PartitionIndex.
	Indexed bool `json:"indexed,omitempty"`
}

// claim ties an idempotency key to its first run, or a run to the one that resumed it.
type claim struct {
	format
	RunID   string `json:"run_id"`
	Request string `json:"request_sha256"`
}

type format struct {
	Version int `json:"v"`
}

func openKey(runID string) audit.Key    { return audit.Key{Partition: PartitionOpen, Sort: runID} }
func summaryKey(runID string) audit.Key { return audit.Key{Partition: PartitionRuns, Sort: runID} }

func concurrentKey(task string) audit.Key {
	return audit.Key{Partition: PartitionCounts + task, Sort: "concurrent"}
}

// Accepting is a condition that holds from a run's start until it ends or is
// cancelled. The gate commits it together with each proposal.
func Accepting(runID string) audit.Change {
	// Cancelling rewrites the item, and ending deletes it.
	return audit.Check(openKey(runID), 1)
}
