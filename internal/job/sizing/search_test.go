package sizing_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/catalog/libs"
	"github.com/poolbench/poolbench/internal/job/sizing"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
)

var waitingWork = bench.Work{CPU: 100 * time.Microsecond, Wait: 4900 * time.Microsecond}

// newOverheadSampler models a machine with two cores, on which each pool adds its overhead to a task.
func newOverheadSampler(overhead map[string]time.Duration) sampling.Sampler {
	return func(_ context.Context, e schema.Entry, _ func(int64)) (schema.Sample, error) {
		cpu := waitingWork.CPU + overhead[e.Pool]
		timePerTask := max(cpu/2, (waitingWork.CPU+waitingWork.Wait)/time.Duration(e.Workers))
		s := schema.Sample{Entry: e, Outcome: schema.Outcome{Status: schema.OK}}
		s.Wall, s.User, s.PeakRSS = timePerTask*time.Duration(e.Tasks), cpu*time.Duration(e.Tasks), 20<<20+e.Workers<<12
		return s, nil
	}
}

func newEnvironment(sampler sampling.Sampler) sizing.Environment {
	return sizing.Environment{
		Sampler: sampler, Status: progress.New(io.Discard),
		Store: func(schema.Sample) error { return nil }, Preview: func(advice.Advice, time.Duration) {},
	}
}

func TestThroughputSearchRecommendsTheSmallestFastPool(t *testing.T) {
	const us = time.Microsecond
	for expected, overhead := range map[string]map[string]time.Duration{
		"ants 98 confirmed":     {"channel": 50 * us, "stealing": 50 * us},
		"stealing 98 confirmed": {"channel": 50 * us, "ants": 50 * us},
		"channel 98 confirmed":  nil, // the standard library wins a tie
	} {
		goal := sizing.Goal{Work: waitingWork, Pools: []impls.Impl{stealing.Impl, libs.Ants, channel.Impl}}
		goal.Procs = 2
		result, err := sizing.FindAdvice(t.Context(), goal, newEnvironment(newOverheadSampler(overhead)))
		if actual := fmt.Sprint(result.Recommended.Pool, " ", result.Recommended.Workers, " ", result.Status); err != nil || actual != expected {
			t.Errorf("advice is %q with error %v, expected %q and no error", actual, err, expected)
		}
	}
}
