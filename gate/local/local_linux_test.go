package local_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/local"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/run"
)

func TestALiveProcessClosesARunWhoseEndItCouldNotRecord(t *testing.T) {
	c := newMachine(t).open(t, "")
	for id, age := range map[string]time.Duration{"overdue": time.Hour, "ending": time.Second} {
		open := run.Open{RunSummary: events.RunSummary{RunID: id, Task: "gate"}, Owner: c.Supervisor.Owner, Deadline: time.Now().Add(-age)}
		open.Version = 1
		value, err := json.Marshal(open)
		check(t, err)
		_, err = c.Store.Commit(t.Context(), audit.Batch{Changes: []audit.Change{audit.Put(run.Accepting(id).Key, audit.Absent, value)}})
		check(t, err)
	}
	check(t, c.Recover(t.Context()))
	if left, err := c.Store.List(t.Context(), audit.Query{Partition: run.PartitionOpen}); err != nil || len(left) != 1 || left[0].Sort != "ending" {
		t.Errorf("still open: %+v, %v", left, err)
	}
}

func TestASectionThatConfigParseLeftIsCheckedBeforeAnythingRuns(t *testing.T) {
	cfg, err := config.Parse("cordon.yaml", []byte("tasks: {a: {tools: [kit]}}\ntools: {kit: {comand: [kit]}}"))
	check(t, err)
	_, opening := local.Open(t.Context(), cfg, local.Options{Home: t.TempDir()})
	_, changing := newMachine(t).open(t, "").With(cfg, nil)
	for _, err := range []error{opening, changing} {
		if !events.HasCode(err, events.CodeConfig) || !strings.Contains(err.Error(), `cordon.yaml:2: unknown key "comand"`) {
			t.Errorf("got %v", err)
		}
	}
}
