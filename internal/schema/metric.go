package schema

import (
	"math"
	"slices"
	"strconv"
)

// A Metric is a number that is computed from an OK sample.
type Metric struct {
	Unit           string // in the Go benchmark format; also its key in JSON and CSV
	Title          string // of its column
	Suffix         string // follows a value in a sentence
	Quantity       Quantity
	HigherIsBetter bool
	Minor          bool    // it is left out of tables on a terminal
	Ungated        bool    // compare and regress judge it only if --metrics names it
	Negligible     float64 // the largest difference that is never a regression
	Value          func(Sample) float64
	AppliesTo      func(Sample) bool // nil if every sample has it
}

// A Quantity is the dimension and scale of a metric, which decide how it is printed.
type Quantity int

// The quantities.
const (
	Count Quantity = iota
	CountPerTask
	Fraction
	Bytes
	Nanoseconds
	Seconds
	PerSecond
)

// BenchmarkMetrics lists the metrics of bench.txt, which compare and regress also judge.
var BenchmarkMetrics = []Metric{Time, CPU, RSS, AllocBytes, Allocs, Goroutines, P50, P99, P999, Memory, Goodput, Rejected, Response}

// The benchmark metrics.
var (
	Time = Metric{
		Unit: "ns/op", Title: "time/task", Suffix: "a task", Quantity: Nanoseconds,
		Value: func(s Sample) float64 { return s.perTask(int64(s.Wall)) },
	}
	CPU = Metric{
		Unit: "cpu-ns/op", Title: "CPU/task", Quantity: Nanoseconds,
		Value: func(s Sample) float64 { return s.perTask(int64(s.CPU())) },
	}
	RSS = Metric{
		Unit: "peak-RSS-bytes", Title: "peak RSS", Quantity: Bytes,
		Ungated: true, // it is mostly the executable
		Value:   func(s Sample) float64 { return float64(s.PeakRSS) },
	}
	Memory = Metric{
		Unit: "peak-memory-bytes", Title: "memory", Quantity: Bytes,
		Negligible: 1 << 20, // one more thread or garbage collection can take this much
		Value:      func(s Sample) float64 { return float64(s.Memory()) },
	}
	AllocBytes = Metric{
		Unit: "B/op", Title: "bytes", Quantity: Bytes, Negligible: 0.99,
		Value: func(s Sample) float64 { return s.perTask(s.AllocBytes) },
	}
	Allocs = Metric{
		Unit: "allocs/op", Title: "allocs", Quantity: CountPerTask, Minor: true,
		Negligible: 0.05, // start-up allocations, divided by many tasks
		Value:      func(s Sample) float64 { return s.perTask(s.Allocs) },
	}
	Goroutines = Metric{
		Unit: "peak-goroutines", Title: "goroutines",
		Ungated: true, // their cost is in the other metrics
		Value:   func(s Sample) float64 { return float64(s.PeakGoroutines) },
	}
	P50 = Metric{
		Unit: "p50-latency-sec", Title: "p50", Quantity: Seconds, Minor: true, AppliesTo: Sample.IsPaced,
		Value: func(s Sample) float64 { return s.Latency.P50.Seconds() },
	}
	P99 = Metric{
		Unit: "p99-latency-sec", Title: "p99 wait", Suffix: "at p99", Quantity: Seconds, AppliesTo: Sample.IsPaced,
		Value: func(s Sample) float64 { return s.Latency.P99.Seconds() },
	}
	P999 = Metric{
		Unit: "p999-latency-sec", Title: "p99.9", Quantity: Seconds, AppliesTo: Sample.IsPaced,
		Ungated: true, // the machine's pauses determine it
		Value:   func(s Sample) float64 { return s.Latency.P999.Seconds() },
	}
	Goodput = Metric{
		Unit: "on-time-tasks/s", Title: "goodput", Suffix: "on time", Quantity: PerSecond, HigherIsBetter: true, AppliesTo: Sample.TracksCompletion,
		Value: func(s Sample) float64 { return s.Goodput },
	}
	Rejected = Metric{
		Unit: "rejected/op", Title: "rejected", Quantity: Fraction, Negligible: 0.005, AppliesTo: Sample.TracksCompletion,
		Value: func(s Sample) float64 { return float64(s.Rejected) / float64(s.Tasks-s.Warmup) },
	}
	Response = Metric{
		Unit: "p99-response-sec", Title: "p99 total", Quantity: Seconds, AppliesTo: Sample.TracksCompletion,
		Value: func(s Sample) float64 { return s.ResponseP99.Seconds() },
	}
)

// DiagnosticMetrics lists the metrics that explain why pools differ. They are only in reports.
var DiagnosticMetrics = []Metric{
	{
		Unit: "switches/kop", Title: "switches per 1,000 tasks",
		Value: func(s Sample) float64 { return 1000 * s.perTask(s.VoluntarySwitches+s.InvoluntarySwitches) },
	},
	{
		Unit: "collections", Title: "collections",
		Value: func(s Sample) float64 { return float64(s.Collections) },
	},
	{
		Unit: "goroutines-started", Title: "goroutines started",
		AppliesTo: func(s Sample) bool { return s.StartGoroutines > 0 }, // some stored samples lack it
		Value:     func(s Sample) float64 { return float64(s.GoroutinesStarted) },
	},
	{
		Unit: "peak-heap-bytes", Title: "peak heap", Quantity: Bytes,
		Value: func(s Sample) float64 { return float64(s.PeakHeap) },
	},
	{
		Unit: "peak-stack-bytes", Title: "peak stacks", Quantity: Bytes,
		Value: func(s Sample) float64 { return float64(s.PeakStack) },
	},
}

func (s Sample) perTask(total int64) float64 { return float64(total) / float64(s.Tasks) }

// HasMetric reports whether metric can be computed from s, if s is OK.
func (s Sample) HasMetric(metric Metric) bool { return metric.AppliesTo == nil || metric.AppliesTo(s) }

// ComparableMetrics returns the benchmark metrics of an OK sample. Memory is left out
// if it is only an approximation, which must not be compared with the real value.
func (s Sample) ComparableMetrics() []Metric {
	return slices.DeleteFunc(slices.Clone(BenchmarkMetrics), func(metric Metric) bool {
		return !s.HasMetric(metric) || metric.Unit == Memory.Unit && !s.HasStartMemory()
	})
}

// A MetricSet is the metrics that a scenario's leaderboard shows.
type MetricSet struct {
	RankedBy  Metric
	Secondary []Metric
}

// MetricSetFor returns the leaderboard's metrics for scenario.
func MetricSetFor(scenario Scenario) MetricSet {
	switch {
	case scenario.MayReject() || scenario.Deadline > 0: // latency would flatter a pool that rejects tasks
		return MetricSet{Goodput, []Metric{Rejected, P99, Response, Memory}}
	case scenario.TracksCompletion(): // all pools that keep up have the same goodput
		return MetricSet{P99, []Metric{Response, Goodput, CPU, Memory}}
	case scenario.IsPaced():
		return MetricSet{P99, []Metric{P50, P999, CPU, Memory}}
	}
	return MetricSet{Time, []Metric{CPU, Memory, Allocs}}
}

// RoundMetric rounds value to six significant digits, or to an integer if it has more.
func RoundMetric(value float64) float64 {
	if value >= 1e6 {
		return math.Round(value)
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 6, 64), 64)
	return value
}
