//go:build e2e

// These tests run the test binary as a program that calls harness.Main, and check
// its output, exit status and files. They import no internal package.
package harness_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/poolbench/poolbench/harness"
)

const (
	// runMainVariable is the environment variable that makes the test binary call harness.Main.
	runMainVariable = "POOLBENCH_TEST_RUN_MAIN"
	// waitTimeout bounds every command and wait. It is far longer than any should
	// take, and shorter than the timeout of go test, which prints no assertion.
	waitTimeout = 3 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		harness.Main(newFakeOptions()...)
	}
	// A child inherits an ignored signal, as SIGHUP is under nohup, but not a handler.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(m.Run())
}

// A command is one execution of the program, which is killed after waitTimeout.
type command struct {
	*exec.Cmd
	stdout, stderr strings.Builder
	ctx            context.Context
}

// newCommand splits arguments at spaces, and appends literalArguments unsplit.
func newCommand(t *testing.T, directory, arguments string, literalArguments ...string) *command {
	t.Helper()
	executable, err := os.Executable()
	requireNoError(t, err)
	ctx, cancel := context.WithTimeoutCause(t.Context(), waitTimeout, fmt.Errorf("killed at the timeout of %v", waitTimeout))
	t.Cleanup(cancel)
	c := &command{Cmd: exec.CommandContext(ctx, executable, append(strings.Fields(arguments), literalArguments...)...), ctx: ctx}
	c.Dir, c.Stdout, c.Stderr = directory, &c.stdout, &c.stderr
	c.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0")
	c.WaitDelay = waitTimeout // a leaked child process can keep the pipes open
	return c
}

// waitForStatus waits for the command to exit, and checks its exit status. It
// returns the standard output, or the standard error if expectedStatus is 2.
func (c *command) waitForStatus(t *testing.T, expectedStatus int) string {
	t.Helper()
	err := c.Wait()
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	if status := c.ProcessState.ExitCode(); status != expectedStatus || c.ctx.Err() != nil {
		t.Fatalf("%q: exit status %d (error: %v), expected %d\n%s%s", c.Args[1:], status, err, expectedStatus, &c.stdout, &c.stderr)
	}
	if expectedStatus == 2 {
		return c.stderr.String()
	}
	return c.stdout.String()
}

// runPoolbench runs the program in directory, and returns what waitForStatus does.
func runPoolbench(t *testing.T, directory string, expectedStatus int, arguments string, literalArguments ...string) string {
	t.Helper()
	c := newCommand(t, directory, arguments, literalArguments...)
	requireNoError(t, c.Start())
	return c.waitForStatus(t, expectedStatus)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got error %q, expected none", err)
	}
}

func readFile(t *testing.T, pathElements ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(pathElements...))
	requireNoError(t, err)
	return string(content)
}

// writeFile also creates the parent directories of path.
func writeFile(t *testing.T, path, content string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func globFiles(t *testing.T, patternElements ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(patternElements...))
	requireNoError(t, err)
	return paths
}

// assertContains treats each run of white space in text as one space.
func assertContains(t *testing.T, text string, expectedSubstrings ...string) {
	t.Helper()
	normalized := normalizeSpace(text)
	for _, expected := range expectedSubstrings {
		if !strings.Contains(normalized, expected) {
			t.Errorf("expected the substring %q, got:\n%s", expected, text)
		}
	}
}

func normalizeSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: got %+v, expected %+v", name, actual, expected)
	}
}

func assertAtLeast[T ~int | ~int64](t *testing.T, name string, actual, minimum T) {
	t.Helper()
	if actual < minimum {
		t.Errorf("%s: got %v, expected at least %v", name, actual, minimum)
	}
}

func assertAtMost[T ~int | ~int64](t *testing.T, name string, actual, maximum T) {
	t.Helper()
	if actual > maximum {
		t.Errorf("%s: got %v, expected at most %v", name, actual, maximum)
	}
}

func assertInRange[T ~int | ~int64](t *testing.T, name string, actual, minimum, maximum T) {
	t.Helper()
	if actual < minimum || actual > maximum {
		t.Errorf("%s: got %v, expected %v to %v", name, actual, minimum, maximum)
	}
}
