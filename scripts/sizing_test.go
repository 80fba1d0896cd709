//go:build e2e && unix

package scripts_test

import (
	"bufio"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	promptLinePattern  = regexp.MustCompile(`(?m)^\$ (.*)$`)
	heyDurationPattern = regexp.MustCompile(`-z \S+`)
	advisedSizePattern = regexp.MustCompile(`workers = (\d+)\s+const queue = (\d+)`)
)

// startService starts the example service on a free port, and returns its URL.
// It runs until the end of the test.
func startService(t *testing.T, directory, flags string) string {
	t.Helper()
	cmd := newShellCommand(t, directory, "exec ./service -port 0 "+flags)
	stdout, err := cmd.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed

	url, err := bufio.NewReader(stdout).ReadString('\n') // the kill after waitTimeout also ends this read
	if err != nil {
		t.Fatalf("the service printed %q (error: %v), expected a line with its URL", url, err)
	}
	return strings.TrimSpace(url)
}

// The commands of docs/sizing.md run in order, with less traffic and the real hey.
func TestSizingWalkthrough(t *testing.T) {
	t.Parallel()
	clone := newClone(t)
	directory := filepath.Join(clone, "bin")
	runShell(t, clone, "go build -o bin/ ./examples/service; go build -modfile=scripts/hey/go.mod -o bin/ github.com/rakyll/hey")
	var url, output string
	for _, match := range promptLinePattern.FindAllStringSubmatch(readFile(t, "../docs/sizing.md"), -1) {
		line := strings.NewReplacer(
			"http://127.0.0.1:8080/", url,
			"--max-p99 10ms", "--max-p99 1h --budget 3s --pools channel", // a goal that any machine meets
			"poolbench run", "poolbench run --count 1 --tasks 100",
		).Replace(heyDurationPattern.ReplaceAllString(match[1], "-n 300"))
		switch flags, isService := strings.CutPrefix(line, "go run ./examples/service"); {
		case !isService:
			output += runShell(t, directory, `PATH="$PWD:$PATH"; `+line)
		case flags == "":
			url = startService(t, directory, "")
		default: // the page's size is for another machine
			output += readFile(t, filepath.Join(directory, "sized", "pool.go"))
			size := advisedSizePattern.FindStringSubmatch(output)
			if size == nil {
				t.Fatalf("expected a match of %q, got:\n%s", advisedSizePattern, output)
			}
			url = startService(t, directory, fmt.Sprintf("-workers %s -queue %s", size[1], size[2]))
		}
	}
	assertContains(t, output, "format    hey", "Use channel with", "reject tasks when it is full", "simulated", "func Do[", "[200]", "load 8x", "p99 total")
	assertContains(t, readFile(t, filepath.Join(directory, "sized", "load.svg")), "goodput")
}
