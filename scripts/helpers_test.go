//go:build e2e && unix

// These tests use the project as its users and its workflows do: from a git clone.
package scripts_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// waitTimeout bounds every command and wait. It allows for a build with an empty cache.
	waitTimeout = 5 * time.Minute
	// smallScenario is the flags of a scenario whose samples take about a millisecond.
	smallScenario = " --workload noop --tasks 2000 --workers 2 "
)

// testEnvironment isolates commands from the caller's git, make and GitHub settings.
var testEnvironment = []string{
	"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=", "GIT_CONFIG_GLOBAL=/dev/null",
	"MAKEFLAGS=", "MAKELEVEL=", "SUITE=", "OUT=", "GITHUB_STEP_SUMMARY=",
	// The Makefile builds with the same settings, so every clone shares its build cache entries.
	"GOFLAGS=-trimpath -vet=off", "CGO_ENABLED=0",
	// These cut the CPU time of builds. GOMAXPROCS=1 also disables the probe of the machine's
	// state, which makes regress discard samples when the machine is loaded.
	"GOGC=400", "GOMAXPROCS=1",
}

// template is the repository and the program that are built once, and copied for each test.
var template struct {
	directory    string // contains origin and bin/poolbench
	parentCommit string // HEAD^ of origin
	once         sync.Once
}

func TestMain(m *testing.M) {
	var err error
	if template.directory, err = os.MkdirTemp("", "poolbench-test-"); err != nil {
		panic(err)
	}
	m.Run()
	if err := os.RemoveAll(template.directory); err != nil {
		panic(err)
	}
}

// requireTemplate builds the template on its first call.
func requireTemplate(t *testing.T) {
	t.Helper()
	template.once.Do(func() {
		origin := filepath.Join(template.directory, "origin")
		copyWorkingTree(t, origin)
		template.parentCommit = strings.TrimSpace(runShell(t, origin, `
			git init -q -b main; git add -A; git commit -qm first; git commit -qm second --allow-empty
			make -s build; mv bin ..
			git rev-parse HEAD^`))
	})
	if template.parentCommit == "" {
		t.Fatal("got no template repository, expected an earlier test to build it; see that test's failure")
	}
}

// copyWorkingTree reads each file in this process, so that go test records it and
// does not reuse a cached result after the file changes.
func copyWorkingTree(t *testing.T, destination string) {
	t.Helper()
	requireNoError(t, os.Mkdir(destination, 0o700))
	entries, err := os.ReadDir("..")
	requireNoError(t, err)
	for _, entry := range entries {
		source, target := filepath.Join("..", entry.Name()), filepath.Join(destination, entry.Name())
		switch {
		case slices.Contains([]string{".git", "bin", "dist", "results"}, entry.Name()):
		case entry.IsDir():
			requireNoError(t, os.CopyFS(target, os.DirFS(source)))
		case entry.Type()&fs.ModeType == 0:
			writeFile(t, target, readFile(t, source))
		}
	}
}

// newClone returns the path of a shallow clone of the working tree, with bin/poolbench
// built. Its remote is ../origin, and a test may create other files in its parent directory.
func newClone(t *testing.T) string {
	t.Helper()
	requireTemplate(t)
	root := t.TempDir()
	runShell(t, root, fmt.Sprintf(`git clone -q "%s/origin" origin
		git clone -q --depth 1 "file://$PWD/origin" "a clone"
		cp -R "%[1]s/bin" "a clone"`, template.directory))
	return filepath.Join(root, "a clone") // the space tests quoting
}

// newShellCommand returns a command whose process group is killed after waitTimeout,
// or at the end of the test.
func newShellCommand(t *testing.T, directory, script string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = directory, append(os.Environ(), testEnvironment...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Minute // a process outside the group can keep the pipes open
	return cmd
}

// runShell runs script in directory, and returns its standard output and error.
// Its exit status must be one of expectedStatuses, or 0 if there are none.
func runShell(t *testing.T, directory, script string, expectedStatuses ...int) string {
	t.Helper()
	if expectedStatuses == nil {
		expectedStatuses = []int{0}
	}
	cmd, start := newShellCommand(t, directory, script), time.Now()
	output, err := cmd.CombinedOutput()
	if status := cmd.ProcessState.ExitCode(); !slices.Contains(expectedStatuses, status) {
		t.Fatalf("%s\ngot exit status %d (error: %v) after %v of the timeout of %v, expected one of %v\n%s",
			script, status, err, time.Since(start).Round(time.Second), waitTimeout, expectedStatuses, output)
	}
	return string(output)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got error %q, expected none", err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	requireNoError(t, err)
	return string(content)
}

// writeFile also creates the parent directories of path.
func writeFile(t *testing.T, path, content string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func assertContains(t *testing.T, text string, expectedSubstrings ...string) {
	t.Helper()
	for _, expected := range expectedSubstrings {
		if !strings.Contains(text, expected) {
			t.Errorf("expected the substring %q, got:\n%s", expected, text)
		}
	}
}

func assertCount(t *testing.T, text, substring string, expected int) {
	t.Helper()
	if actual := strings.Count(text, substring); actual != expected {
		t.Errorf("got %q %d times, expected %d, in:\n%s", substring, actual, expected, text)
	}
}

func assertEqual(t *testing.T, name, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: got %q, expected %q", name, actual, expected)
	}
}
