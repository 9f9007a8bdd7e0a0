package manual

import (
	"regexp"
	"testing"
)

// The threat model and the IAM page support their claims by naming tests.
func TestNamedTestsExist(t *testing.T) {
	declaration, mention := regexp.MustCompile(`(?m)^func (Test\w+)\(`), regexp.MustCompile("`(Test[A-Z]\\w*)`")
	declared := map[string]bool{}
	walk(t, ".go", func(file string) {
		for _, m := range declaration.FindAllSubmatch(read(t, file), -1) {
			declared[string(m[1])] = true
		}
	})
	walk(t, ".md", func(page string) {
		for _, m := range mention.FindAllSubmatch(read(t, page), -1) {
			if !declared[string(m[1])] {
				t.Errorf("%s names the test %s, which does not exist", page, m[1])
			}
		}
	})
}
