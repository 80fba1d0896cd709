package bench

import (
	"time"

	"github.com/poolbench/poolbench/internal/timer"
)

var sleep = Workload{
	Name: "sleep", Example: "10ms", About: "waits for the given time, as I/O does; 2ms-20ms and 5ms@p99=200ms are random times",
	Parse: newDistributionParser(func(dist distribution) Work { return Waits(dist.drawDuration, dist.mean, dist.longest) }),
}

// Waits is the work of tasks that each wait for their own duration.
func Waits(duration func(id uint64) time.Duration, mean, longest time.Duration) Work {
	return Work{
		Wait: mean, Longest: longest, Steps: []Step{{Duration: duration}},
		scale: func(factor float64) (Work, error) {
			dist := distribution{mean, longest, duration}.scale(factor)
			return Waits(dist.drawDuration, dist.mean, dist.longest), nil
		},
		Prepare: func(Speed) (func(uint64), error) {
			sleeper, err := timer.GetSharedSleeper()
			return func(id uint64) { sleeper.Sleep(duration(id)) }, err
		},
	}
}
