version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [weir]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - nilnesserr
    - nolintlint
    - reassign
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(cmd|bench|e2e)/|_test\.go$
        linters: [forbidigo]

  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    errorlint:
      errorf: false # %v is how a cause is kept out of errors.Is on purpose
    forbidigo:
      forbid:
        - {pattern: ^(os\.Exit|log\.Fatal.*)$, msg: only main exits}
        - {pattern: ^(fmt\.Print.*|print|println)$, msg: write to the command's own stdout or stderr}
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard: {rules: "${base-path}/scripts/lintrules.go", failOn: all}
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Messages start with names as users spell them, and may end in a question mark.
      checks: [all, -ST1005, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]

    depguard:
      rules:
        duckdb-driver:
          files: [$all, "!**/internal/sql/duck/*.go", "!**/bench/*.go", "!**/testkit/consumer/*.go"] # benchmarks and tests compare with stock DuckDB
          deny:
            - {pkg: github.com/duckdb, desc: only internal/sql/duck talks to the DuckDB driver}

        # Each folder under internal/ names the others that it may import, which all come before it here.
        # Of connector/, others get only the contract: cmd/weir alone names a connector. Tests may import anything.
        leaves:
          files: ["**/internal/fault/**", "**/internal/stall/**", "!$test"]
          list-mode: lax
          deny: &weir [{pkg: weir/, desc: it is not in a lower layer}]
        data:
          files: ["**/internal/data/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data]
        project:
          files: ["**/internal/project/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/project]
        api:
          files: ["**/internal/api/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/project, weir/internal/api]
        sql:
          files: ["**/internal/sql/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/sql]
        files:
          files: ["**/internal/files/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/stall, weir/internal/data, weir/internal/project, weir/internal/connector$, weir/internal/files]
        connector:
          files: ["**/internal/connector/**", "!**/connector/conformance/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/stall, weir/internal/data, weir/internal/project, weir/internal/sql, weir/internal/files, weir/internal/connector]
        warehouse:
          files: ["**/internal/warehouse/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/project, weir/internal/api, weir/internal/sql, weir/internal/files, weir/internal/connector$, weir/internal/warehouse]
        flow:
          files: ["**/internal/flow/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/stall, weir/internal/data, weir/internal/project, weir/internal/api, weir/internal/sql, weir/internal/files, weir/internal/connector$, weir/internal/warehouse, weir/internal/flow]
        definitions:
          files: ["**/internal/definitions/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/project, weir/internal/api, weir/internal/sql, weir/internal/connector$, weir/internal/warehouse, weir/internal/definitions]
        orchestrate:
          files: ["**/internal/orchestrate/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/stall, weir/internal/data, weir/internal/project, weir/internal/api, weir/internal/connector$, weir/internal/warehouse, weir/internal/definitions, weir/internal/orchestrate]
        access:
          files: ["**/internal/access/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/project, weir/internal/api, weir/internal/warehouse, weir/internal/access]
        serve:
          files: ["**/internal/serve/**", "!$test"]
          list-mode: lax
          deny: *weir
          allow: [weir/internal/fault, weir/internal/data, weir/internal/api, weir/internal/sql, weir/internal/warehouse, weir/internal/access, weir/internal/serve]
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny: [{pkg: weir/internal/connector/}, {pkg: weir/internal/serve}, {pkg: weir/internal/cli}, {pkg: weir/internal/testkit}]
        engine-parts: # only the engine joins these; each declares an interface for what it needs of another
          files: ["**/internal/engine/*/*.go", "!$test"]
          deny:
            [{pkg: weir/internal/engine/runs}, {pkg: weir/internal/engine/deploys}, {pkg: weir/internal/engine/queries},
            {pkg: weir/internal/engine/editing}, {pkg: weir/internal/engine/monitor}, {pkg: weir/internal/engine/repair}]
        cli:
          files: ["**/internal/cli/**", "!$test"]
          deny: [{pkg: weir/internal/connector/}, {pkg: weir/internal/testkit}]
