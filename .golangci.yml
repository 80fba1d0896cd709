version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      # Each rule lists all that a layer may import from this module. docs/architecture.md explains the layers.
      rules:
        leaves: # the data, the statistics, the clock and the arithmetic depend on nothing
          list-mode: lax
          files: ["**/internal/schema/**", "**/internal/stats/**", "**/internal/timer/**", "**/internal/arith/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
        storage: # files and number formats
          list-mode: lax
          files: ["**/internal/store/**", "**/internal/units/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
        option: # the table of options
          list-mode: lax
          files: ["**/internal/option/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/impls$
        input: # parsers of users' logs
          list-mode: lax
          files: ["**/internal/input/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
        catalog: # the pools and workloads
          list-mode: lax
          files: ["**/internal/catalog/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/catalog
            - github.com/poolbench/poolbench/internal/input
            - github.com/poolbench/poolbench/impls
            - github.com/poolbench/poolbench/bench
        plan: # runs nothing
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/catalog
            - github.com/poolbench/poolbench/internal/input
            - github.com/poolbench/poolbench/internal/store
            - github.com/poolbench/poolbench/impls$
            - github.com/poolbench/poolbench/bench
        exec: # takes one sample, and judges nothing
          list-mode: lax
          files: ["**/internal/exec/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/catalog
            - github.com/poolbench/poolbench/internal/input
            - github.com/poolbench/poolbench/internal/timer
            - github.com/poolbench/poolbench/internal/arith
            - github.com/poolbench/poolbench/internal/exec
            - github.com/poolbench/poolbench/impls
            - github.com/poolbench/poolbench/bench
        sampling: # orders samples, and is given the executor
          list-mode: lax
          files: ["**/internal/sampling/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/stats
            - github.com/poolbench/poolbench/internal/sampling
        analysis: # no pool and no executor
          list-mode: lax
          files: ["**/internal/analysis/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/stats
            - github.com/poolbench/poolbench/internal/store
            - github.com/poolbench/poolbench/internal/input/benchlog
            - github.com/poolbench/poolbench/internal/analysis
        render: # no pool and no executor
          list-mode: lax
          files: ["**/internal/render/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/stats
            - github.com/poolbench/poolbench/internal/store
            - github.com/poolbench/poolbench/internal/analysis
            - github.com/poolbench/poolbench/internal/render
        job: # no renderer
          list-mode: lax
          files: ["**/internal/job/**", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/schema
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/option
            - github.com/poolbench/poolbench/internal/stats
            - github.com/poolbench/poolbench/internal/store
            - github.com/poolbench/poolbench/internal/input
            - github.com/poolbench/poolbench/internal/catalog
            - github.com/poolbench/poolbench/internal/plan
            - github.com/poolbench/poolbench/internal/exec
            - github.com/poolbench/poolbench/internal/sampling
            - github.com/poolbench/poolbench/internal/analysis
            - github.com/poolbench/poolbench/internal/job
            - github.com/poolbench/poolbench/internal/timer
            - github.com/poolbench/poolbench/internal/arith
            - github.com/poolbench/poolbench/impls
            - github.com/poolbench/poolbench/bench
        workloads:
          list-mode: lax
          files: ["**/bench/*.go", "!$test"]
          deny: [{pkg: github.com/poolbench/poolbench}]
          allow:
            - github.com/poolbench/poolbench/internal/units
            - github.com/poolbench/poolbench/internal/timer
            - github.com/poolbench/poolbench/internal/arith
            - github.com/poolbench/poolbench/impls$
        strategies: # teaching material: only the standard library and impls
          files: ["**/impls/**", "!**/impls/pooltest/**", "!$test"]
          allow: [$gostd, github.com/poolbench/poolbench/impls]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
