package sizing

import (
	"cmp"
	"context"
	"math"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// A limitingResource is a resource that every task needs, so no pool can exceed its capacity.
type limitingResource struct {
	name     string
	capacity float64 // tasks per second
}

// findLimitingResource returns the resource with the lowest capacity.
func (s *pacedSearch) findLimitingResource() limitingResource {
	limiting := limitingResource{capacity: math.Inf(1)}
	for i, step := range s.model.steps {
		if capacity := float64(step.Slots) / s.model.stepMeans[i]; step.Slots > 0 && capacity < limiting.capacity {
			limiting = limitingResource{cmp.Or(step.Shared, advice.SharedResource), capacity}
		}
	}
	if capacity := s.GetCPUCapacity() / s.model.cpuMean; capacity < limiting.capacity {
		return limitingResource{advice.Processors, capacity}
	}
	return limiting
}

// getMaxUsefulWorkers returns the workers that keep the slots of a shared resource full. More would only
// move the wait from the queue into the task. With a queue of the user's size, they also act as queue.
func (s *pacedSearch) getMaxUsefulWorkers() int64 {
	useful := float64(maxWorkers)
	for i, step := range s.model.steps {
		if step.Slots > 0 && s.Queue == 0 && s.model.stepMeans[i] > 0 {
			const standardDeviations = 3
			elsewhere := float64(step.Slots) * max(s.model.mean/s.model.stepMeans[i]-1, 0) // the tasks that are in other steps
			useful = min(useful, float64(step.Slots)+math.Round(elsewhere+standardDeviations*math.Sqrt(elsewhere)))
		}
	}
	return int64(useful)
}

// isBeyondLog reports whether c asks more of a trace's backend than the log shows.
func (s *pacedSearch) isBeyondLog(c condition) bool {
	return s.Trace.Max > 0 && (c.load > schema.RoundMetric(1+s.Headroom) || c.slowdown > 1)
}

// checkCapacity returns an advice.Bottleneck if more work arrives than any pool can do.
func (s *pacedSearch) checkCapacity() error {
	rate, resource := s.MeanRate()*(1+s.Headroom), s.findLimitingResource()
	if rate >= resource.capacity {
		return &advice.Bottleneck{Name: resource.name, Capacity: resource.capacity}
	}
	if busy := rate * s.model.mean; busy > maxUtilisation*maxWorkers {
		return &advice.Bottleneck{Name: advice.WorkerCount, BusyWorkers: busy}
	}
	return nil
}

// explainSimulatedMiss returns the reason why no worker count meets the goal in a simulation.
func (s *pacedSearch) explainSimulatedMiss(ctx context.Context, segment trafficSegment, size poolSize) error {
	if s.Deadline > 0 && s.model.p99 > scaleDuration(s.Deadline, 0.99) {
		slow := &schema.Class{P99: s.model.p99}
		if s.Classes != nil {
			slow.Name = s.Classes[s.model.slowestClass].Name
		}
		return &advice.Bottleneck{Name: advice.TaskItself, SlowClass: slow}
	}
	return &advice.Bottleneck{Name: cmp.Or(s.findLimitingResource().name, advice.WorkerCount), Simulated: new(s.simulateSegment(ctx, segment, size, s.OnFull))}
}

// explainMeasuredMiss returns the reason why real pools missed the goal at every size that was tried.
func (s *pacedSearch) explainMeasuredMiss(lastAttempt advice.Choice) error {
	sample, name := lastAttempt.Row.GetTypicalSample(), advice.StartTime
	switch {
	case sample.Status == schema.MemoryLimit:
		name = advice.Memory
	case s.isCPUSaturated(sample):
		name = advice.Processors
	case sample.Failed():
		name = advice.PoolItself
	case sample.BacklogGrowth > getBacklogNoise(sample) || sample.BusyWorkers > float64(lastAttempt.Workers)*0.8 || s.Deadline > 0 && sample.ResponseP99-sample.Latency.P99 > s.Deadline:
		name = advice.TaskItself
	}
	return &advice.Bottleneck{Name: name, LastAttempt: &lastAttempt}
}
