package ranking

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Grain is one CPU-bound workload at several task sizes. It shows the grain size
// (task duration) above which a pool is faster than a plain loop.
type Grain struct {
	schema.Scenario        // Tasks is 0, and Workload has no argument
	Baseline        string // the name of the baseline that speedups are relative to
	StateName       string // the machine state of the points, as in Board
	Curves          []GrainCurve
}

// A GrainCurve is one pool's points, sorted by size.
type GrainCurve struct {
	schema.PoolInfo
	Points []GrainPoint
}

// A GrainPoint is a pool's speedup over the baseline at one task size.
type GrainPoint struct {
	Size    float64 // the baseline's time per task, in nanoseconds
	Speedup stats.Interval
	// IsPlottable is false if Speedup is too uncertain to be drawn as a point.
	IsPlottable bool
}

// MaxSpeedup returns the speedup of a pool with no overhead: the number of cores that it can use.
func (g Grain) MaxSpeedup() float64 { return float64(min(g.Workers, g.Procs)) }

// EfficiencyThreshold is the fraction of MaxSpeedup at which a pool counts as efficient.
const EfficiencyThreshold = 0.9

// FindGrains returns a Grain for each set of four or more CPU-bound scenarios that have
// a baseline and differ only in their task count and their workload's argument.
func FindGrains(boards []Board) (grains []Grain) {
	const minSizeCount = 4
	getKey := func(board Board) schema.Scenario {
		board.Workload, _, _ = strings.Cut(board.Workload, ":")
		board.Tasks = 0
		return board.Scenario
	}
	for _, group := range schema.GroupBy(slices.DeleteFunc(slices.Clone(boards), func(b Board) bool { return !b.isCPUBound() }), getKey) {
		var sizes []Board
		for _, sameSize := range schema.GroupBy(group, func(b Board) string { return b.Workload }) {
			sizes = append(sizes, sameSize[0])
		}
		if len(sizes) >= minSizeCount {
			grains = append(grains, newGrain(getKey(sizes[0]), InOneState(sizes)))
		}
	}
	return grains
}

// findBaseline returns the fastest baseline.
func (b Board) findBaseline() (Row, bool) {
	return b.FindRowFunc(func(r Row) bool { return r.Baseline && r.PairCount > 0 })
}

// isCPUBound reports whether a baseline kept one core busy with flat, unpaced tasks.
func (b Board) isCPUBound() bool {
	baseline, found := b.findBaseline()
	if !found || b.IsPaced() || baseline.Samples[0].IsTree {
		return false
	}
	busyCores := baseline.GetMedian(schema.CPU) / baseline.GetMedian(schema.Time)
	return busyCores > 0.8 && busyCores < 1.5
}

func newGrain(scenario schema.Scenario, boards []Board) Grain {
	grain := Grain{Scenario: scenario}
	for _, board := range boards {
		baseline, found := board.findBaseline()
		if !found {
			continue
		}
		grain.Baseline = baseline.Name
		if grain.StateName != MixedState { // one mixed point makes the curve mixed
			grain.StateName = board.StateName
		}
		for _, row := range board.Rows {
			speedup, pairCount := board.comparePaired(baseline, row)
			if row.Baseline || pairCount == 0 || row.HasTooFewTasks() {
				continue
			}
			i := slices.IndexFunc(grain.Curves, func(curve GrainCurve) bool { return curve.Name == row.Name })
			if i < 0 {
				i, grain.Curves = len(grain.Curves), append(grain.Curves, GrainCurve{PoolInfo: row.PoolInfo})
			}
			grain.Curves[i].Points = append(grain.Curves[i].Points, GrainPoint{baseline.Score, speedup.Exp(), stats.IsPlottable(speedup)})
		}
	}
	for _, curve := range grain.Curves {
		slices.SortFunc(curve.Points, func(a, b GrainPoint) int { return cmp.Compare(a.Size, b.Size) })
	}
	slices.SortStableFunc(grain.Curves, func(a, b GrainCurve) int { return cmp.Compare(a.FindMinSize(1).Center, b.FindMinSize(1).Center) })
	return grain
}

// FindMinSize returns the smallest task size at which the pool reaches speedup. Below Low it
// is shown not to, and at High it is shown to. A size is 0 if the smallest measured task
// already qualifies, and infinite if none does.
func (c GrainCurve) FindMinSize(speedup float64) stats.Interval {
	// If a size is shown to be below speedup, so are the smaller sizes, however wide their intervals are.
	first := 0
	for i, point := range c.Points {
		if point.Speedup.IsAtLeast(speedup) {
			break
		}
		if point.Speedup.IsBelow(speedup) {
			first = i
		}
	}
	c.Points = c.Points[first:]
	return stats.Interval{
		Center: c.interpolateSize(speedup, func(i stats.Interval) (float64, bool) { return i.Center, i.Center >= speedup }),
		Low:    c.interpolateSize(speedup, func(i stats.Interval) (float64, bool) { return i.High, !i.IsBelow(speedup) }),
		High:   c.interpolateSize(speedup, func(i stats.Interval) (float64, bool) { return i.Low, i.IsAtLeast(speedup) }),
	}
}

// interpolateSize returns the size at which the speedup first reaches target. evaluate selects the
// estimate or a bound of a speedup, and reports whether that reaches target. Between two points
// the pool's time is interpolated linearly, which is exact for a fixed overhead per task.
func (c GrainCurve) interpolateSize(target float64, evaluate func(stats.Interval) (speedup float64, reached bool)) float64 {
	var previousSize, previousSlack float64
	for i, point := range c.Points {
		speedup, reached := evaluate(point.Speedup)
		slack := point.Size/target - point.Size/speedup // the time that target allows, minus the pool's time
		switch {
		case !reached:
			previousSize, previousSlack = point.Size, slack
		case i == 0:
			return 0
		case math.IsInf(previousSlack, 0): // the previous interval has no lower bound
			return point.Size
		default:
			return previousSize + (point.Size-previousSize)*previousSlack/(previousSlack-slack)
		}
	}
	return math.Inf(1)
}

// FindEfficientSize returns the smallest task size at which the pool of curve reaches EfficiencyThreshold.
func (g Grain) FindEfficientSize(curve GrainCurve) stats.Interval {
	return curve.FindMinSize(EfficiencyThreshold * g.MaxSpeedup())
}
