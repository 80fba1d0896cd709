#!/bin/sh
# Runs gofmt, go vet and golangci-lint on the files that the gate adds to package testing.
# They are checked in a module of their own, beside a stub of what they use of that package.
set -eu
root=$PWD
linter=$(go tool -n -modfile=scripts/lint/go.mod golangci-lint)
module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
cd internal/job/gate/testhook
for name in hook loop profile; do
	cp $name.go.txt "$module/$name.go"
done
cp linux.go.txt "$module/system_linux.go"
cp other.go.txt "$module/system_darwin.go"
sed 's/^package testhook/package testing/' protocol.go >"$module/protocol.go"
cd "$module"
printf 'module hook\n\ngo 1.16\n' >go.mod
cat >stub.go <<'STUB'
package testing

import (
	"runtime"
	"time"
)

var memStats runtime.MemStats

type B struct {
	N, previousN                       int
	name                               string
	failed, finished, skipped, timerOn bool
	output                             []byte
	bytes                              int64
	netAllocs, netBytes                uint64
	duration                           time.Duration
	signal                             chan bool
	extra                              map[string]float64
	benchTime                          struct{ n int }
	loop                               struct {
		n, i uint64
		done bool
	}
	run1, loopSlowPath func() bool
	run, StartTimer    func()
	runN               func(int)
}

var _, _, _, _, _ = hookRunBenchmark, hookStartTimer, hookStopTimer, hookResetTimer, hookLoop
STUB
test -z "$(gofmt -l .)" || { gofmt -d .; exit 1; }
for system in linux darwin; do
	GOOS=$system go vet .
done
GOOS=linux "$linter" run --config "$root/.golangci.yml" --disable depguard,copyloopvar .
