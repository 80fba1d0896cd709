package sizing

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// listTableRows returns the conditions of the table, apart from those that were only measured.
func (s *pacedSearch) listTableRows() []condition {
	rows := s.listOverloadConditions()
	for _, factor := range []float64{0.5, 1, 1.5, 2} {
		rows = append(rows, condition{load: schema.RoundMetric(factor * s.LoadFactor())})
	}
	for _, load := range s.Loads {
		rows = append(rows, condition{load: load})
	}
	return rows
}

// isCPUBound reports whether tasks keep the cores busy. They then delay the goroutines that submit
// and start other tasks, which the simulation leaves out.
func (s *pacedSearch) isCPUBound() bool {
	const minUtilisation = 0.15
	return s.MeanRate()*s.model.cpuMean > minUtilisation*s.GetCPUCapacity()
}

// recommendSimulated sets the advice to the first candidate at the current size, with simulated metrics.
func (s *pacedSearch) recommendSimulated(ctx context.Context) {
	recommended := s.getTopChoices(1)[0]
	uncancelled := context.WithoutCancel(ctx) // even interrupted advice needs these few short simulations
	sample := s.simulateLoad(uncancelled, s.LoadFactor())
	recommended.Throughput, recommended.P99, recommended.Memory = schema.RoundMetric(sample.Goodput), sample.Latency.P99, sample.Memory()
	switch {
	case s.result.Recommended == nil:
		s.result.Headroom = s.findHeadroom(ctx)
	case s.result.Recommended.Workers != recommended.Workers: // measurements overruled the simulated size, so its headroom is unreliable
		s.result.Headroom = s.Headroom
	}
	s.result.Recommended, s.result.Status = &recommended, advice.Unconfirmed
	s.result.Utilisation = schema.RoundMetric(min(sample.BusyWorkers/float64(recommended.Workers), 1))
	s.buildLoadTable(uncancelled)
}

// recommendMeasured sets the advice to a measured choice, and then samples it under other conditions.
func (s *pacedSearch) recommendMeasured(ctx context.Context, recommended advice.Choice) error {
	s.result.Recommended = &recommended
	if !recommended.Row.IsFinished() {
		return nil
	}
	busy := schema.Metric{Value: func(s schema.Sample) float64 { return s.BusyWorkers }}
	s.result.Utilisation = schema.RoundMetric(min(recommended.Row.GetMedian(busy)/float64(recommended.Workers), 1))
	s.evidence.IsCPUBound, s.evidence.IsBeyondLog = s.isCPUBound(), s.isBeyondLog(condition{load: s.LoadFactor()})
	if s.result.Status != advice.Missed && (s.evidence.IsBeyondLog || s.result.Contradiction != nil || s.evidence.UnsampledClasses != nil) {
		s.result.Status = advice.Unconfirmed
	}
	defer s.recordBadDays(context.WithoutCancel(ctx))
	defer s.buildLoadTable(context.WithoutCancel(ctx))

	if !s.FixedWorkers {
		if err := s.confirmHeadroom(ctx, recommended); err != nil {
			return err
		}
	}
	rows := s.listOverloadConditions()
	if s.isCPUBound() {
		rows = s.listTableRows()
	}
	for _, row := range rows {
		_, slowdownErr := s.Work.Slowed(row.slowdown) // a custom task can be slowed only in the simulation
		if _, isKnown := s.measured[row]; isKnown || slowdownErr != nil {
			continue
		}
		measured, err := s.measureOnce(ctx, recommended, row)
		if err != nil {
			return err
		}
		s.measured[row] = measured
	}
	return nil
}

// confirmHeadroom keeps more than the requested headroom only if a real sample meets the goal there.
func (s *pacedSearch) confirmHeadroom(ctx context.Context, recommended advice.Choice) error {
	const minExtraHeadroom = 0.03
	spare := s.result.Headroom - s.Headroom
	s.result.Headroom = s.Headroom
	// At the full simulated headroom, half of the real samples would miss the goal.
	for _, fraction := range []float64{0.8, 0.4} {
		headroom := math.Floor(100*(s.Headroom+fraction*spare)) / 100
		if headroom < s.Headroom+minExtraHeadroom {
			break
		}
		c, err := s.measureOnce(ctx, recommended, condition{load: s.getLoadWithHeadroom(headroom)})
		if err != nil {
			return err
		}
		s.measured[condition{load: s.getLoadWithHeadroom(headroom)}] = c
		if !c.MissesGoal() {
			s.result.Headroom = headroom
			break
		}
	}
	return nil
}

// buildLoadTable sets advice.Loads, Slowdowns and BusiestMinute, and records the rows in which simulation and measurement disagree.
func (s *pacedSearch) buildLoadTable(ctx context.Context) {
	rows := slices.AppendSeq(s.listTableRows(), maps.Keys(s.measured))
	slices.SortFunc(rows, func(a, b condition) int {
		return cmp.Or(cmp.Compare(a.slowdown, b.slowdown), cmp.Compare(a.load, b.load))
	})
	// The simulation models only the memory that load adds, so add the measured remainder.
	var baseMemory int64
	if atGoalLoad, known := s.measured[condition{load: s.LoadFactor()}]; known {
		baseMemory = max(atGoalLoad.Memory-s.simulateLoadPoint(ctx, s.getBusiestSegment(s.LoadFactor())).Memory, 0)
	}
	s.result.Loads, s.result.Slowdowns, s.evidence.Disagreements = nil, nil, nil
	for _, row := range slices.Compact(rows) {
		simulated, table := s.simulateLoadPoint(ctx, s.getSegment(row)), &s.result.Loads
		if simulated.Memory += baseMemory; row.slowdown > 0 {
			table = &s.result.Slowdowns
		}
		points := []ranking.LoadPoint{simulated}
		switch measured, known := s.measured[row]; {
		case !known:
		case !measured.Row.IsFinished():
			s.evidence.Disagreements = append(s.evidence.Disagreements, advice.Disagreement{LoadPoint: simulated, Failure: measured.MissReason})
		case s.isCPUBound():
			points[0] = measured.Row.GetLoadPoint()
		default:
			if points = append(points, measured.Row.GetLoadPoint()); !isWithinTolerance(simulated, points[1]) {
				s.evidence.Disagreements = append(s.evidence.Disagreements, advice.Disagreement{LoadPoint: simulated})
			}
		}
		for _, point := range points {
			*table = append(*table, s.labelPoint(point, row))
		}
	}
	s.result.BusiestMinute = nil
	if s.Classes != nil {
		for _, row := range append([]condition{{load: s.LoadFactor()}}, s.listOverloadConditions()...) {
			point := s.simulateLoadPoint(ctx, s.getWindowSegment(s.minute, row))
			point.Memory += baseMemory
			s.result.BusiestMinute = append(s.result.BusiestMinute, s.labelPoint(point, row))
		}
	}
}

// labelPoint returns point with the names of its classes, and with whether row is beyond the log.
func (s *pacedSearch) labelPoint(point ranking.LoadPoint, row condition) ranking.LoadPoint {
	point.IsBeyondLog = s.isBeyondLog(row)
	for i := range point.Classes {
		point.Classes[i].Name = s.Classes[i].Name
	}
	return point
}

func (s *pacedSearch) simulateLoadPoint(ctx context.Context, segment trafficSegment) ranking.LoadPoint {
	point := ranking.Row{Samples: []schema.Sample{s.simulateSegment(ctx, segment, s.size, s.OnFull)}}.GetLoadPoint()
	point.Measured = false
	return point
}

func isWithinTolerance(simulated, measured ranking.LoadPoint) bool {
	isNear := func(a, b time.Duration) bool {
		return (a - b).Abs() <= max(scaleDuration(b, advice.Tolerance), time.Millisecond)
	}
	return isNear(simulated.Wait, measured.Wait) && isNear(simulated.Response, measured.Response) &&
		math.Abs(simulated.Goodput-measured.Goodput) <= advice.Tolerance*measured.Goodput
}
