package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// applyDefaults validates s, and sets the fields that the settings left unset. The
// scenario's slowdown is already applied to work.
func applyDefaults(s *schema.Scenario, work bench.Work) error {
	s.Workload = work.Spec
	s.Procs = cmp.Or(s.Procs, int64(runtime.GOMAXPROCS(0)))
	s.Workers = cmp.Or(s.Workers, s.Procs)
	s.Submitters = cmp.Or(s.Submitters, 1)
	if err := validateScenario(*s, work); err != nil {
		return err
	}
	applySampleSize(s, work)
	if s.Feed != "" {
		s.Submitters = 1
	}
	if s.Pattern == schema.Poisson && s.Tasks > schema.MaxTraceRequests {
		return fmt.Errorf("tasks must be at most %s with poisson arrivals, got %s", units.FormatCount(schema.MaxTraceRequests), units.FormatCount(s.Tasks))
	}
	if s.Burst == 1 {
		s.Burst = 0
	}
	return nil
}

// validateScenario returns an error if s has incompatible settings.
func validateScenario(s schema.Scenario, work bench.Work) error {
	switch {
	case s.ReplaysTrace() && (s.Rate > 0 || s.Burst > 0 || s.Pattern != ""):
		return errors.New("a trace has its own arrivals, so it takes no rate, burst or arrivals; load scales them")
	case work.Tree != nil && s.IsPaced():
		return fmt.Errorf("%s is a tree, whose tasks cannot be paced with a rate or a trace", work.Spec)
	case s.Feed != "" && (s.IsPaced() || work.Tree != nil || work.Served > 0):
		return fmt.Errorf("feed %s needs tasks that are all ready at once, so no rate, trace, tree or http workload, got %s", s.Feed, option.DescribeScenario(s))
	case s.FanOut.Max > 0 && work.Served > 0:
		return fmt.Errorf("fan-out needs tasks that the harness submits, got %s, which arrives over HTTP", work.Spec)
	case s.ReplaysTrace() && s.Start == schema.Warm:
		return errors.New("a trace is replayed whole, so start must be cold, got warm")
	case s.Rate > 0 && s.MeanRate() > option.MaxRate:
		return fmt.Errorf("rate times load must be at most %s, got %s", units.FormatCount(option.MaxRate), units.FormatNumber(s.MeanRate()))
	case s.IsPaced():
		return nil
	case s.Burst > 0:
		return fmt.Errorf("burst needs a rate, got burst %d and no rate", s.Burst)
	}
	for _, o := range option.Axes {
		if o.NeedsPacing && o.Axis.Format(s) != "" {
			return fmt.Errorf("%s needs a rate or a trace, got %s and neither", o.Name, o.Axis.Format(s))
		}
	}
	return nil
}

// GetDefaultTimeout returns a timeout long enough for the slowest pool on a slow machine.
// If no pool could finish s in three hours, it is only long enough to measure the throughput.
func GetDefaultTimeout(s schema.Scenario, work bench.Work) time.Duration {
	work, _ = catalog.ComposeTask(s, work, nil) // addGroup has rejected what would fail
	longestTask := max(work.Longest, work.CPU+work.Wait)
	const overheadSeconds, unknownTaskSeconds, maxSeconds = 50e-6, 10e-3, 3 * 3600
	secondsPerTask := work.CPU.Seconds()/float64(min(s.Workers, s.Procs)) + work.Wait.Seconds()/float64(s.Workers)
	for _, step := range work.Steps {
		if step.Slots > 0 { // a step with limited concurrency may be the bottleneck
			secondsPerTask = max(secondsPerTask, (work.CPU+work.Wait).Seconds()/float64(step.Slots))
		}
	}
	idealSeconds := max(float64(s.Tasks)*s.GetMeanFanOut()*secondsPerTask, s.ArrivalSeconds()) + longestTask.Seconds()
	if s.Start == schema.Warm && !s.IsPaced() {
		idealSeconds += 4 * (s.Duration + 2*longestTask).Seconds() // the warm-up, and a sample that is sized by time
	}
	if idealSeconds > maxSeconds && !s.ReplaysTrace() {
		return time.Minute + 2*longestTask
	}
	seconds := 10 + 5*idealSeconds + float64(s.Tasks)*overheadSeconds
	if work.Unknown {
		seconds += 50 + float64(s.Tasks)*unknownTaskSeconds
	}
	return time.Duration(min(seconds, max(maxSeconds, 2*idealSeconds), math.MaxInt32)) * time.Second
}
