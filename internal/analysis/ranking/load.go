package ranking

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// A LoadPoint is a pool's metrics at one load factor.
type LoadPoint struct {
	Load     float64 `json:"load"`
	Slowdown float64 `json:"slowdown,omitempty"`
	// IsBeyondLog marks a load that a trace's backend has not been seen to take.
	IsBeyondLog bool          `json:"beyond_log,omitempty"`
	Measured    bool          `json:"measured"` // false if simulated
	Offered     float64       `json:"offered"`  // arrivals per second
	Goodput     float64       `json:"goodput"`
	Rejected    float64       `json:"rejected"` // the fraction of tasks
	Wait        time.Duration `json:"p99_ns"`
	Response    time.Duration `json:"response_p99_ns"`
	Memory      int64         `json:"memory_bytes"`
	Classes     []ClassPoint  `json:"classes,omitempty"`
}

// A ClassPoint is the part of a LoadPoint that is about one class of requests.
type ClassPoint struct {
	Name     string        `json:"name"` // samples do not have it, so the caller of GetLoadPoint sets it
	Offered  float64       `json:"offered"`
	Goodput  float64       `json:"goodput"`
	Rejected float64       `json:"rejected"`
	Wait     time.Duration `json:"p99_ns"`
	Response time.Duration `json:"response_p99_ns"`
}

// GetLoadPoint returns the medians of a row that finished, in a scenario that tracks completion.
func (r Row) GetLoadPoint() LoadPoint {
	offered := schema.Metric{Value: func(s schema.Sample) float64 { return s.Offered }}
	var classes []ClassPoint
	for i, class := range r.Samples[0].Classes {
		getMedian := func(metric schema.Metric) float64 { return r.GetMedian(metric.ForClass(i)) }
		classes = append(classes, ClassPoint{
			Offered: class.Offered, Goodput: getMedian(schema.Goodput), Rejected: getMedian(schema.Rejected),
			Wait: time.Duration(getMedian(schema.P99) * 1e9), Response: time.Duration(getMedian(schema.Response) * 1e9),
		})
	}
	return LoadPoint{
		Load: r.Samples[0].LoadFactor(), Slowdown: r.Samples[0].Slowdown, Measured: true,
		Offered: r.GetMedian(offered), Goodput: r.GetMedian(schema.Goodput), Rejected: r.GetMedian(schema.Rejected),
		Wait: time.Duration(r.GetMedian(schema.P99) * 1e9), Response: time.Duration(r.GetMedian(schema.Response) * 1e9),
		Memory: int64(r.GetMedian(schema.Memory)), Classes: classes,
	}
}

// A LoadCurve is one pool's points, sorted by load.
type LoadCurve struct {
	Name   string
	Points []LoadPoint
}

// A LoadSweep is a set of scenarios that differ only in Load, and in the task counts that follow from it.
type LoadSweep struct {
	schema.Scenario // Load, Tasks and Warmup are 0
	Curves          []LoadCurve
}

// FindLoadSweeps returns a sweep for each scenario that tracks completion and was run at several loads.
func FindLoadSweeps(boards []Board) (sweeps []LoadSweep) {
	getKey := func(board Board) schema.Scenario {
		board.Load, board.Tasks, board.Warmup = 0, 0, 0
		return board.Scenario
	}
	for _, group := range schema.GroupBy(boards, getKey) {
		slices.SortStableFunc(group, func(a, b Board) int { return cmp.Compare(a.LoadFactor(), b.LoadFactor()) })
		group = slices.CompactFunc(group, func(a, b Board) bool { return a.LoadFactor() == b.LoadFactor() })
		if len(group) < 2 || !group[0].TracksCompletion() {
			continue
		}
		sweep := LoadSweep{Scenario: getKey(group[0])}
		for _, rows := range GroupRowsByPool(group, Row.IsFinished) {
			curve := LoadCurve{Name: rows[0].Name}
			for _, row := range rows {
				curve.Points = append(curve.Points, row.GetLoadPoint())
			}
			sweep.Curves = append(sweep.Curves, curve)
		}
		sweeps = append(sweeps, sweep)
	}
	return sweeps
}
