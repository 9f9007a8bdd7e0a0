// Package config loads cordon.yaml, which the CLI and the CDK app both read.
package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/events"
)

// DefaultTask is the only task when there is no file, or the file names none.
const DefaultTask = "default"

// Config is a checked configuration, with defaults filled in and paths absolute.
type Config struct {
	// Path is the file that it came from, or empty.
	Path string `yaml:"-"`
	// Project keeps these tasks' state apart from that of others in the same state folder. See ProjectID.
	Project string `yaml:"project"`
	// SoleProject is set on AWS, where the stack is the project.
	SoleProject bool `yaml:"-"`
	realPath    string
	// unread is the file, if its Sections have yet to be read. See Loader.Complete.
	unread []byte

	Policy string           `yaml:"policy"`
	Data   map[string]Data  `yaml:"data"`
	Stores map[string]Store `yaml:"stores"`
	Boards map[string]Board `yaml:"boards"`
	APIs   map[string]API   `yaml:"apis"`
	Tasks  map[string]Task  `yaml:"tasks"`
	// Sections holds the targets of the other kinds of action, by section and name. See Target.
	Sections map[string]map[string]any `yaml:"-"`

	Approvals Approvals `yaml:"approvals"`
	Audit     Audit     `yaml:"audit"`
	Drills    Drills    `yaml:"drills"`
	Local     Local     `yaml:"local"`
	AWS       AWS       `yaml:"aws"`
}

// Data is a read-only input.
type Data struct {
	Dir    string `yaml:"dir"`
	S3     S3URL  `yaml:"s3"`
	KMSKey string `yaml:"kms_key"`
	// Mount makes it also the read-only folder data/NAME in a run's working folder.
	Mount bool `yaml:"mount"`
}

// Store is shared storage. Without S3, the stack makes a bucket.
type Store struct {
	Dir    string `yaml:"dir"`
	S3     S3URL  `yaml:"s3"`
	KMSKey string `yaml:"kms_key"`
}

// Board is a place to post. Its secret is its URL.
type Board struct {
	Kind    string `yaml:"kind"` // slack or webhook
	Secret  string `yaml:"secret"`
	Private bool   `yaml:"private"`
}

// API is an HTTP service that the gate calls for a run.
type API struct {
	URL     string   `yaml:"url"`
	Secret  string   `yaml:"secret"`
	Header  string   `yaml:"header"` // "Name: text with {secret}"
	Cost    Money    `yaml:"cost"`
	Private bool     `yaml:"private"`
	Timeout Duration `yaml:"timeout"`
	// KnownAs and Headers are pointers so that an API can be compared. Read them with URLs and Added.
	KnownAs        *[]string          `yaml:"known_as"`
	Headers        *map[string]string `yaml:"headers"`
	Query          string             `yaml:"query"` // "key={secret}"
	OAuth          *OAuth             `yaml:"oauth"`
	EncodedSlashes bool               `yaml:"encoded_slashes"`
	// Operations, if it is not nil, closes the API to every other request.
	Operations *Operations `yaml:"operations"`
}

// Task is one kind of work, with all that its runs may use. An empty list means none.
type Task struct {
	Name      string            `yaml:"-"`
	Languages []events.Language `yaml:"languages"`
	Timeout   Duration          `yaml:"timeout"`
	Memory    Size              `yaml:"memory"`
	Disk      Size              `yaml:"disk"` // zero is the default; see DiskBytes
	Data      []string          `yaml:"data"`
	Stores    []string          `yaml:"stores"`
	Boards    []string          `yaml:"boards"`
	APIs      []string          `yaml:"apis"`
	// Targets has what the task lists from Config.Sections, and no empty list.
	Targets map[string][]string `yaml:"-"`
	Budget  Budget              `yaml:"budget"`
	// MaxConcurrent and RunsPerDay are nil when there is no limit.
	MaxConcurrent *int64   `yaml:"max_concurrent"`
	RunsPerDay    *int64   `yaml:"runs_per_day"`
	Packages      Packages `yaml:"packages"`
	// Preload names Python modules that a pooled sandbox imports while it waits.
	Preload []string `yaml:"preload"`
}

// Budget caps what calls may cost. A nil field is no limit.
type Budget struct {
	PerRun *Money `yaml:"per_run"`
	PerDay *Money `yaml:"per_day"` // a UTC day
}

// Packages says where a task's libraries come from on AWS. Locally they are
// the interpreter's own.
type Packages struct {
	Layers []string `yaml:"layers"` // layer version ARNs
	// Pandas is the version of AWS's pandas layer to add, if any.
	Pandas       string `yaml:"pandas"`
	Requirements string `yaml:"requirements"`
	PackageJSON  string `yaml:"package_json"`
}

// Approvals bounds the queue of pending actions.
type Approvals struct {
	ExpireAfter Duration `yaml:"expire_after"`
	// MaxPending and MaxPendingBytes hold for each task.
	MaxPending      int64 `yaml:"max_pending"`
	MaxPendingBytes Size  `yaml:"max_pending_bytes"`
	// Notify names the board that is told of each action that waits, with a link under ConsoleURL.
	Notify     string `yaml:"notify"`
	ConsoleURL string `yaml:"console_url"`
}

// Audit holds the log's settings.
type Audit struct {
	// Retention is how long code, output and payloads are kept. Entries stay.
	Retention Duration `yaml:"retention"`
	// Lock is the Object Lock mode of the sealed log on AWS, governance or
	// compliance, and LockFor is how long each of its objects is locked.
	Lock    string   `yaml:"lock"`
	LockFor Duration `yaml:"lock_for"`
}

// Drills holds the escape drills' settings.
type Drills struct {
	// Scheduled is nil to leave the choice to the stage: on in staging.
	Scheduled     *bool    `yaml:"scheduled"`
	Every         Duration `yaml:"every"`
	PauseOnBreach bool     `yaml:"pause_on_breach"`
	// ProductionHosts are host:port pairs that no run may reach.
	ProductionHosts []string `yaml:"production_hosts"`
}

// Local holds the settings of the Linux back end.
type Local struct {
	// Interpreters replaces the one that PATH gives.
	Interpreters map[events.Language]string `yaml:"interpreters"`
	// Mounts are more host folders that every run may read, at the same path.
	Mounts []string `yaml:"mounts"`
}

// AWS holds the settings of the stack.
type AWS struct {
	Architecture        string            `yaml:"architecture"` // arm64 or x86_64
	Tags                map[string]string `yaml:"tags"`
	PermissionsBoundary string            `yaml:"permissions_boundary"`
	AlarmEmails         []string          `yaml:"alarm_emails"`
	ApproverEmails      []string          `yaml:"approver_emails"`
}

// Default returns the configuration in force when there is no file.
func Default() *Config {
	c := settings()
	c.fillDefaults()
	return c
}

const day = Duration(24 * time.Hour)

// settings returns the defaults that a file's keys are laid over.
func settings() *Config {
	return &Config{
		Approvals: Approvals{ExpireAfter: day, MaxPending: 100, MaxPendingBytes: 256 << 20},
		Audit:     Audit{Retention: 90 * day, Lock: "governance", LockFor: 365 * day},
		Drills:    Drills{Every: Duration(6 * time.Hour), PauseOnBreach: true},
		AWS:       AWS{Architecture: "arm64"},
	}
}

func (c *Config) fillDefaults() {
	if len(c.Tasks) == 0 {
		c.Tasks = map[string]Task{DefaultTask: {}}
	}
	for name, t := range c.Tasks {
		t.Name = name
		if t.Languages == nil {
			t.Languages = events.Languages()
		}
		if t.Timeout == 0 {
			t.Timeout = Duration(30 * time.Second)
		}
		if t.Memory == 0 {
			t.Memory = 512 << 20
		}
		c.Tasks[name] = t
	}
	for name, a := range c.APIs {
		if a.Timeout == 0 {
			a.Timeout = Duration(30 * time.Second)
		}
		if a.Secret != "" && a.Header == "" && !a.placesSecret() {
			a.Header = "Authorization: Bearer {secret}"
		}
		c.APIs[name] = a
	}
}

// TaskNames returns the tasks' names in order.
func (c *Config) TaskNames() []string { return slices.Sorted(maps.Keys(c.Tasks)) }

// Task finds a task. An empty name means the task named default, or the only task.
func (c *Config) Task(name string) (Task, error) {
	wanted := name
	if name == "" {
		wanted = DefaultTask
		if len(c.Tasks) == 1 {
			wanted = c.TaskNames()[0]
		}
	}
	if t, ok := c.Tasks[wanted]; ok {
		return t, nil
	}
	err := events.Errorf(events.CodeUnknownTask, "unknown task %q", name)
	if name == "" {
		err.Message = "no task was named, and none is called default"
	}
	return Task{}, err.WithHint("the tasks are: %s", strings.Join(c.TaskNames(), ", "))
}

// Mounts returns those of the named data that are mounted.
func (c *Config) Mounts(data []string) (mounted []string) {
	for _, name := range data {
		if c.Data[name].Mount {
			mounted = append(mounted, name)
		}
	}
	return mounted
}

// DiskBytes returns the size of a run's disk.
func (t Task) DiskBytes() int64 { return cmp.Or(int64(t.Disk), events.MaxDiskBytes) }

// DefaultLanguage is the language of a request that names none: Python, if the task allows it.
func (t Task) DefaultLanguage() events.Language {
	if slices.Contains(t.Languages, events.Python) {
		return events.Python
	}
	return t.Languages[0]
}

// Describe returns what an agent may know about the task.
func (t Task) Describe() events.Description {
	list := func(names []string) []string { return append([]string{}, names...) }
	dollars := func(m *Money) *float64 {
		if m == nil {
			return nil
		}
		return new(m.Dollars())
	}
	return events.Description{
		Task: t.Name, Languages: t.Languages, TimeoutMS: t.Timeout.Std().Milliseconds(), MemoryBytes: int64(t.Memory), DiskBytes: t.DiskBytes(),
		Data: list(t.Data), Stores: list(t.Stores), Boards: list(t.Boards), APIs: list(t.APIs), Targets: maps.Clone(t.Targets),
		BudgetPerRun: dollars(t.Budget.PerRun), BudgetPerDay: dollars(t.Budget.PerDay),
	}
}

// EnvName turns a name into the form that it has in an environment variable:
// weather-key becomes WEATHER_KEY.
func EnvName(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_", "/", "_").Replace(name))
}
