package subprocess

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A watcher follows one child from outside.
type watcher struct {
	job             Job
	shared          *sharedMemory
	began           time.Time
	suspendDetector *proc.SuspendDetector // since began, as the time limit is
	progress        func(int64)
	timeline        timeline
	last            schema.TimelinePoint
	lastProgress    time.Duration // when last.Done changed
	usage           schema.Usage  // wall time, CPU and peak memory at the last poll
	suspended       bool          // the watcher did not run throughout, so the sample is invalid
}

func newWatcher(job Job, shared *sharedMemory, progress func(int64)) *watcher {
	// It polls at least every 100 ms.
	detector := proc.NewSuspendDetector(min(max(job.Timeout/4, 500*time.Millisecond), 2*time.Second))
	return &watcher{job: job, shared: shared, began: time.Now(), suspendDetector: detector, progress: progress}
}

// watch returns when the child has exited, with the limit that stopped it, if any.
func (w *watcher) watch(cmd *exec.Cmd) (stopped schema.Status) {
	child := &process.Process{Pid: int32(cmd.Process.Pid)}
	WaitOrKill(cmd, w.getPollInterval, func() bool {
		w.poll(child)
		switch w.suspended = w.suspendDetector.WasSuspended(); {
		case w.last.RSS > w.job.MaxMemory:
			stopped = schema.MemoryLimit
		case w.last.At >= w.job.Timeout:
			stopped = schema.Timeout
		}
		return w.suspended || stopped != ""
	})
	if stopped == "" { // a killed process can take long to exit
		w.suspended = w.suspendDetector.WasSuspended()
	}
	return stopped
}

// getPollInterval returns the time until the next poll: short enough that the fastest growth
// could not carry the child a tenth past its limit, and otherwise long enough
// not to disturb it.
func (w *watcher) getPollInterval() time.Duration {
	const bytesPerNanosecondAndProc = 4
	headroom := w.job.MaxMemory + w.job.MaxMemory/10 - w.last.RSS
	untilFull := time.Duration(headroom / (bytesPerNanosecondAndProc * min(w.job.Procs, int64(runtime.NumCPU()))))
	interval := min(max(w.last.At/4, 10*time.Millisecond), 100*time.Millisecond)
	return max(min(interval, untilFull, w.job.Timeout-w.last.At), 200*time.Microsecond)
}

func (w *watcher) poll(child *process.Process) {
	w.last.At, w.usage.Wall = time.Since(w.began), w.shared.getElapsed()
	if done := w.shared.ledger.CountFinished(); done != w.last.Done {
		w.last.Done, w.lastProgress = done, w.last.At
	}
	// These fail or read zero once the child has exited; the last values stand.
	if memory, err := child.MemoryInfo(); err == nil && memory.RSS > 0 {
		w.last.RSS = w.subtractArrivals(int64(memory.RSS))
		w.usage.PeakRSS = max(w.usage.PeakRSS, int64(memory.RSS))
	}
	if times, err := child.Times(); err == nil {
		w.usage.User, w.usage.System = secondsToDuration(times.User), secondsToDuration(times.System)
		w.last.CPU = w.usage.User + w.usage.System
	}
	w.timeline.add(w.last)
	if w.progress != nil {
		w.progress(w.last.Done)
	}
}

// subtractArrivals takes the list of arrivals, which is the harness's, out of a resident size.
func (w *watcher) subtractArrivals(resident int64) int64 {
	return max(resident-arrival.GetMappedBytes(w.job.Scenario), 0)
}

func secondsToDuration(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// buildUnfinishedOutcome returns the usage of a child that wrote no result.
func (w *watcher) buildUnfinishedOutcome(stopped schema.Status, state *os.ProcessState) schema.Outcome {
	o := schema.Outcome{Status: stopped, Done: w.shared.ledger.CountCompleted(), Usage: w.shared.usage}
	used := proc.GetChildUsage(state)
	if stopped == schema.Crashed {
		o.User, o.System = used.User, used.System
	} else { // without what it cost to tear the process down
		o.User, o.System = w.usage.User, w.usage.System
	}
	o.Wall, o.PeakRSS = max(o.Wall, w.usage.Wall), max(o.PeakRSS, w.usage.PeakRSS)
	o.VoluntarySwitches, o.InvoluntarySwitches = used.Voluntary, used.Involuntary
	if stopped == schema.Timeout {
		o.Detail = "stopped at the limit of " + units.FormatDuration(w.job.Timeout) + "; " + w.describeThroughput(o)
	}
	return o
}

// describeThroughput takes the rate up to the last time that the count moved, so that long
// tasks which are still running do not count as slowness.
func (w *watcher) describeThroughput(o schema.Outcome) string {
	switch {
	case w.shared.ledger.CountFinished() >= w.shared.ledger.CountPlanned():
		return "every task had run, but the pool had not closed"
	case o.Done == 0:
		return "no task had finished"
	}
	rate := float64(o.Done) / max(o.Wall-(w.last.At-w.lastProgress), o.Wall/2, 1).Seconds()
	return fmt.Sprintf("at %s tasks/s it would finish in about %s", units.FormatNumber(rate), units.FormatSeconds(float64(w.shared.ledger.CountPlanned())/rate))
}

// finalizeOutcome computes the memory metric, applies the limit to a peak that fell between
// two polls, and ends the timeline.
func (w *watcher) finalizeOutcome(o *schema.Outcome, state *os.ProcessState) {
	o.PeakMemory = getPoolMemory(o.Usage, w.shared.resident)
	o.PeakRSS = w.subtractArrivals(o.PeakRSS)
	o.ProgramRSS = min(o.ProgramRSS, o.PeakRSS)
	if o.Status == schema.OK && o.PeakRSS > w.job.MaxMemory {
		o.Status, o.Latency, o.Completion = schema.MemoryLimit, nil, nil
	}
	if o.Status == schema.MemoryLimit {
		o.Detail = "stopped at the limit of " + units.FormatBytes(float64(w.job.MaxMemory))
	}
	end := w.last
	if o.Status != schema.MemoryLimit && o.Status != schema.Timeout || end.At == 0 {
		end = schema.TimelinePoint{At: time.Since(w.began), CPU: state.UserTime() + state.SystemTime(), RSS: o.PeakRSS}
	}
	end.Done = o.Done
	o.Timeline = w.timeline.finish(end)
}
