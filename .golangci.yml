version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        sinks:
          files: ["**/sinks/**", "!**/e2e/**"]
          deny:
            - pkg: sluice/bridge
              desc: sinks must not depend on the agent
            - pkg: sluice/offsets
              desc: sinks must not depend on offsets
        offsets:
          files: ["**/offsets/**", "!**/e2e/**"]
          deny:
            - pkg: sluice/bridge
              desc: offsets must not depend on the agent
            - pkg: sluice/sinks
              desc: offsets must not depend on sinks
        helpers:
          files: ["**/internal/backoff/**", "**/internal/parallel/**", "!$test"]
          deny:
            - pkg: sluice/
              desc: every package may import the helpers, so they import none
        commit-log:
          files: ["**/internal/commitlog/**", "!$test"]
          list-mode: lax
          allow: [sluice/sinks$, sluice/sinks/receipt$, sluice/sinks/rootdir$, sluice/sinks/storage$, sluice/internal/]
          deny:
            - pkg: sluice/
              desc: the commit log serves partitions, replays and keepers alike, so it knows nothing of Kafka, formats or paths
        ledger:
          files: ["**/sinks/ledger/**", "**/sinks/rootdir/**", "**/sinks/receipt/**", "!$test"]
          deny:
            - pkg: sluice/sinks/internal
              desc: reading what is stored must not depend on how it is written
            - pkg: sluice/sinks/format
              desc: reading what is stored must not depend on how it is written
        store:
          files:
            - $all
            - "!**/bridge/outputs/*.go"
            - "!**/bridge/conflicts.go"
            - "!**/bridge/replay.go"
            - "!**/sinks/sinktest/*.go"
            - "!**/deprecated.go"
            - "!$test"
          deny:
            - pkg: sluice/sinks/store
              desc: only the code that builds the agent may hold a store; read through sinks/ledger and sinks/rootdir
        audit:
          files: ["**/bridge/audit/**", "**/bridge/internal/survey/**", "!**/deprecated.go", "!$test"]
          deny:
            - pkg: sluice/bridge/reset
              desc: the audit changes nothing
            - pkg: sluice/bridge/retire
              desc: the audit changes nothing
            - pkg: sluice/internal/commitlog
              desc: the audit changes nothing; read through sinks/ledger
        changing-verbs:
          files: ["**/bridge/reset/**", "**/bridge/retire/**", "!$test"]
          deny:
            - pkg: sluice/bridge/audit
              desc: read where a sink stands through bridge/internal/survey
        source-agent:
          files: ["**/internal/sourceagent/**", "**/cmd/internal/cli/**", "**/cmd/sluice-agent/**", "!$test"]
          deny:
            - pkg: sluice/bridge$
              desc: sluice-agent links nothing that sinks need
            - pkg: sluice/bridge/outputs
              desc: sluice-agent links nothing that sinks need
            - pkg: sluice/sinks
              desc: sluice-agent links nothing that sinks need
        keeper:
          files: ["**/bridge/internal/keeper/**", "!$test"]
          list-mode: lax
          allow: [sluice/bridge/kafka$, sluice/bridge/metrics$]
          deny:
            - pkg: sluice/bridge
              desc: the keeper knows its steps only as keeper.Step
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
