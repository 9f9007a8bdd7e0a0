# The emulators. See docs/testing.md.
.PHONY: rig test-localstack

rig: ## serve an empty emulated account at http://127.0.0.1:4566; LISTEN names another loopback address
	$(OFFLINE) go run ./infra/rig/serve $(if $(LISTEN),-listen $(LISTEN))

test-localstack: export CORDON_E2E_ENDPOINT = $(LOCALSTACK_ENDPOINT)
test-localstack: ## run the end-to-end suite on an emulator that is running: make test-localstack LOCALSTACK_ENDPOINT=URL
	@test -n "$$CORDON_E2E_ENDPOINT" || { echo 'name the emulator: make test-localstack LOCALSTACK_ENDPOINT=http://127.0.0.1:4566' >&2; exit 2; }
	$(OFFLINE) go test -timeout 45m -count 1 -v ./infra/e2e
