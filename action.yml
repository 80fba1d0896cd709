name: poolbench
description: Benchmark a change's Go benchmarks against its base, and fail on a regression.
inputs:
  base:
    description: The commit, branch or tag to compare with. By default the pull request's base or, on a push, the commit before.
  head:
    description: The commit, branch or tag to benchmark. By default the checkout.
  bench:
    description: A regular expression for the benchmarks to gate, as for go test -bench. By default all of them.
  packages:
    description: The packages whose benchmarks are gated, separated by spaces. By default ./...
  threshold:
    description: The change that counts, such as 5% or 10%,allocs/op=0%.
  budget:
    description: The time for everything but compiling, such as 4m.
  metrics:
    description: The units to gate, such as sec/op,allocs/op. By default all of them.
  skip:
    description: A regular expression for the benchmarks to leave out.
  tags:
    description: Build tags, separated by commas.
  test-flags:
    description: Flags for the test binaries, separated by spaces, such as -short.
  generate:
    description: A shell command that each side runs first, to write the generated code that git ignores.
  count:
    description: The pairs of samples in each code layout. By default by their cost.
  procs:
    description: GOMAXPROCS.
  timeout:
    description: How long one run of a benchmark may take, such as 2m.
  bisect:
    description: Whether to find the commit of each regression.
    default: "false"
  comment:
    description: "Whether to keep one comment on the pull request up to date. It needs the permission pull-requests: write."
    default: "false"
  history-branch:
    description: "A branch on which a push records its result. It needs the permission contents: write."
  main:
    description: Benchmark pools in place of benchmarks, through this package, which calls harness.Main.
  suite:
    description: The suite or TOML file for those pools. By default ci.
  options:
    description: Any other flags of regress, separated by spaces, such as --pools mine.
  working-directory:
    description: The directory of the Go module.
    default: .
outputs:
  results:
    description: The directory with the samples, profiles, result.json and summary.md. It is outside the checkout.
    value: ${{ steps.gate.outputs.results }}
runs:
  using: composite
  steps:
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: sh "$GATE_ACTION/scripts/gate.sh"
      env: # never in the command, where a shell would read them
        GATE_ACTION: ${{ github.action_path }}
        GATE_PULL_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        GATE_PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        GATE_BEFORE: ${{ github.event.before }}
        GATE_BASE: ${{ inputs.base }}
        GATE_HEAD: ${{ inputs.head }}
        GATE_COUNT: ${{ inputs.count }}
        GATE_PROCS: ${{ inputs.procs }}
        GATE_TIMEOUT: ${{ inputs.timeout }}
        GATE_BISECT: ${{ inputs.bisect }}
        GATE_OPTIONS: ${{ inputs.options }}
        GATE_BENCH: ${{ inputs.bench }}
        GATE_PACKAGES: ${{ inputs.packages }}
        GATE_THRESHOLD: ${{ inputs.threshold }}
        GATE_BUDGET: ${{ inputs.budget }}
        GATE_METRICS: ${{ inputs.metrics }}
        GATE_SKIP: ${{ inputs.skip }}
        GATE_TAGS: ${{ inputs.tags }}
        GATE_TEST_FLAGS: ${{ inputs.test-flags }}
        GATE_GENERATE: ${{ inputs.generate }}
        GATE_MAIN: ${{ inputs.main }}
        GATE_SUITE: ${{ inputs.suite }}
    # A step of its own, so that no benchmark has the token in its environment.
    - if: ${{ !cancelled() && steps.gate.outputs.programs }}
      shell: bash
      run: '"$GATE_PROGRAMS/poolbench-github" "$GATE_RESULTS"'
      env:
        GATE_PROGRAMS: ${{ steps.gate.outputs.programs }}
        GATE_RESULTS: ${{ steps.gate.outputs.results }}
        GATE_TOKEN: ${{ inputs.comment == 'true' && github.token || '' }}
        GATE_PULL_NUMBER: ${{ github.event.pull_request.number }}
        GATE_COMMENT_KEY: ${{ github.workflow }} ${{ github.job }} ${{ strategy.job-index }} ${{ inputs.working-directory }} ${{ inputs.packages }} ${{ inputs.bench }}
    - if: ${{ !cancelled() && steps.gate.outputs.programs && inputs.history-branch && github.event_name == 'push' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: sh "$GATE_ACTION/scripts/history.sh" "$GATE_RESULTS"
      env:
        GATE_ACTION: ${{ github.action_path }}
        GATE_RESULTS: ${{ steps.gate.outputs.results }}
        POOLBENCH: ${{ steps.gate.outputs.programs }}/poolbench
        BRANCH: ${{ inputs.history-branch }}
