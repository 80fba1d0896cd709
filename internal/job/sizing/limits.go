package sizing

import (
	"context"
	"math"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// A limit is an advice.Limit with the fraction of its maximum that a simulation may reach, to allow for its error.
type limit struct {
	advice.Limit
	simulatedFraction float64
}

// maxRejectedFraction is the fraction of tasks that may be rejected at a load that meets the goal.
const maxRejectedFraction = 0.001

func (s *pacedSearch) getLimits() []limit {
	simulatorError := 0.1
	if s.hasNoMargin {
		simulatorError = 0
	}
	var limits []limit
	add := func(metric schema.Metric, maximum, simulatedFraction float64) {
		if s.Classes == nil {
			limits = append(limits, limit{advice.Limit{Metric: metric, Maximum: maximum}, simulatedFraction})
		}
		for index, class := range s.Classes { // a total would hide a class that misses
			limits = append(limits, limit{advice.Limit{Metric: metric.ForClass(index), Class: class.Name, Maximum: maximum}, simulatedFraction})
		}
	}
	if s.MaxP99 > 0 {
		add(schema.P99, s.MaxP99.Seconds(), 1-simulatorError)
	}
	if s.Deadline > 0 { // the simulator's error applies only to the part of the deadline that is left for waiting
		waiting := max(1-s.model.p99.Seconds()/s.Deadline.Seconds(), 0)
		add(schema.Response, s.Deadline.Seconds(), 1-simulatorError*waiting)
	}
	add(schema.Rejected, maxRejectedFraction, 0.1)
	return limits
}

// getLimitsWithBacklog adds a limit on backlog growth. The backlog grows during a burst, so the limit is
// relative to the simulation of the same load.
func (s *pacedSearch) getLimitsWithBacklog(ctx context.Context, load float64) []limit {
	simulated := s.simulateLoad(ctx, load)
	return append(s.getLimits(), limit{Limit: advice.Limit{Metric: advice.BacklogGrowth, Maximum: 1.25*max(simulated.BacklogGrowth, 0) + getBacklogNoise(simulated)}})
}

// getBacklogNoise returns the backlog growth that a stable queue may show by chance. It is larger for few
// tasks and for long ones.
func getBacklogNoise(s schema.Sample) float64 {
	const minNoise, minTasksForTrend = 0.002, 40
	tasks := float64(s.Tasks - s.Warmup)
	if tasks < minTasksForTrend {
		return math.Inf(1)
	}
	duration, span := s.BusyWorkers/s.Offered, tasks/s.Offered
	return minNoise + 16*duration/tasks/span
}

// findViolation returns how sample misses the goal, or "" if it meets every limit.
func findViolation(limits []limit, sample schema.Sample) string {
	if sample.Failed() {
		return sample.Failure()
	}
	for _, l := range limits {
		if l.Value(sample) > l.Maximum {
			return l.FormatViolation(l.Value(sample))
		}
	}
	return ""
}
