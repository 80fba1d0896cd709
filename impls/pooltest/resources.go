package pooltest

import (
	"regexp"
	"runtime"
	"time"
	"weak"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/exec/proc"
)

// runShortTasks submits 1,000 short tasks and waits for them to finish.
func (fx *fixture) runShortTasks() {
	const tasks = 1000
	fx.submitRepeatedly(tasks, fx.shortTask)
	waitUntil(func() bool { return fx.finished.Load() == tasks })
}

func probeLeak(pool impls.Impl) Finding {
	waitForIdle()
	before := runtime.NumGoroutine()
	fx := newFixture(pool, 8, 0)
	fx.runShortTasks()
	fx.saturateWorkers()
	if !fx.closePool() {
		return newHazard("hangs", "the pool did not drain and close")
	}
	if !waitUntil(func() bool { return runtime.NumGoroutine() <= before }) {
		return newHazard("leaks", "goroutines left after Close: %d", runtime.NumGoroutine()-before)
	}
	return newFinding("none", "no goroutine was left after Close")
}

func probeRetention(pool impls.Impl) Finding {
	const tasks = 64
	type payload [1024]byte
	fx := newFixture(pool, 4, 0)
	defer fx.closePool()
	var payloads []weak.Pointer[payload]
	for range tasks {
		p := new(payload)
		payloads = append(payloads, weak.Make(p))
		fx.submitConcurrently(1, func() {
			fx.blockingTask()
			p[0]++
		})
	}
	waitForIdle()
	fx.unblockTasks()
	waitUntil(func() bool { return fx.finished.Load() == tasks && fx.submittersReturned() })
	waitForIdle()
	collectGarbage()
	retained := 0
	for _, p := range payloads {
		if p.Value() != nil {
			retained++
		}
	}
	if retained > 0 {
		return newHazard("retains", "%d of %d finished tasks' closures outlived two collections in the open pool", retained, tasks)
	}
	return newFinding("released", "all %d finished tasks' closures were collected while the pool was open", tasks)
}

func probeIdle(pool impls.Impl) Finding {
	const workers, queue = 2, 2
	fx := newFixture(pool, workers, queue)
	defer fx.closePool()
	fx.runShortTasks()
	idle := measureIdleActivity()
	fx.saturateWorkers()
	fx.submitRepeatedly(queue+2, fx.blockingTask)
	return judgeIdleActivity(idle, measureIdleActivity())
}

// An idleActivity is what the process does while no task can make progress. On a loaded machine or
// under a CPU quota, a spinning goroutine gets little CPU time, but it stays runnable.
type idleActivity struct {
	cpuPercent    float64 // of one core
	staysRunnable bool
}

func judgeIdleActivity(idle, blocked idleActivity) Finding {
	const busyPercent = 10
	const evidence = "%.2f%% of a core when idle, and %.2f%% with every worker held and more submitted"
	switch {
	case max(idle.cpuPercent, blocked.cpuPercent) > busyPercent:
		return newHazard("spins", evidence, idle.cpuPercent, blocked.cpuPercent)
	case idle.staysRunnable || blocked.staysRunnable:
		return newHazard("spins", evidence+"; a goroutine stayed runnable, waiting for a core", idle.cpuPercent, blocked.cpuPercent)
	}
	return newFinding("sleeps", evidence, idle.cpuPercent, blocked.cpuPercent)
}

func measureIdleActivity() idleActivity {
	waitForIdle()
	before, start := proc.GetOwnUsage(), time.Now()
	time.Sleep(300 * time.Millisecond)
	after := proc.GetOwnUsage()
	cpuPercent := 100 * float64(after.User+after.System-before.User-before.System) / float64(time.Since(start))
	return idleActivity{cpuPercent, hasPersistentRunnableGoroutine()} // after the measurement, since stack dumps use CPU
}

// runnableHeader matches the header of a goroutine that is not blocked, in the output of runtime.Stack.
var runnableHeader = regexp.MustCompile(`(?m)^goroutine \d+ [^\[\n]*\[(running|runnable|preempted)`)

// hasPersistentRunnableGoroutine reports whether a goroutine other than the caller is running or runnable in
// at least 90% of several stack dumps. The counts in runtime/metrics are only approximate: they include a
// thread that is looking for work.
func hasPersistentRunnableGoroutine() bool {
	const dumpCount, maxIdleDumps = 30, 3
	buffer, idleDumps := make([]byte, 1<<20), 0
	for range dumpCount {
		time.Sleep(time.Millisecond)
		runtime.Gosched() // lets a goroutine whose timer has also expired run and block again
		dump := buffer[:runtime.Stack(buffer, true)]
		if len(runnableHeader.FindAllIndex(dump, 2)) < 2 {
			idleDumps++
		}
		if idleDumps > maxIdleDumps {
			return false
		}
	}
	return true
}
