package sizing

import (
	"context"
	"fmt"
	"math"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A limit is the goal's upper bound on one metric of a real or simulated sample.
type limit struct {
	schema.Metric
	maximum           float64
	simulatedFraction float64 // the fraction of maximum that a simulation may reach, to allow for its error
}

// maxRejectedFraction is the fraction of tasks that may be rejected at a load that meets the goal.
const maxRejectedFraction = 0.001

func (s *pacedSearch) getLimits() []limit {
	const simulatorError = 0.1
	var limits []limit
	if s.MaxP99 > 0 {
		limits = append(limits, limit{schema.P99, s.MaxP99.Seconds(), 1 - simulatorError})
	}
	if s.Deadline > 0 { // the simulator's error applies only to the part of the deadline that is left for waiting
		waiting := max(1-s.model.p99.Seconds()/s.Deadline.Seconds(), 0)
		limits = append(limits, limit{schema.Response, s.Deadline.Seconds(), 1 - simulatorError*waiting})
	}
	return append(limits, limit{schema.Rejected, maxRejectedFraction, 0.1})
}

// backlogGrowthMetric lets a limit apply to Sample.BacklogGrowth.
var backlogGrowthMetric = schema.Metric{
	Title: "backlog growth",
	Value: func(s schema.Sample) float64 { return s.BacklogGrowth },
}

// getLimitsWithBacklog adds a limit on backlog growth. The backlog grows during a burst, so the limit is
// relative to the simulation of the same load.
func (s *pacedSearch) getLimitsWithBacklog(ctx context.Context, load float64) []limit {
	simulated := s.simulateLoad(ctx, load)
	return append(s.getLimits(), limit{Metric: backlogGrowthMetric, maximum: 1.25*max(simulated.BacklogGrowth, 0) + getBacklogNoise(simulated)})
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

func (l limit) formatViolation(value float64) string {
	return fmt.Sprintf("%s is %s, over %s", l.Title, l.Format(value), l.Format(l.maximum))
}

// findViolation returns how sample misses the goal, or "" if it meets every limit.
func findViolation(limits []limit, sample schema.Sample) string {
	if sample.Failed() {
		return sample.Failure()
	}
	for _, l := range limits {
		if l.Value(sample) > l.maximum {
			return l.formatViolation(l.Value(sample))
		}
	}
	return ""
}

// Format formats a value of the limit's metric.
func (l limit) Format(value float64) string {
	if l.Title == backlogGrowthMetric.Title {
		return units.FormatSeconds(value) + " a second"
	}
	return units.FormatMetric(l.Metric, value)
}
