package sizing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/units"
)

// A Setup is a pool with its worker count, queue size and overflow policy.
type Setup struct {
	Pool      string                `json:"pool"`
	Workers   int64                 `json:"workers"`
	Unlimited bool                  `json:"ignores_workers,omitempty"`
	Queue     int64                 `json:"queue"` // impls.Unbuffered for none, and 0 if it has no bound
	OnFull    schema.OverflowPolicy `json:"on_full,omitempty"`
	MaxWait   time.Duration         `json:"max_wait_ns,omitempty"`

	hasMaxWait bool
	stdlibOnly bool // the pool needs only the standard library
	queueKind  impls.QueueKind
}

func newSetup(p impls.Impl) Setup {
	external := slices.ContainsFunc(p.Usage.Imports, func(path string) bool { return strings.Contains(path, ".") })
	return Setup{Pool: p.Name, Unlimited: p.NoWorkerLimit, stdlibOnly: p.Usage.Code != "" && !external, queueKind: p.Queue, hasMaxWait: p.HasMaxWait}
}

// withSize returns the pool with the given size. It ignores queue if the pool's queue is not configurable.
func (s Setup) withSize(workers, queue int64) Choice {
	s.Workers = workers
	switch s.queueKind {
	case impls.NoQueue:
		s.Queue = impls.Unbuffered
	case impls.UnboundedQueue:
		s.Queue = 0
	default:
		s.Queue = cmp.Or(queue, impls.DefaultQueue)
	}
	return Choice{Setup: s}
}

// A Choice is a Setup with the medians of its latest samples, if it has any.
type Choice struct {
	Setup
	Throughput float64       `json:"tasks_per_second"`
	P99        time.Duration `json:"p99_ns,omitempty"`
	CPU        time.Duration `json:"cpu_ns_per_task"`
	Memory     int64         `json:"memory_bytes"`
	RSS        int64         `json:"peak_rss_bytes"`
	Samples    int           `json:"samples"`
	MissReason string        `json:"misses_goal,omitempty"`

	goroutines float64
	row        ranking.Row
}

// withSamples returns a Choice whose metrics come from samples.
func (s Setup) withSamples(samples []schema.Sample) Choice {
	r := ranking.NewRow(schema.PoolInfo{Name: s.Pool}, samples)
	c := Choice{Setup: s, row: r, Samples: len(r.Samples)}
	if !r.IsFinished() {
		c.MissReason = r.GetTypicalSample().Failure()
		return c
	}
	c.Throughput, c.CPU = 1e9/r.GetMedian(schema.Time), time.Duration(r.GetMedian(schema.CPU))
	c.Memory, c.RSS = int64(r.GetMedian(schema.Memory)), int64(r.GetMedian(schema.RSS))
	c.goroutines = r.GetMedian(schema.Goroutines)
	if r.Samples[0].TracksCompletion() {
		point := r.GetLoadPoint()
		c.Throughput, c.P99 = point.Goodput, point.Wait
	}
	c.Throughput = schema.RoundMetric(c.Throughput)
	return c
}

func (c Choice) missesGoal() bool { return c.MissReason != "" }

// estimateLogRatio returns the interval of log(a/b) for a metric, over the rounds in which both ran.
func estimateLogRatio(a, b Choice, m schema.Metric) (_ stats.Interval, pairs int) {
	return ranking.CompareRows(a.row, b.row, m, stats.Rule{Alpha: stats.Alpha}) // the number of rounds is fixed
}

// isBehind reports whether a is shown to be worse than b on a metric.
func isBehind(a, b Choice, m schema.Metric) bool {
	interval, pairs := estimateLogRatio(a, b, m)
	return pairs > 0 && stats.JudgeStanding(interval) == stats.Behind
}

// noteStdlibAlternatives notes that the recommended pool needs no library, or else each standard-library
// runner-up that is not shown to be behind it on metric. It skips notedPools.
func (s *search) noteStdlibAlternatives(recommended Choice, metric schema.Metric, notedPools ...string) {
	if recommended.stdlibOnly {
		s.addNote("Plain Go is enough here: %s needs no library.", recommended.Pool)
		return
	}
	for _, c := range s.advice.RunnersUp {
		if !c.stdlibOnly || c.missesGoal() || slices.Contains(notedPools, c.Pool) {
			continue
		}
		notedPools = append(notedPools, c.Pool)
		if stats.LooksTied(c.row.GetMedian(metric), recommended.row.GetMedian(metric)) || !isBehind(c, recommended, metric) {
			s.addNote("%s, which is plain Go, is not shown to be behind, with %s of memory against the recommended pool's %s.", c.Pool, units.FormatBytes(float64(c.Memory)), units.FormatBytes(float64(recommended.Memory)))
		}
	}
}
