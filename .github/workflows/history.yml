name: history
on:
  push:
    branches: [main]
permissions: {}
jobs:
  history:
    permissions:
      contents: write # to push the data branch
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: make bench OUT=results/local/run
      - run: scripts/history.sh results/local/run
        if: ${{ !cancelled() }}
