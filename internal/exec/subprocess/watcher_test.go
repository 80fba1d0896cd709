package subprocess

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestAStopWhileTheChildStartsInvalidatesTheSample(t *testing.T) {
	shared, _, release, err := createSharedMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	var job Job
	job.Timeout, job.MaxMemory, job.Procs = 500*time.Millisecond, 1<<30, 1
	w := newWatcher(job, shared, nil)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(600 * time.Millisecond)
	if stopped := w.watch(cmd); !w.suspended {
		t.Errorf("got a valid sample with status %q, expected it to be marked as suspended", stopped)
	}
}
