package events

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestKindKeysStandBesideTheOthers(t *testing.T) {
	const wire = `{"task":"\"kind_keys\":{}","languages":["bash"],"timeout_ms":1,"memory_bytes":2,"disk_bytes":3,"data":[],"stores":[],"boards":[],"apis":["a"],` +
		`"bells":["b"],"tools":["c","d"],"operations":[{"name":"n","kind":"tool.call","target":"c","tool":"t","inputs":[]}],"budget_per_run":1}`
	var d Description
	// A later version may add fields of other types.
	if err := json.Unmarshal([]byte(strings.Replace(wire, "{", `{"count":1,"none":null,`, 1)), &d); err != nil {
		t.Fatal(err)
	}
	if want := (KindKeys[[]string]{"bells": {"b"}, "tools": {"c", "d"}}); !reflect.DeepEqual(d.Targets, want) || !reflect.DeepEqual(d.Operations[0].Key, KindKeys[string]{"tool": "t"}) {
		t.Errorf("got %+v", d)
	}
	if again, err := json.Marshal(d); err != nil || string(again) != wire {
		t.Errorf("got %s, %v", again, err)
	}
	if err := json.Unmarshal([]byte(`{"apis":1}`), &d); err == nil {
		t.Error("a field of the wrong type was accepted")
	}
}
