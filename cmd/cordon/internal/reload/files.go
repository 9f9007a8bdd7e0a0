package reload

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
)

const (
	// settleTime is how long both files must stay the same. One that is half written could lack a forbid.
	settleTime = 100 * time.Millisecond
	// settleTries bounds how long a request waits for files that keep changing.
	settleTries = 5
)

// file is what reading a file gave.
type file struct{ path, content, fault string }

func readFile(path string) file {
	if path == "" {
		return file{}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return file{path: path, fault: err.Error()}
	}
	return file{path: path, content: string(content)}
}

// pair is one reading of a configuration and of the policy that it names.
type pair struct{ config, policy file }

func (p pair) changed() bool {
	return readFile(p.config.path) != p.config || readFile(p.policy.path) != p.policy
}

// reading is a pair and what was made of it. cfg is nil if it cannot be parsed.
type reading struct {
	pair
	cfg   *config.Config
	fault error
}

func read(path string) (r reading) {
	switch r.config = readFile(path); {
	case r.config.fault != "":
		r.fault = fmt.Errorf("the configuration cannot be read: %s", r.config.fault)
	case strings.TrimSpace(r.config.content) == "":
		r.fault = fmt.Errorf("%s is empty", path)
	default:
		r.cfg, r.fault = gate.Loader().Parse(path, []byte(r.config.content))
	}
	if r.fault == nil {
		r.readPolicy(r.cfg)
	}
	return r
}

func (r *reading) readPolicy(cfg *config.Config) {
	r.policy = readFile(cfg.Policy)
	checked, err := gate.DescribePolicy(cfg)
	if r.fault = err; err == nil && checked.SHA256 != audit.Sum([]byte(r.policy.content)) {
		r.fault = errors.New("the policy changed while it was being read")
	}
}

// readSettled returns a reading once the files have stopped changing.
func readSettled(path string) (r reading, settled bool) {
	for range settleTries {
		r = read(path)
		if time.Sleep(settleTime); !r.changed() {
			return r, true
		}
	}
	return r, false
}

// needsRestart refuses the changes that a running server cannot follow.
func needsRestart(old, next *config.Config) error {
	switch {
	case next.ProjectID() != old.ProjectID():
		return fmt.Errorf("a change of project, from %q to %q, takes a restart", old.ProjectID(), next.ProjectID())
	case next.Audit.Retention != old.Audit.Retention:
		return errors.New("a change of audit.retention takes a restart")
	}
	return nil
}
