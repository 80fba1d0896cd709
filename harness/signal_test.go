//go:build e2e && unix

package harness_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// newRunWithTemporaryFiles returns a run that caches a trace in temporaryDirectory, and whose first sample pauses.
func newRunWithTemporaryFiles(t *testing.T, temporaryDirectory string) *command {
	t.Helper()
	directory := t.TempDir()
	requireNoError(t, os.CopyFS(directory, os.DirFS("testdata/logs")))
	writeFile(t, filepath.Join(directory, pauseFile), "1")
	run := newCommand(t, directory, "run --trace hey.csv --pools pause --count 2 --timeout 1h --out o")
	run.Env = append(run.Env, "TMPDIR="+temporaryDirectory)
	return run
}

func TestEveryTerminationSignalLeavesNoProcessOrTemporaryFile(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		temporaryDirectory := t.TempDir()
		run := newRunWithTemporaryFiles(t, temporaryDirectory)
		requireNoError(t, run.Start())
		samplePID := waitForPIDs(t, run.Dir, 1)[0]
		assertEqual(t, "cached traces during the run", len(globFiles(t, temporaryDirectory, "poolbench-traces-*")), 1)
		requireNoError(t, run.Process.Signal(signal))
		assertContains(t, run.waitForStatus(t, 2), signal.String()+" signal received")
		waitForProcessState(t, samplePID, exitedState)
		assertEqual(t, "temporary files after "+signal.String(), fmt.Sprint(globFiles(t, temporaryDirectory, "*")), "[]")
	}
}

func TestAClosedPipeEndsARunAndLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	temporaryDirectory := t.TempDir()
	run := newRunWithTemporaryFiles(t, temporaryDirectory)
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	requireNoError(t, reader.Close())
	run.Stdout, run.Stderr = writer, writer
	requireNoError(t, run.Start())
	requireNoError(t, writer.Close())
	run.waitForStatus(t, 2)
	assertEqual(t, "temporary files", fmt.Sprint(globFiles(t, temporaryDirectory, "*")), "[]")
}

func TestASignalEndsACommandThatIsBlockedInARead(t *testing.T) {
	t.Parallel()
	for _, arguments := range []string{"compare input.fifo -", "trace input.fifo", "run ./input.fifo"} {
		directory := t.TempDir()
		path := filepath.Join(directory, "input.fifo")
		requireNoError(t, syscall.Mkfifo(path, 0o600))
		c := newCommand(t, directory, arguments)
		requireNoError(t, c.Start())
		waitUntil(t, "a reader of the FIFO", func() (string, bool) {
			writer, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err == nil {
				t.Cleanup(func() { _ = writer.Close() })
			}
			return fmt.Sprint("the error ", err), err == nil
		})
		requireNoError(t, c.Process.Signal(syscall.SIGINT))
		assertContains(t, c.waitForStatus(t, 2), "interrupt signal received")
	}
}
