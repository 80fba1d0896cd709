package bench

import (
	"runtime"
	"time"

	"github.com/poolbench/poolbench/internal/arith"
)

// ramp is the uneven loop: a task's work grows with the square of its position, so the
// second half of the tasks has seven eighths of the work. The mean is the argument.
var ramp = Workload{
	Name: "ramp", Example: "1us", About: "computes for the given mean time, which rises with the index from zero to three times the mean",
	Parse: newDurationParser(func(mean time.Duration) Work {
		var taskCount float64
		return Work{
			CPU:          mean,
			SetTaskCount: func(count int64) { taskCount = float64(count) },
			Prepare: func(speed Speed) (func(uint64), error) {
				maxSteps := float64(speed.Steps(3 * mean))
				return func(id uint64) {
					position := (float64(id) + 0.5) / taskCount
					runtime.KeepAlive(arith.BurnCPU(id, int64(maxSteps*position*position)))
				}, nil
			},
		}
	}),
}
