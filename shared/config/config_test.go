package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/events"
)

const sample = `policy: policy.cedar
data:
  sales: {dir: ./data, s3: "s3://acme-data/sales"}
apis:
  weather:
    url: https://api.example.com/v1
    secret: weather-key
    cost: 0.002
tasks:
  report:
    languages: [python]
    timeout: 60s
    memory: 512MiB
    data: [sales]
    budget: {per_run: 0.05, per_day: 5}
    max_concurrent: 0
`

func mustParse(t *testing.T, source string) *Config {
	t.Helper()
	c, err := Parse("/project/cordon.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSampleIsReadExactly(t *testing.T) {
	c := mustParse(t, sample)
	want := Task{
		Name: "report", Languages: []events.Language{events.Python}, Timeout: Duration(time.Minute), Memory: 512 << 20,
		Data: []string{"sales"}, Budget: Budget{new(Money(50_000)), new(Money(5_000_000))}, MaxConcurrent: new(int64(0)),
	}
	if got, err := c.Task(""); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if c.Policy != "/project/policy.cedar" || c.Data["sales"] != (Data{Dir: "/project/data", S3: S3URL{"acme-data", "sales/"}}) || c.APIs["weather"].Cost != 2000 {
		t.Errorf("got %+v", c)
	}
}

func TestEditorsChangeNothing(t *testing.T) {
	want := mustParse(t, sample)
	for name, source := range map[string]string{
		"BOM": "\ufeff" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "no last newline": strings.TrimSpace(sample),
		"markers": "%YAML 1.2\n---\n" + sample + "...\n", "comments": strings.ReplaceAll(sample, "\n", " # note\n"),
	} {
		if got := mustParse(t, source); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestQuantitiesAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]Size{"512MB": 512 << 20, "512 MiB": 512 << 20, "1g": 1 << 30, "1.5 GB": 3 << 29, "256Mi": 256 << 20} {
		if got := mustParse(t, "tasks: {a: {memory: "+written+"}}").Tasks["a"].Memory; got != want {
			t.Errorf("%s is %v", written, got)
		}
	}
	for written, want := range map[string]time.Duration{"90s": 90e9, "2m": 120e9, "1m30s": 90e9, "2 minutes": 120e9, "0.5s": 5e8} {
		if got := mustParse(t, "tasks: {a: {timeout: "+written+"}}").Tasks["a"].Timeout; got.Std() != want {
			t.Errorf("%s is %v", written, got)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, wrong, want string }{
		{"timeout: 60s", "timeuot: 60s", `:12: unknown key "timeuot"`},
		{"timeout: 60s", "timeout:\u00a060s", ":12: non-map value is specified; line 12 has a no-break space"},
		{"timeout: 60s", "timeout: 60", `:12: "60" has no unit`},
		{"timeout: 60s", "timeout: 15m", ":12: tasks.report.timeout: 15m0s is not between"},
		{"512MiB", "512", `:13: "512" has no unit`},
		{"512MiB", "-1g", `:13: "-1g" is not a size`},
		{"[python]", "[]", ":11: tasks.report.languages: is empty"},
		{"[python]", "[ruby]", `:11: tasks.report.languages: unknown language "ruby"`},
		{"[sales]", "[sails]", `:14: tasks.report.data: "sails" is not defined`},
		{"0.002", "0,002", `:8: "0,002" is not an amount`},
		{"0.002", "0.0000001", ":8: \"0.0000001\" is finer"},
		{"https://api", "http://api", ":6: apis.weather.url: plain http needs private"},
		{"weather-key", "sk live+123", ":7: apis.weather.secret: give the name of a secret"},
		{"data/sales", "data/*", ":3: \"s3://acme-data/*\" contains *"},
		{"max_concurrent: 0", "max_concurrent: many", ":16: "},
		{"max_concurrent: 0", "timeout: 1s", `:16: mapping key "timeout" already defined`},
		{"tasks:", "---\ntasks:", ":10: a second YAML document"},
	} {
		_, err := Parse("cordon.yaml", []byte(strings.Replace(sample, c.old, c.wrong, 1)))
		if !events.HasCode(err, events.CodeConfig) || !strings.Contains(err.Error(), "cordon.yaml"+c.want) {
			t.Errorf("%s: got %v, want %s", c.wrong, err, c.want)
		}
	}
}

// A limit that is left blank must not pass for no limit.
func TestBlankOrFractionalLimitIsRefused(t *testing.T) {
	for _, task := range []string{"languages: ", "max_concurrent: ", "max_concurrent: 1.5", "budget: {per_day: }", "runs_per_day: ~"} {
		if _, err := Parse("cordon.yaml", []byte("tasks:\n  a:\n    "+task+"\n")); err == nil || !strings.Contains(err.Error(), ":3: ") {
			t.Errorf("%q: %v", task, err)
		}
	}
	c := mustParse(t, "drills:\naudit:\napis:\ntasks:\n  a:\n  b:\n    stores:\n")
	if len(c.Tasks) != 2 || !reflect.DeepEqual(c.Drills, Default().Drills) {
		t.Errorf("blank sections gave %+v", c)
	}
}

func TestFindTakesFlagThenVariableThenFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("CORDON_CONFIG", "")
	found := func(flag, want string) {
		t.Helper()
		if c, err := Find(flag); err != nil || c.TaskNames()[0] != want {
			t.Fatalf("want task %s, got %+v, %v", want, c, err)
		}
	}
	found("", "default")
	for _, name := range []string{"cordon", "variable", "flag"} {
		if err := os.WriteFile(name+".yaml", []byte("tasks: {"+name+": {}}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	found("", "cordon")
	t.Setenv("CORDON_CONFIG", "variable.yaml")
	found("", "variable")
	found("flag.yaml", "flag")
	if _, err := Find(filepath.Join("no", "such.yaml")); !events.HasCode(err, events.CodeConfig) {
		t.Errorf("a missing file gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("tasks:\n  a: &x {timeout: 1s}\n  b: {<<: *x, memory: !!str 1g}\n"))
	f.Add([]byte("tools: {t: {}}\ntasks: {a: {tools: [t], apis: !!map {}}}\n"))
	f.Fuzz(func(t *testing.T, source []byte) {
		c, err := Parse("cordon.yaml", source)
		if err != nil {
			return
		}
		for _, task := range c.Tasks {
			if task.Timeout <= 0 || task.Timeout.Std() > events.MaxTimeout || len(task.Languages) == 0 {
				t.Errorf("accepted %+v", task)
			}
		}
	})
}
