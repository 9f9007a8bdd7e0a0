name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      HAS_LOCALSTACK: ${{ secrets.LOCALSTACK_AUTH_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # the last release is built from the history
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Allow user namespaces
        # Test binaries have no fixed path, so an AppArmor profile cannot name them.
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make vulncheck
      - run: make test-cgroup
      - name: Test against LocalStack
        if: env.HAS_LOCALSTACK == 'true'
        env:
          LOCALSTACK_AUTH_TOKEN: ${{ secrets.LOCALSTACK_AUTH_TOKEN }}
        run: |
          pipx install localstack
          localstack start --detached
          localstack wait --timeout 180
          # Its functions run in containers, and reach the tests' mock servers over Docker's bridge.
          CORDON_E2E_MOCK_ADDRESS=$(docker network inspect bridge --format '{{(index .IPAM.Config 0).Gateway}}')
          export CORDON_E2E_MOCK_ADDRESS
          make test-localstack LOCALSTACK_ENDPOINT=http://127.0.0.1:4566
