package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestYAMLIsBounded(t *testing.T) {
	var indented, laughs, chain strings.Builder
	laughs.WriteString("a0: &a0 [x]\n")
	chain.WriteString("a0: &a0 x\n")
	for n := range 100 {
		fmt.Fprintf(&indented, "%*sa:\n", n, "")
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", n+1, n)
		fmt.Fprintf(&chain, "a%d: &a%[1]d {a: *a%d}\n", n+1, n)
	}
	for name, c := range map[string]struct{ source, cause string }{
		"brackets":           {"a: " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "1: it is nested more than 32 deep"},
		"braces":             {strings.Repeat("{a: ", 2000) + strings.Repeat("}", 2000), "nested"},
		"dashes":             {strings.Repeat("- ", 2000) + "a", "nested"},
		"question marks":     {strings.Repeat("? ", 2000) + "a", "nested"},
		"indents":            {indented.String(), "33: it is nested"},
		"aliases that grow":  {laughs.String(), "aliases"},
		"aliases that nest":  {chain.String(), "nested"},
		"a long text often":  {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 100) + "]", "2: its aliases"},
		"an alias in itself": {"a: &a [*a]", "inside its own anchor"},
		"a long key":         {strings.Repeat("k", 20_000) + ":\n" + strings.Repeat("- a\n", 2000), "too long for so many values"},
		"many keys":          {strings.Repeat("k: 1\n", 5001), "5001: a mapping has more than 5,000 keys"},
		"a large file":       {strings.Repeat("# filler\n", 200_000), "larger than the limit of 1 MiB"},
	} {
		_, err := ParseYAML([]byte(c.source))
		line, words, _ := ExplainYAML(err, nil)
		if err == nil || !strings.Contains(fmt.Sprint(line, ": ", words), c.cause) {
			t.Errorf("%s: got %d: %.100s", name, line, words)
		}
	}
}

func TestOrdinaryAliasesAndLongFilesPass(t *testing.T) {
	source := "tasks:\n  base: &base\n    timeout: 5s\n    languages:\n    - python\n    - bash\n"
	for n := range 300 {
		source += fmt.Sprintf("  t%d:\n    <<: *base\n    preload: [json]\n", n)
	}
	if c, err := Parse("cordon.yaml", []byte(source)); err != nil || len(c.Tasks["t299"].Languages) != 2 {
		t.Error(err)
	}
	if _, err := ParseYAML([]byte(strings.Repeat("- a: {b: [c]}\n  d:\n  - e: |\n      - - [[\n", 300))); err != nil {
		t.Error(err)
	}
}

func TestATagWhereAListBelongsIsRefused(t *testing.T) {
	for _, value := range []string{"!!map {}", "!!str a", "!own a"} {
		for _, key := range []string{"apis", "tools", "languages"} {
			source := fmt.Sprintf("tools: {}\ntasks: {a: {%s: %s}, b: {tools: []}}", key, value)
			if _, err := Parse("cordon.yaml", []byte(source)); err == nil || !strings.Contains(err.Error(), "where a list belongs") {
				t.Errorf("%s: %v", source, err)
			}
		}
	}
}
