// Package testtool installs the pinned programs that tests and linters need,
// on first use, into an ignored folder. Nothing that is released imports it.
package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Set is a group of tools that are installed together. Its pins are the
// files of the folder with its name under pins/.
type Set string

const (
	// Python is a Python environment with moto, cfn-lint, boto3, numpy, pandas and matplotlib.
	Python Set = "python"
	// AWS holds the offline checkers iam-simulate and asl-validator. The first
	// is under the AGPL, so it is only ever started as a separate process.
	AWS Set = "aws"
	// AWSCLI holds the aws command, for the manual's examples.
	AWSCLI Set = "awscli"
	// CDK holds the cdk command.
	CDK Set = "cdk"
	// Clients holds other people's clients: the MCP SDK, playwright-core and openai.
	Clients Set = "clients"
	// Console holds what the console is tried with: playwright-core, axe-core and oidc-provider.
	Console Set = "console"
	// Agents holds what builds and uses the Python and TypeScript clients: flit, tsc, the AWS SDKs, LangChain, the AI SDK and Python's MCP SDK.
	Agents Set = "agents"
	// SDKs holds the SDKs of Stripe, OpenAI, Anthropic and GitHub, and common HTTP clients, for Python and Node.js.
	SDKs Set = "sdks"
	// ToolServers holds two public MCP servers: server-filesystem and server-everything.
	ToolServers Set = "toolservers"
	// Lint holds golangci-lint, ruff, mypy, shellcheck, eslint and tsc.
	Lint Set = "lint"
	// Bench holds sandbox-runtime, which benchmarks compare against.
	Bench Set = "bench"
	// APIDiff holds apidiff, which compares the exported API with the release's.
	APIDiff Set = "apidiff"
	// Vuln holds govulncheck.
	Vuln Set = "vuln"
	// Released holds the last release's source and its cordon command, built from this repository's history.
	Released Set = "released"
)

// Dir is the folder of an installed Set.
type Dir string

// Path lists the folders that hold the set's programs, for the front of PATH.
func (d Dir) Path() []string {
	return []string{filepath.Join(d.Prefix(), "bin"), filepath.Join(d.Modules(), ".bin")}
}

// Bin returns the path of one of the set's programs.
func (d Dir) Bin(name string) string {
	var path string
	for _, dir := range d.Path() {
		path = filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

// Prefix returns the root of the set's conda environment or venv.
func (d Dir) Prefix() string { return filepath.Join(string(d), "env") }

// Modules returns the set's node_modules folder, for NODE_PATH.
func (d Dir) Modules() string { return filepath.Join(string(d), "node_modules") }

// Need installs set if it is missing, and fails the test if that cannot be done.
func Need(t testing.TB, set Set) Dir {
	t.Helper()
	dir, err := Install(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Program finds the first of names on PATH: a program such as chromium, which
// only the system's package manager can install. Without one the test is
// skipped, or failed when CI is "true".
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("none of %q is on PATH", names)
	}
	t.Skipf("none of %q is on PATH", names)
	return ""
}
