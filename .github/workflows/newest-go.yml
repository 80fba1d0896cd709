# regress patches a few lines of package testing. This shows before a Go release whether they have changed.
name: newest-go
on:
  schedule:
    - cron: "43 4 * * 2"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  regress:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: newest # the list begins with any beta or release candidate
        run: echo "version=$(curl -fsS 'https://go.dev/dl/?mode=json&include=all' | jq -r '.[0].version | ltrimstr("go") | sub("(?<kind>beta|rc)"; ".0-\(.kind).")')" >>"$GITHUB_OUTPUT"
      - uses: actions/setup-go@v7
        with:
          go-version: ${{ steps.newest.outputs.version }}
      - run: go test -tags e2e ./scripts -run Regress
