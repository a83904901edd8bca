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
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Messages start with names as users spell them, and may end in a question mark.
      checks: [all, -ST1005, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]

    depguard:
      rules:
        duckdb-driver:
          files: [$all, "!**/internal/duck/*.go", "!**/bench/*.go", "!**/filetarget/consumer/*.go"] # benchmarks and tests compare with stock DuckDB
          deny:
            - {pkg: github.com/duckdb, desc: only internal/duck talks to the DuckDB driver}

        # A package imports only the layers below its own. Each rule lists the
        # packages of one layer, and what they may import of weir. Tests may look up.
        layer-01-leaves:
          files: ["**/internal/fault/*.go", "**/internal/ident/*.go", "**/internal/socket/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
        layer-02-change:
          files: ["**/internal/change/*.go", "**/internal/yamledit/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
        layer-03-foundations:
          files: ["**/internal/duck/*.go", "**/internal/project/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
            - weir/internal/change$
        layer-04-interfaces:
          files: ["**/internal/sqlast/*.go", "**/internal/connector/*.go", "**/internal/api/*.go", "**/internal/storage/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
        layer-05-algorithms:
          files: ["**/internal/cursor/*.go", "**/internal/diff/*.go", "**/internal/render/*.go", "**/internal/pgbinary/*.go", "**/internal/incremental/*.go", "**/internal/hana/*.go", "**/internal/lineage/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/sqlast$
            - weir/internal/connector$
            - weir/internal/api$
        layer-06-shaping:
          files: ["**/internal/shape/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/diff$
            - weir/internal/hana$
            - weir/internal/incremental$
            - weir/internal/lineage$
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/sqlast$
            - weir/internal/connector$
            - weir/internal/api$
        layer-06-outside:
          files: ["**/internal/remote/*.go", "**/internal/python/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/sqlast$
            - weir/internal/connector$
            - weir/internal/shape$
        layer-07-storage:
          files: ["**/internal/store/*.go", "**/internal/journal/*.go", "**/internal/connector/*/*.go", "**/internal/connector/files/*/*.go", "!**/internal/connector/conformance/*.go", "!**/filetarget/consumer/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/socket$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/sqlast$
            - weir/internal/connector$
            - weir/internal/api$
            - weir/internal/diff$
            - weir/internal/shape$
            - weir/internal/remote$
            - weir/internal/incremental$
            - weir/internal/hana$
            - weir/internal/lineage$
            - weir/internal/storage$
            - weir/internal/render$
            - weir/internal/pgbinary$
            - weir/internal/connector/ # connectors share parts, such as the one on database/sql
        layer-08-users-sql:
          files: ["**/internal/query/*.go", "**/internal/notify/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: weir/internal/query$, desc: it is not in a lower layer}
            - {pkg: weir/internal/notify$, desc: it is not in a lower layer}
            - {pkg: weir/internal/access$, desc: it is not in a lower layer}
            - {pkg: weir/internal/deploy$, desc: it is not in a lower layer}
            - {pkg: weir/internal/replicate$, desc: it is not in a lower layer}
            - {pkg: weir/internal/transform$, desc: it is not in a lower layer}
            - {pkg: weir/internal/chain$, desc: it is not in a lower layer}
            - {pkg: weir/internal/schedule$, desc: it is not in a lower layer}
            - {pkg: weir/internal/alert$, desc: it is not in a lower layer}
            - {pkg: weir/internal/procedure$, desc: it is not in a lower layer}
            - {pkg: weir/internal/scaffold$, desc: it is not in a lower layer}
            - {pkg: weir/internal/edit$, desc: it is not in a lower layer}
            - {pkg: weir/internal/load$, desc: it is not in a lower layer}
            - {pkg: weir/internal/engine$, desc: it is not in a lower layer}
            - {pkg: weir/internal/server$, desc: it is not in a lower layer}
            - {pkg: weir/internal/pgwire$, desc: it is not in a lower layer}
            - {pkg: weir/internal/client$, desc: it is not in a lower layer}
            - {pkg: weir/internal/demo$, desc: it is not in a lower layer}
            - {pkg: weir/internal/cli$, desc: it is not in a lower layer}
            - {pkg: weir/internal/connector/, desc: only cmd/weir names a connector}
        layer-08-local-source:
          files: ["**/internal/local/*.go", "**/internal/steps/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/connector$
            - weir/internal/diff$
            - weir/internal/store$
            - weir/internal/query$
        layer-09-jobs:
          files: ["**/internal/access/*.go", "**/internal/deploy/*.go", "**/internal/replicate/*.go", "**/internal/transform/*.go", "**/internal/chain/*.go", "**/internal/schedule/*.go", "**/internal/alert/*.go", "**/internal/procedure/*.go", "**/internal/scaffold/*.go", "**/internal/edit/*.go", "**/internal/load/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: weir/internal/access$, desc: it is not in a lower layer}
            - {pkg: weir/internal/deploy$, desc: it is not in a lower layer}
            - {pkg: weir/internal/replicate$, desc: it is not in a lower layer}
            - {pkg: weir/internal/transform$, desc: it is not in a lower layer}
            - {pkg: weir/internal/chain$, desc: it is not in a lower layer}
            - {pkg: weir/internal/schedule$, desc: it is not in a lower layer}
            - {pkg: weir/internal/alert$, desc: it is not in a lower layer}
            - {pkg: weir/internal/procedure$, desc: it is not in a lower layer}
            - {pkg: weir/internal/scaffold$, desc: it is not in a lower layer}
            - {pkg: weir/internal/edit$, desc: it is not in a lower layer}
            - {pkg: weir/internal/load$, desc: it is not in a lower layer}
            - {pkg: weir/internal/engine$, desc: it is not in a lower layer}
            - {pkg: weir/internal/server$, desc: it is not in a lower layer}
            - {pkg: weir/internal/pgwire$, desc: it is not in a lower layer}
            - {pkg: weir/internal/client$, desc: it is not in a lower layer}
            - {pkg: weir/internal/demo$, desc: it is not in a lower layer}
            - {pkg: weir/internal/cli$, desc: it is not in a lower layer}
            - {pkg: weir/internal/connector/, desc: only cmd/weir names a connector}
        layer-09-staging:
          files: ["**/internal/dataflow/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: weir/, desc: it is not in a lower layer}]
          allow:
            - weir/internal/fault$
            - weir/internal/ident$
            - weir/internal/change$
            - weir/internal/duck$
            - weir/internal/project$
            - weir/internal/connector$
            - weir/internal/api$
            - weir/internal/diff$
            - weir/internal/remote$
            - weir/internal/python$
            - weir/internal/store$
            - weir/internal/query$
            - weir/internal/steps$
            - weir/internal/replicate$
            - weir/internal/transform$
        layer-10-engine:
          files: ["**/internal/engine/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: weir/internal/engine$, desc: it is not in a lower layer}
            - {pkg: weir/internal/server$, desc: it is not in a lower layer}
            - {pkg: weir/internal/pgwire$, desc: it is not in a lower layer}
            - {pkg: weir/internal/client$, desc: it is not in a lower layer}
            - {pkg: weir/internal/demo$, desc: it is not in a lower layer}
            - {pkg: weir/internal/cli$, desc: it is not in a lower layer}
            - {pkg: weir/internal/connector/, desc: only cmd/weir names a connector}
        layer-11-transport:
          files: ["**/internal/server/*.go", "**/internal/pgwire/*.go", "**/internal/client/*.go", "**/internal/demo/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: weir/internal/server$, desc: it is not in a lower layer}
            - {pkg: weir/internal/pgwire$, desc: it is not in a lower layer}
            - {pkg: weir/internal/client$, desc: it is not in a lower layer}
            - {pkg: weir/internal/demo$, desc: it is not in a lower layer}
            - {pkg: weir/internal/cli$, desc: it is not in a lower layer}
            - {pkg: weir/internal/connector/, desc: only cmd/weir names a connector}
        layer-12-cli:
          files: ["**/internal/cli/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: weir/internal/cli$, desc: it is not in a lower layer}
            - {pkg: weir/internal/connector/, desc: only cmd/weir names a connector}
