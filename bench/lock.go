package bench

import (
	"sync"
	"time"

	"github.com/poolbench/poolbench/internal/arith"
)

var lock = Workload{
	Name: "lock", Example: "200ns", About: "computes for the given time while it holds a mutex that all tasks share",
	Parse: newDurationParser(func(d time.Duration) Work {
		step := Step{Duration: newConstantDistribution(d).drawDuration, Computes: true, Slots: 1, Shared: "the lock"}
		return Work{CPU: d, Steps: []Step{step}, Prepare: func(speed Speed) (func(uint64), error) {
			var mu sync.Mutex
			var shared uint64
			steps := speed.Steps(d)
			return func(uint64) {
				mu.Lock()
				shared = arith.BurnCPU(shared, steps)
				mu.Unlock()
			}, nil
		}}
	}),
}
