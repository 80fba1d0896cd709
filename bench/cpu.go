package bench

import (
	"runtime"

	"github.com/poolbench/poolbench/internal/arith"
)

var cpu = Workload{
	Name: "cpu", Example: "1us", About: "computes for the given time on an idle core; the time can vary, as for sleep",
	Parse: newDistributionParser(func(dist distribution) Work {
		return Work{
			CPU: dist.mean, Longest: dist.longest, Steps: []Step{{Duration: dist.drawDuration, Computes: true}},
			Prepare: func(speed Speed) (func(uint64), error) {
				if dist.isConstant() { // a random draw would add measurably to the smallest tasks
					steps := speed.Steps(dist.mean)
					return func(id uint64) { runtime.KeepAlive(arith.BurnCPU(id, steps)) }, nil
				}
				return func(id uint64) { runtime.KeepAlive(arith.BurnCPU(id, speed.Steps(dist.drawDuration(id)))) }, nil
			},
		}
	}),
}
