package bench

import (
	"runtime"
	"time"

	"github.com/poolbench/poolbench/internal/arith"
)

// Speed is the steps of arithmetic that a core does in a nanosecond. Work is
// counted in steps, so time that a task spends descheduled is never taken for work.
type Speed float64

// Steps is the number of steps that take d.
func (s Speed) Steps(d time.Duration) int64 { return max(1, int64(float64(s)*float64(d))) }

// Calibrate measures this machine's Speed, in a few milliseconds if it has a
// high-resolution clock.
func Calibrate() Speed {
	start := time.Now()
	now := func() time.Duration { return time.Since(start) }
	return measureSpeed(now, func(steps int64) { runtime.KeepAlive(arith.BurnCPU(1, steps)) })
}

// measureSpeed returns the maximum over many trials, since interference can only slow
// a trial down. A trial begins and ends on a clock tick, so it is timed accurately
// even by a clock with a resolution of milliseconds.
func measureSpeed(now func() time.Duration, burn func(steps int64)) Speed {
	const (
		stepsPerRead = 10_000 // steps between two reads of the clock
		minTrialTime = 200 * time.Microsecond
		maxTrials    = 40
		maxTotalTime = 400 * time.Millisecond
	)
	var best Speed
	calibrationStart := now()
	for trial := 0; trial < maxTrials && now()-calibrationStart < maxTotalTime; trial++ {
		start := waitForTick(now)
		end, steps := start, 0
		for end-start < minTrialTime {
			burn(stepsPerRead)
			steps += stepsPerRead
			end = now()
		}
		best = max(best, Speed(steps)/Speed(end-start))
	}
	return best
}

// waitForTick returns the time as soon as it has changed.
func waitForTick(now func() time.Duration) time.Duration {
	before := now()
	for {
		if after := now(); after != before {
			return after
		}
	}
}
