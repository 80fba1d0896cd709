package subprocess

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// getDeadlockTimeout is how long no task may finish before a deadlock is suspected.
func getDeadlockTimeout(job Job, traffic arrival.Traffic) time.Duration {
	work := traffic.Work
	wait := min(2*time.Second, job.Timeout/2) + 2*max(work.CPU+work.Wait, work.Longest) + traffic.MaxGap
	if work.Unknown {
		wait += 30 * time.Second // it may be waiting for something outside the process
	}
	return wait
}

// pollUntilDone keeps the meter's peaks up to date until the benchmark ends or deadlocks.
// The runtime cannot report that itself while any timer is pending.
func pollUntilDone(m *meter, ended <-chan schema.Outcome, timeout time.Duration) schema.Outcome {
	done, lastProgress := int64(0), time.Now()
	timer := time.NewTimer(time.Millisecond)
	for interval := time.Millisecond; ; timer.Reset(interval) {
		select {
		case o := <-ended:
			return o
		case <-timer.C:
			interval = min(interval*3/2, 25*time.Millisecond)
		}
		m.poll()
		if now := m.shared.ledger.CountFinished(); now != done || m.shared.started.Load() == 0 {
			done, lastProgress = now, time.Now()
		} else if time.Since(lastProgress) > timeout {
			if areAllBlocked() {
				detail := fmt.Sprintf("no task finished for %s, and every goroutine was blocked", units.FormatDuration(timeout))
				return schema.Outcome{Status: schema.Deadlock, Detail: detail}
			}
			lastProgress = time.Now()
		}
	}
}

// areAllBlocked reports that no other goroutine is running, asleep or in a system call.
func areAllBlocked() bool {
	if isAnyRunnable() {
		return false
	}
	alive := regexp.MustCompile(`^goroutine \d+ \[(running|runnable|sleep|syscall|preempted|GC )`)
	for _, stack := range bytes.Split(dumpStacks(), []byte("\n\n"))[1:] { // the first is the caller's
		isHarness := bytes.Contains(stack, []byte("subprocess.ServeJob.func")) || bytes.Contains(stack, []byte("os/signal."))
		if !isHarness && alive.Match(stack) {
			return false
		}
	}
	return true
}

// isAnyRunnable spares a busy process the dump of its stacks.
func isAnyRunnable() bool {
	counts := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(counts)
	return counts[0].Value.Uint64()+counts[1].Value.Uint64() > 1 // the caller is one
}

func dumpStacks() []byte {
	const typicalStackBytes = 512
	for size := 1<<16 + typicalStackBytes*runtime.NumGoroutine(); ; size *= 2 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return dump[:n]
		}
	}
}
