package simulator

import "time"

// quotaPeriod is the kernel's default period for a cgroup CPU quota.
const quotaPeriod = 100 * time.Millisecond

// A cpuThrottle models a cgroup CPU quota: once the CPU time of a period is used, nothing
// computes until the next period. The zero value never throttles.
type cpuThrottle struct {
	timePerPeriod time.Duration
	periodIndex   int64         // of the latest reservation, which can be in the future
	usedTime      time.Duration // in that period; any excess is charged to the following periods
}

// reserveCPU charges duration to the quota, and returns the earliest start time from now on.
func (c *cpuThrottle) reserveCPU(now, duration time.Duration) time.Duration {
	if c.timePerPeriod == 0 {
		return now
	}
	elapsedPeriods := max(int64(now/quotaPeriod)-c.periodIndex, int64(c.usedTime/c.timePerPeriod))
	c.periodIndex += elapsedPeriods
	c.usedTime = max(c.usedTime-time.Duration(elapsedPeriods)*c.timePerPeriod, 0) + duration
	return max(now, time.Duration(c.periodIndex)*quotaPeriod)
}
