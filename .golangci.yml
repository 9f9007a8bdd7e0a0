version: "2"

run:
  build-tags: [aws, cgroup, manual, soak, workload]

linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilnesserr, unconvert]
  settings:
    errorlint: {errorf: false}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
