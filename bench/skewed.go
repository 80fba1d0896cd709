package bench

import (
	"runtime"
	"time"

	"github.com/poolbench/poolbench/internal/arith"
)

const heavyOneIn, heavyFactor = 100, 1000

var skewed = Workload{
	Name: "skewed", Example: "1us", About: "computes for the given time, or 1,000 times as long in one task of 100",
	Parse: newDurationParser(func(d time.Duration) Work {
		step := Step{Computes: true, Duration: func(id uint64) time.Duration {
			if isHeavy(id) {
				return d * heavyFactor
			}
			return d
		}}
		return Work{CPU: d + d*(heavyFactor/heavyOneIn), Longest: d * heavyFactor, Steps: []Step{step}, Prepare: func(speed Speed) (func(uint64), error) {
			light, heavy := speed.Steps(d), speed.Steps(d*heavyFactor)
			return func(id uint64) {
				steps := light
				if isHeavy(id) {
					steps = heavy
				}
				runtime.KeepAlive(arith.BurnCPU(id, steps))
			}, nil
		}}
	}),
}

// isHeavy depends only on the task's id, so every pool gets the same heavy tasks.
func isHeavy(id uint64) bool { return arith.HashID(id)%heavyOneIn == 0 }
