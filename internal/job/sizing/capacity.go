package sizing

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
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
			limiting = limitingResource{cmp.Or(step.Shared, "the resource that its tasks share"), capacity}
		}
	}
	if capacity := s.getCPUCapacity() / s.model.cpuMean; capacity < limiting.capacity {
		return limitingResource{"the processors", capacity}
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

// assumesBackendScales reports whether a trace's durations are taken to hold at any load.
func (s *pacedSearch) assumesBackendScales() bool { return s.Trace.Max > 0 && s.BackendCapacity == 0 }

// isBeyondLog reports whether nothing shows that a trace's backend can take load.
func (s *pacedSearch) isBeyondLog(load float64) bool {
	return s.assumesBackendScales() && load > schema.RoundMetric(1+s.Headroom)
}

// checkCapacity returns a bottleneckError if more work arrives than any pool can do.
func (s *pacedSearch) checkCapacity() error {
	rate, resource := s.MeanRate()*(1+s.Headroom), s.findLimitingResource()
	if rate >= resource.capacity {
		subject := "That allows"
		if resource.name == "the processors" {
			available := fmt.Sprintf("the %d here allow", s.Procs)
			if s.Machine.CanThrottle(s.Procs) {
				available = fmt.Sprintf("the CPU quota of %s allows", units.FormatCPUQuota(s.Machine))
			}
			subject = fmt.Sprintf("The work alone needs %.3g cores, and %s", s.getCPUCapacity()*s.MeanRate()/resource.capacity, available)
		}
		return s.newCapacityError(resource.name, subject, resource.capacity)
	}
	if busy := rate * s.model.mean; busy > maxUtilisation*maxWorkers {
		return bottleneckError{"the number of workers", fmt.Sprintf("With its headroom this load keeps %s workers busy, and the search is limited to %s.",
			units.FormatNumber(busy), units.FormatCount(maxWorkers))}
	}
	return nil
}

// newCapacityError reports that the rate with headroom exceeds capacity. subject begins the sentence.
func (s *pacedSearch) newCapacityError(name, subject string, capacity float64) error {
	detail := fmt.Sprintf("%s about %s tasks/s, and %s arrive", subject, formatRate(capacity), formatRate(s.MeanRate()))
	if spare := capacity/s.MeanRate() - 1; spare > 0 {
		return bottleneckError{name, fmt.Sprintf("%s. That leaves %.1f%% of headroom, and --headroom asks for %s.", detail, 100*spare, units.FormatPercent(s.Headroom))}
	}
	return bottleneckError{name, detail + ". No pool can change that."}
}

// formatRate keeps enough digits to distinguish a rate from a capacity just below it.
func formatRate(rate float64) string {
	if rate < 100 {
		return units.FormatNumber(rate)
	}
	return units.FormatCount(int64(math.Round(rate)))
}

// explainSimulatedMiss returns the reason why no worker count meets the goal in a simulation.
func (s *pacedSearch) explainSimulatedMiss(ctx context.Context, segment trafficSegment, size poolSize) error {
	if s.Deadline > 0 && s.model.p99 > scaleDuration(s.Deadline, 0.99) {
		return bottleneckError{"the task itself", fmt.Sprintf("With no wait at all, its p99 is %s, and the deadline is %s.",
			units.FormatDuration(s.model.p99), units.FormatDuration(s.Deadline))}
	}
	sample := s.simulateSegment(ctx, segment, size, s.OnFull)
	detail := fmt.Sprintf("At %s tasks/s, which includes the headroom, %s would still have a p99 wait of %s and a p99 total of %s.",
		formatRate(sample.Offered), units.Pluralize(size.workers, "worker"), units.FormatDuration(sample.Latency.P99), units.FormatDuration(sample.ResponseP99))
	if size.workers < maxWorkers {
		detail += " More workers would only move the wait into the task."
	}
	return bottleneckError{cmp.Or(s.findLimitingResource().name, "the number of workers"), detail}
}

// explainMeasuredMiss returns the reason why real pools missed the goal at every size that was tried.
func (s *pacedSearch) explainMeasuredMiss(lastAttempt Choice) error {
	sample, name := lastAttempt.row.GetTypicalSample(), "the time that this machine takes to start a task"
	switch {
	case sample.Status == schema.MemoryLimit:
		name = "memory"
	case s.isCPUSaturated(sample):
		name = "the processors"
	case sample.Failed():
		name = "the pool"
	case sample.BacklogGrowth > getBacklogNoise(sample) || sample.BusyWorkers > float64(lastAttempt.Workers)*0.8 || s.Deadline > 0 && sample.ResponseP99-sample.Latency.P99 > s.Deadline:
		name = "the task itself"
	}
	return bottleneckError{name, fmt.Sprintf("The last attempt was %s with %s, at %s the load: %s.",
		lastAttempt.Pool, units.Pluralize(lastAttempt.Workers, "worker"), units.FormatLoad(sample.LoadFactor()), lastAttempt.MissReason)}
}
