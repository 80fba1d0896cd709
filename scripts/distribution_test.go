//go:build e2e && unix

package scripts_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
)

func TestInstalledAndPackagedProgramsRunWithoutACheckout(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	root := filepath.Dir(clone)
	archiveName := "poolbench-" + runtime.GOOS + "-" + runtime.GOARCH
	runShell(t, clone, `GOBIN="$PWD/../installed" go install ./cmd/poolbench`)
	runShell(t, clone, fmt.Sprintf("make -s dist TARGETS=%s/%s; tar -C .. -xzf dist/%s.tar.gz", runtime.GOOS, runtime.GOARCH, archiveName))
	runShell(t, root, `rm -rf "a clone"`)
	for _, program := range []string{"installed/poolbench", archiveName + "/poolbench"} {
		output := runShell(t, root, fmt.Sprintf(`%s run --tasks 50 --count 1 --pools stealing
			%[1]s list; %[1]s --version; %[1]s __complete run --pools ants,ste`, program))
		assertContains(t, output, "time/task", "ants,stealing", "v2.12.1")
		assertCount(t, output, "commit unknown", 0)
	}
}

// A library's author must be able to benchmark a version with an incompatible API.
func TestBuildTagExcludesALibraryAdapter(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	runShell(t, clone, `mkdir ../ants; echo 'module github.com/panjf2000/ants/v2' >../ants/go.mod; echo 'package ants' >../ants/ants.go
		go mod edit -replace github.com/panjf2000/ants/v2=../ants; sed -i.old 's/"mine"/"ants"/' examples/ownpool/main.go`)
	assertContains(t, runShell(t, clone, "go build ./examples/ownpool", 1), "undefined: ants.NewPool")
	assertContains(t, runShell(t, clone, "go run -tags poolbench_no_ants ./examples/ownpool run billion --tasks 100"), "ants", "tunny")
}
