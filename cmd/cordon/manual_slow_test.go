//go:build linux && manual

package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/shared/testtool"
)

// TestSlowExamples plays the transcripts in the folders of testdata/manual. The Makefile says which folder runs when.
func TestSlowExamples(t *testing.T) {
	testtool.Program(t, "jq")
	root, err := testtool.Root()
	if err != nil {
		t.Fatal(err)
	}
	folders, err := os.ReadDir("testdata/manual")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range slices.DeleteFunc(folders, func(f fs.DirEntry) bool { return !f.IsDir() }) {
		t.Run(folder.Name(), func(t *testing.T) {
			commands, account := manualCommands(root), &emulatedAccount{t: t}
			maps.Copy(commands, scriptCommands{"clone": clone, "module": newModule, "emulator": account.start, "unsealed": account.writeUnsealed})
			testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata/manual", folder.Name()), Cmds: commands, Setup: func(env *testscript.Env) error {
				tools, err := testtool.Home()
				env.Vars = append(env.Vars, usersEnvironment()...)
				env.Vars = append(env.Vars, testtool.AWSEnv("")...)
				env.Vars = append(env.Vars, "ROOT="+root, "CORDON_TOOLS="+tools, "CORDON_HOME="+t.TempDir())
				return err
			}})
		})
	}
}

// usersEnvironment gives builds the user's caches and mirrors, but no AWS account, no stack and no variable of an outer make.
func usersEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(AWS_|CORDON_|MAKE|MFLAGS=|EXAMPLES=|PWD=)`).MatchString)
}

// clone copies the source as it is now, and moves into the copy, so that builds disturb neither the user's nor each other's.
func clone(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("bash", "-e", "-o", "pipefail", "-c", `mkdir clone
		git -C "$ROOT" ls-files -z --cached --others --exclude-standard | tar -C "$ROOT" --null --files-from - --ignore-failed-read -c | tar -C clone -x`))
	ts.Check(ts.Chdir("clone"))
}

// module makes the current folder a Go module that requires Cordon, with the versions that Cordon has already downloaded.
func newModule(ts *testscript.TestScript, _ bool, _ []string) {
	root, cordon := ts.Getenv("ROOT"), strings.TrimSuffix(module, "/")
	ts.Check(ts.Exec("cp", root+"/go.mod", root+"/go.sum", "."))
	ts.Check(ts.Exec("go", "mod", "edit", "-module", "example.com/agents", "-require", cordon+"@v0.0.0", "-replace", cordon+"="+root))
}
