package sizing

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// listTableRows returns the conditions of the table, apart from those that were only measured.
func (s *pacedSearch) listTableRows() []condition {
	rows := s.listBadDays()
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
	return s.MeanRate()*s.model.cpuMean > minUtilisation*s.getCPUCapacity()
}

// noteCPUContention names the waits of a CPU-bound service that the pool's figures cannot include.
func (s *pacedSearch) noteCPUContention() {
	if !s.isCPUBound() {
		return
	}
	s.addNote("These tasks keep the cores busy, so a service's clients can see a higher p99 than the table has. " +
		"A request also waits for a core before its handler starts, and the service's other work uses the same cores.")
	if s.ReplaysTrace() {
		s.addNote("A log that the service itself wrote lacks that wait, so its arrivals are more even than the real ones. Use a log from a proxy or a load tester, or --rate with --arrivals poisson.")
	}
}

// recommendSimulated sets the advice to the first candidate at the current size, with simulated metrics.
func (s *pacedSearch) recommendSimulated(ctx context.Context) {
	recommended := s.getTopChoices(1)[0]
	uncancelled := context.WithoutCancel(ctx) // even interrupted advice needs these few short simulations
	sample := s.simulateLoad(uncancelled, s.LoadFactor())
	recommended.Throughput, recommended.P99, recommended.Memory = schema.RoundMetric(sample.Goodput), sample.Latency.P99, sample.Memory()
	switch {
	case s.advice.Recommended == nil:
		s.advice.Headroom = s.findHeadroom(ctx)
	case s.advice.Recommended.Workers != recommended.Workers: // measurements overruled the simulated size, so its headroom is unreliable
		s.advice.Headroom = s.Headroom
	}
	s.advice.Recommended, s.advice.Status = &recommended, Unconfirmed
	s.advice.Utilisation = schema.RoundMetric(min(sample.BusyWorkers/float64(recommended.Workers), 1))
	s.buildLoadTable(uncancelled)
}

// recommendMeasured sets the advice to a measured choice, and then samples it under other conditions.
func (s *pacedSearch) recommendMeasured(ctx context.Context, recommended Choice) error {
	s.advice.Recommended = &recommended
	if !recommended.row.IsFinished() {
		return nil
	}
	busy := schema.Metric{Value: func(s schema.Sample) float64 { return s.BusyWorkers }}
	s.advice.Utilisation = schema.RoundMetric(min(recommended.row.GetMedian(busy)/float64(recommended.Workers), 1))
	if !s.FixedWorkers {
		s.noteStdlibAlternatives(*cmp.Or(s.advice.Compared, &recommended), schema.CPU)
	}
	s.noteCPUContention()
	if s.isBeyondLog(s.LoadFactor()) && s.advice.Status != Missed {
		s.advice.Status = Unconfirmed
		s.addNote("The pool is not confirmed, since the log does not show that its backend can take %s the load. Give --backend-capacity.", units.FormatLoad(s.LoadFactor()))
	}
	defer s.noteBadDays(context.WithoutCancel(ctx))
	defer s.buildLoadTable(context.WithoutCancel(ctx))

	if !s.FixedWorkers {
		if err := s.confirmHeadroom(ctx, recommended); err != nil {
			return err
		}
	}
	rows := s.listBadDays()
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
func (s *pacedSearch) confirmHeadroom(ctx context.Context, recommended Choice) error {
	const minExtraHeadroom = 0.03
	spare := s.advice.Headroom - s.Headroom
	s.advice.Headroom = s.Headroom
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
		if !c.missesGoal() {
			s.advice.Headroom = headroom
			break
		}
	}
	return nil
}

// buildLoadTable sets advice.Loads and advice.Slowdowns, and notes the rows in which simulation and measurement disagree.
func (s *pacedSearch) buildLoadTable(ctx context.Context) {
	rows := slices.AppendSeq(s.listTableRows(), maps.Keys(s.measured))
	slices.SortFunc(rows, func(a, b condition) int {
		return cmp.Or(cmp.Compare(a.slowdown, b.slowdown), cmp.Compare(a.load, b.load))
	})
	// The simulation models only the memory that load adds, so add the measured remainder.
	var baseMemory int64
	if atGoalLoad, known := s.measured[condition{load: s.LoadFactor()}]; known {
		baseMemory = max(atGoalLoad.Memory-s.simulateLoadPoint(ctx, condition{load: s.LoadFactor()}).Memory, 0)
	}
	s.advice.Loads, s.advice.Slowdowns = nil, nil
	var disagreements []string
	for _, row := range slices.Compact(rows) {
		simulated, label, table := s.simulateLoadPoint(ctx, row), units.FormatLoad(row.load), &s.advice.Loads
		if simulated.Memory += baseMemory; row.slowdown > 0 {
			label, table = units.FormatLoad(row.slowdown)+" slower", &s.advice.Slowdowns
		}
		points := []ranking.LoadPoint{simulated}
		switch measured, known := s.measured[row]; {
		case !known:
		case !measured.row.IsFinished():
			disagreements = append(disagreements, label+" ("+measured.MissReason+")")
		case s.isCPUBound():
			points[0] = measured.row.GetLoadPoint()
		default:
			if points = append(points, measured.row.GetLoadPoint()); !isWithinTolerance(simulated, points[1]) {
				disagreements = append(disagreements, label)
			}
		}
		for _, point := range points {
			point.IsBeyondLog = s.isBeyondLog(row.load)
			*table = append(*table, point)
		}
	}
	if disagreements == nil {
		return
	}
	hint := "Trust the measured rows."
	if s.Work.Opaque() {
		hint = "The simulation only approximates your task's durations, and does not model the resources that it shares."
	}
	s.addNote("The simulation and the measurement disagree, by more than %s in goodput or in a p99, at %s. %s",
		units.FormatPercent(relativeTolerance), strings.Join(disagreements, ", "), hint)
}

func (s *pacedSearch) simulateLoadPoint(ctx context.Context, c condition) ranking.LoadPoint {
	point := ranking.Row{Samples: []schema.Sample{s.simulateCondition(ctx, c)}}.GetLoadPoint()
	point.Measured = false
	return point
}

const relativeTolerance, absoluteTolerance = 0.1, time.Millisecond

func isWithinTolerance(simulated, measured ranking.LoadPoint) bool {
	isNear := func(a, b time.Duration) bool {
		return (a - b).Abs() <= max(scaleDuration(b, relativeTolerance), absoluteTolerance)
	}
	return isNear(simulated.Wait, measured.Wait) && isNear(simulated.Response, measured.Response) &&
		math.Abs(simulated.Goodput-measured.Goodput) <= relativeTolerance*measured.Goodput
}
