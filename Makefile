# `make help` lists the targets.

export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
export CDK_DISABLE_CLI_TELEMETRY := true
export CDK_NOTICES := false

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
LDFLAGS := -s -w -X main.release=$(VERSION)
TESTTOOL := go run ./shared/testtool/testtool
TOOL := $(TESTTOOL) run
# Tests must never find a real account.
OFFLINE := env -u AWS_PROFILE -u AWS_SESSION_TOKEN -u CORDON_STACK -u CORDON_CONFIG AWS_EC2_METADATA_DISABLED=true \
	AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_ENDPOINT_URL=http://127.0.0.1:9
sources = $(shell find . -type f -name '$(1)' -not -path './.tools/*' -not -path './.build/*' -not -path './cdk.out/*' -not -path '*/node_modules/*' -not -path '*/dist/*')

.PHONY: build demo test test-manual test-cgroup race workload soak bench lint vulncheck apidiff dist help

build: ## build bin/cordon
	go build -ldflags '$(LDFLAGS)' -o bin/cordon ./cmd/cordon

demo: build ## run the example in a sandbox and show its audit trail
	@bash cmd/cordon/demo.sh bin/cordon

# With this set, the end-to-end suite would skip every test that needs the rig.
test workload soak: export CORDON_E2E_ENDPOINT :=

# The end-to-end suite is the longest package, so it starts first.
test: ## run the tests, the AWS emulator's too; installs its tools into .tools/; PACKAGES narrows it
	$(OFFLINE) go test -timeout 45m $(or $(PACKAGES),./infra/e2e ./...)

# A folder under cmd/cordon/testdata/manual, or FOLDER/TRANSCRIPT.
EXAMPLES ?= ci
test-manual: ## run the manual's examples that build Cordon or deploy it to the emulator
	$(OFFLINE) go test -tags manual -timeout 120m -count 1 -run 'SlowExamples/$(EXAMPLES)' $(if $(filter soak%,$(EXAMPLES)),-parallel 1) ./cmd/cordon

test-cgroup: ## test the sandbox's cgroup mode, which needs systemd, cgroup v2 and sudo
	go test -tags cgroup -count 1 -v -run DelegatedCgroup \
		-exec "sudo systemd-run --uid=$$(id -u) --quiet --pipe --wait --collect --same-dir --setenv=PATH --property=Delegate=yes" ./shared/sandbox/linux
	$(MAKE) test-manual EXAMPLES=cgroup

# The packages in which goroutines share state. Tests that drive the emulator, a browser or every drill would take too long.
CONCURRENT := ./shared/run ./shared/channel ./shared/runner ./shared/audit/sqlite ./shared/audit/seal ./shared/client \
	./shared/sandbox/lambda/guest ./gate ./gate/local ./gate/secret ./gate/internal/egress ./cmd/cordon/internal/...

race: ## run the concurrent packages' tests under the race detector, which needs a C compiler
	$(OFFLINE) CGO_ENABLED=1 go test -race -timeout 20m -skip InChromium $(CONCURRENT)

workload: ## run HumanEval on both back ends: make workload WORKLOAD=path/to/HumanEval.jsonl.gz
	$(OFFLINE) CORDON_WORKLOAD='$(abspath $(WORKLOAD))' go test -tags workload -timeout 45m -count 1 -run Workload ./cmd/cordon ./infra/e2e

soak: ## run the long tests of load and crashes, and the manual's longest examples
	$(OFFLINE) go test -tags soak -timeout 90m -count 1 -p 1 -v -run Soak ./...
	$(MAKE) test-manual EXAMPLES=soak

bench: build ## compare Cordon with a bare interpreter, bubblewrap and sandbox-runtime, and measure its memory; PYTHON names the interpreter
	$(OFFLINE) go run ./cmd/internal/bench -python '$(or $(PYTHON),python3)' bin/cordon
	$(OFFLINE) go test ./gate -run '^$$' -bench AllowedCall
	$(OFFLINE) go test ./gate -run '^$$' -bench Operation -benchtime 2000x
	$(OFFLINE) go test ./gate -run '^$$' -bench Replay -benchtime 1x
	$(OFFLINE) go test -p 1 ./shared/run ./gate -run '^$$' -bench Lists -benchtime 1x
	$(OFFLINE) go test ./infra/e2e -timeout 20m -run '^$$' -bench ModelledAWS -benchtime 1x
	$(OFFLINE) go run ./cmd/internal/bench -api -python '$(or $(PYTHON),python3)' bin/cordon
	$(OFFLINE) go run ./cmd/internal/bench -memory -python '$(or $(PYTHON),python3)' bin/cordon

# The cache holds absolute paths, so checkouts that shared one would get each other's findings.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: ## run the linters and type checkers
	$(TOOL) lint golangci-lint run
	$(TOOL) lint ruff check --config .ci/ruff.toml .
	$(TOOL) lint bash .ci/mypy.sh $(call sources,*.py)
	$(TOOL) lint eslint --config .ci/eslint.config.cjs .
	$(TOOL) lint bash .ci/tsc.sh $(call sources,*js) $(call sources,*.mts)
	$(TOOL) agents bash .ci/tsc-client.sh
	$(TOOL) lint shellcheck .ci/run shared/runner/lib/bin/cordon $(call sources,*.sh)
	$(TOOL) vuln bash .ci/govulncheck.sh optional

vulncheck: ## look for known vulnerabilities, and fail if their database cannot be reached
	$(TOOL) vuln bash .ci/govulncheck.sh required

apidiff: ## fail if a Go program that was written against the last release could break
	$(TOOL) apidiff bash .ci/apidiff.sh "$$($(TESTTOOL) install released)"

dist: ## build archives and checksums into dist/
	bash .ci/dist.sh '$(VERSION)' '$(LDFLAGS)'

help: ## list the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

-include infra/stack.mk infra/rig/rig.mk
