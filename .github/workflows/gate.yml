# pull_request, with no secret and no write access, so that forks can run it.
name: gate
on: pull_request
permissions:
  contents: read
concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 2 # the merge commit and its parents
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: ./
        id: gate
        with:
          main: ./cmd/poolbench
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.gate.outputs.results }}
        with:
          name: gate
          path: ${{ steps.gate.outputs.results }}
