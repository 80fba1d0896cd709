package compare

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/perf/benchunit"

	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A Measurement is one sample of a benchmark or a pool.
type Measurement struct {
	Values []benchlog.Value // in tidy units
	stats.Probe
	Block int // of its pair; see stats.Pair
}

// NewMeasurement returns the measurement of an OK sample.
func NewMeasurement(sample schema.Sample) Measurement {
	m := Measurement{Probe: stats.Probe{Before: sample.RoundTrip, After: sample.RoundTripAfter}}
	for _, metric := range sample.ComparableMetrics() {
		value, unit := benchunit.Tidy(metric.Value(sample), metric.Unit)
		m.Values = append(m.Values, benchlog.Value{Value: value, Unit: unit})
	}
	return m
}

// FindValue returns the value in a tidy unit.
func (m Measurement) FindValue(unit string) (_ float64, found bool) {
	for _, value := range m.Values {
		if value.Unit == unit {
			return value.Value, true
		}
	}
	return 0, false
}

// PoolUnits declares the direction of each metric that is gated for pools.
var PoolUnits = benchlog.Units{}

// metricsByUnit holds schema.BenchmarkMetrics by tidy unit.
var metricsByUnit = map[string]schema.Metric{}

func init() {
	for _, metric := range schema.BenchmarkMetrics {
		unit := benchlog.Tidy(metric.Unit)
		metricsByUnit[unit] = metric
		if metric.HigherIsBetter {
			PoolUnits[unit] = benchlog.Unit{Better: benchlog.Higher}
		} else if !metric.Ungated {
			PoolUnits[unit] = benchlog.Unit{Better: benchlog.Lower}
		}
	}
}

// A Case is one benchmark, or one pool in one scenario, with its measurements on both sides.
type Case struct {
	Name               string
	Package, ShortName string // of a Go benchmark, whose Name may have both
	Old, New           []Measurement
	OldUnits, NewUnits benchlog.Units // that each side declares
	IsPaired           bool           // Old[i] and New[i] were taken together
	HasExactCounts     bool           // allocs/op is rounded to AllocsResolution, not to an integer as go test does
}

// AllocsResolution is the step of allocs/op in a Case that HasExactCounts.
const AllocsResolution = 0.01

func listUnits(measurements []Measurement) (units []string) {
	for _, measurement := range measurements {
		for _, value := range measurement.Values {
			if !slices.Contains(units, value.Unit) {
				units = append(units, value.Unit)
			}
		}
	}
	return units
}

// ListUnits returns the units that both sides have, and those that only one has.
func (c Case) ListUnits() (shared, unshared []string) {
	oldUnits, newUnits := listUnits(c.Old), listUnits(c.New)
	for _, unit := range newUnits {
		if slices.Contains(oldUnits, unit) {
			shared = append(shared, unit)
		}
	}
	return shared, slices.DeleteFunc(slices.Concat(oldUnits, newUnits), func(unit string) bool { return slices.Contains(shared, unit) })
}

// The tidy units of go test's ns/op and MB/s. It prints MB/s with two decimals.
const timeUnit, throughputUnit, throughputResolution = "sec/op", "B/s", 0.01e6

const allocsUnit = "allocs/op"

// DisagreesWith reports whether longer samples of the same benchmark show something else in unit.
func (c Case) DisagreesWith(longer Case, unit string, tolerance stats.Tolerance) bool {
	short, hasShort := c.compareValues(unit)
	long, hasLong := longer.compareValues(unit)
	if metricsByUnit[unit].Negligible > 0 {
		tolerance = stats.CountTolerance
	} else if unit != timeUnit {
		tolerance.Level = math.Inf(1) // a benchmark's own metric may be a total
	}
	return hasShort && hasLong && short.DisagreesWith(long, tolerance)
}

// Judge judges the change in one unit.
func (c Case) Judge(unit string, gate stats.Gate) Change {
	comparison, found := c.compareValues(unit)
	if !found {
		return NewUnmeasuredChange(c.Name, "no pair of samples in one state of the machine has "+unit)
	}
	change := Change{Name: c.Name, Package: c.Package, Benchmark: c.ShortName, Unit: unit, Old: comparison.OldMedian, SampleCount: comparison.Count}
	if c.isDerivedFromTime(unit) { // it has the time's evidence, and rounding error of its own
		times, _ := c.compareValues(timeUnit)
		comparison.Estimate, change.Note = times.Invert(), derivedNote
	} else if c.OldUnits[unit].Exact || c.NewUnits[unit].Exact {
		comparison.Estimate = comparison.AssumeExact()
	}
	change.Evidence = &Evidence{comparison.ToRecord(), cmp.Or(c.NewUnits[unit].Better, c.OldUnits[unit].Better, c.NewUnits.Better(unit)), gate.ComparisonCount}
	return change.judge(gate)
}

const derivedNote = "from " + timeUnit

// Evidence is what a Change was judged by, so that it can be judged again at another threshold.
type Evidence struct {
	stats.ComparisonRecord
	Better          benchlog.Direction `json:"better"`
	ComparisonCount int                `json:"comparisons"`
}

// judge returns change with the verdict that its Evidence has at gate.
func (change Change) judge(gate stats.Gate) Change {
	comparison, direction, unit := change.Evidence.Restore(change.Old, change.SampleCount), change.Evidence.Better, change.Unit
	change.New, change.StandardError = comparison.EstimateNew(), comparison.GetStandardError()
	if direction == benchlog.Unknown { // a change in either direction is reported, and none fails
		change.Judgement = gate.Judge(comparison, comparison.Center < 0)
		change.LooksLarge, change.Priority = false, min(change.Priority, 1)
		if change.Verdict == Regression {
			change.Verdict = Changed
		}
		return change
	}
	change.Judgement = gate.Judge(comparison, direction == benchlog.Higher)
	// Memory and rejections are not a slowdown, and small counts are noisy, so only their estimate must not be large.
	isSpeed := metricsByUnit[unit].Negligible == 0 && (direction == benchlog.Higher || !comparison.IsSmallCount())
	change.MayBeLarge = change.ReachesLarge && (isSpeed || change.LooksLarge || !change.Change.IsBounded())
	switch {
	case change.IsNegligible:
		change.Note = "the difference is too small to count"
	case change.ReachesLarge && !change.MayBeLarge:
		change.Note = "not a speed, so only its estimate must stay under 25%"
	}
	return change
}

func (c Case) compareValues(unit string) (_ stats.Comparison, found bool) {
	scale := stats.Scale{Negligible: metricsByUnit[unit].Negligible}
	if unit == throughputUnit {
		scale.Resolution = throughputResolution
	} else if unit == allocsUnit && c.HasExactCounts {
		scale.Resolution = AllocsResolution
	}
	if !c.IsPaired {
		oldValues, newValues := collectValues(c.Old, unit), collectValues(c.New, unit)
		if oldValues == nil || newValues == nil {
			return stats.Comparison{}, false
		}
		return stats.CompareUnpaired(oldValues, newValues, scale), true
	}
	pairs := make([]stats.Pair, 0, len(c.Old))
	for i, old := range c.Old {
		if c.HasExactCounts && scale.Negligible > 0 { // a code layout does not change allocations
			old.Block = i
		}
		oldValue, oldFound := old.FindValue(unit)
		if newValue, newFound := c.New[i].FindValue(unit); oldFound && newFound {
			pairs = append(pairs, stats.Pair{Block: old.Block, Old: oldValue, New: newValue})
		}
	}
	if len(pairs) == 0 {
		return stats.Comparison{}, false
	}
	return stats.ComparePaired(pairs, scale), true
}

// ListTimeLogRatios returns the logarithm of the ratio of the times in each pair.
func (c Case) ListTimeLogRatios() (logRatios []float64) {
	for i, old := range c.Old {
		before, _ := old.FindValue(timeUnit)
		if after, _ := c.New[i].FindValue(timeUnit); before > 0 && after > 0 {
			logRatios = append(logRatios, math.Log(after/before))
		}
	}
	return logRatios
}

func collectValues(measurements []Measurement, unit string) (values []float64) {
	for _, measurement := range measurements {
		if value, found := measurement.FindValue(unit); found {
			values = append(values, value)
		}
	}
	return values
}

// isDerivedFromTime reports whether unit is a rate that is one constant divided by the
// time in every measurement of both sides, apart from rounding.
func (c Case) isDerivedFromTime(unit string) bool {
	const tolerance = 0.002 // go test prints both values to four or more digits
	if (benchlog.Units{}).Better(unit) != benchlog.Higher || metricsByUnit[unit].Value != nil {
		return false
	}
	var roundingError float64
	if unit == throughputUnit {
		roundingError = throughputResolution / 2
	}
	low, high := 0.0, math.Inf(1) // the bounds on that constant
	for _, measurement := range slices.Concat(c.Old, c.New) {
		rate, hasRate := measurement.FindValue(unit)
		seconds, _ := measurement.FindValue(timeUnit)
		if hasRate {
			low = max(low, (rate-roundingError)*seconds*(1-tolerance))
			high = min(high, (rate+roundingError)*seconds*(1+tolerance))
		}
	}
	return high > 0 && low <= high
}
