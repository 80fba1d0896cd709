package sizing_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/simulator"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/job/sizing"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/render/advicetext"
	"github.com/poolbench/poolbench/internal/schema"
)

const ms = time.Millisecond

// customTasks holds the true behaviour of custom workloads, which the search has to measure.
var customTasks = map[string]bench.Step{
	"tail": {Duration: func(id uint64) time.Duration {
		if arith.DrawUniform(id) < 0.01 {
			return time.Second
		}
		return ms
	}},
	"limited": {Slots: 1, Duration: func(uint64) time.Duration { return ms }},
}

var testCatalog = catalog.Catalog{Pools: catalog.BuiltInPools(), Workloads: append(bench.Workloads(), bench.Task("tail", nil), bench.Task("limited", nil))}

func newGoal(t *testing.T, flags string, maxP99 time.Duration) sizing.Goal {
	t.Helper()
	settings := option.Settings{"procs": {"2"}, "pools": {"channel"}}
	for flag := range strings.FieldsSeq(flags) {
		key, value, _ := strings.Cut(flag, "=")
		if key != "class" {
			delete(settings, key)
		}
		settings.Add(key, value)
	}
	p, err := plan.Build(t.Context(), testCatalog, "", "", settings)
	if err != nil {
		t.Fatal(err)
	}
	goal := sizing.Goal{Goal: advice.Goal{Entry: p.Entries[0], Classes: p.Classes, MaxP99: maxP99, Headroom: 0.1}}
	goal.Work, _ = bench.Parse(goal.Workload, testCatalog.Workloads)
	for _, e := range p.Entries {
		pool, _ := testCatalog.FindPool(e.Pool)
		goal.Pools = append(goal.Pools, pool)
	}
	return goal
}

// A fakeSampler takes samples by simulation, and then passes them to modify.
type fakeSampler struct {
	modify      func(*schema.Sample)
	idleWorkers int64 // that a pool never uses
	samples     []schema.Sample
}

func (sampler *fakeSampler) takeSample(ctx context.Context, e schema.Entry, _ func(int64)) (schema.Sample, error) {
	work, err := bench.Parse(e.Workload, testCatalog.Workloads)
	if step, isCustom := customTasks[e.Workload]; isCustom {
		work.Steps = []bench.Step{step}
		work = work.From(uint64(len(sampler.samples)+1) << 32) // each sample gets different random durations
	}
	traffic, openErr := arrival.OpenTraffic(e.Scenario, work)
	if err = errors.Join(err, openErr); err != nil {
		return schema.Sample{}, err
	}
	defer traffic.Close()
	config := simulator.Config{Scenario: e.Scenario, Arrivals: traffic.Schedule, Steps: traffic.Work.Steps}
	config.Workers, config.Queue = max(e.Workers-sampler.idleWorkers, 1), max(e.Queue, 0)
	if pool, _ := testCatalog.FindPool(e.Pool); pool.NoWorkerLimit {
		config.Workers = impls.MaxWorkers
	}
	if !e.IsPaced() {
		config.Arrivals, config.OnFull = arrival.NewEvenSchedule(1, 1), schema.Block
	}
	result := config.Run(ctx)
	s := schema.Sample{Entry: e, Elapsed: result.Wall, Outcome: schema.Outcome{Status: schema.OK, Latency: result.Latency, Completion: result.Completion}}
	s.Wall, s.User = result.Wall, time.Duration(e.Tasks)*10*time.Microsecond
	if e.RecordDurations {
		counts := map[time.Duration]int64{}
		for id := range uint64(e.Tasks) {
			counts[config.Steps[0].Duration(id)]++
		}
		for d, count := range counts {
			s.Durations = append(s.Durations, schema.DurationBin{Mean: d, Count: count})
		}
	} else if sampler.modify != nil && e.Tasks > 1 {
		sampler.modify(&s)
	}
	sampler.samples = append(sampler.samples, s)
	return s, nil
}

func (sampler *fakeSampler) findAdvice(t *testing.T, goal sizing.Goal) (result advice.Advice, notes string) {
	t.Helper()
	result, err := sizing.FindAdvice(t.Context(), goal, newEnvironment(sampler.takeSample))
	if err != nil {
		t.Fatal(err)
	}
	return result, formatNotes(result)
}

func formatNotes(result advice.Advice) string {
	return strings.Join(advicetext.NewAnswer(result, nil, nil).Notes, "\n")
}

// meetsGoal simulates a size for five minutes, on random values that the search has not used.
func meetsGoal(t *testing.T, goal sizing.Goal, workers, queue int64, load float64) bool {
	t.Helper()
	e := goal.Entry
	e.Pool, e.Workers, e.Queue, e.OnFull, e.Tasks, e.Load = "channel", workers, queue, schema.Reject, 300*e.Rate, load
	s, err := new(fakeSampler).takeSample(t.Context(), e, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s.Latency.P99 <= goal.MaxP99 && s.Rejected <= s.Tasks/1000
}

func TestRecommendedSizeMeetsTheGoalAndIsNearTheMinimum(t *testing.T) {
	for flags, maxP99 := range map[string]time.Duration{
		"workload=tail rate=1000":                                   50 * ms,
		"workload=sleep:5ms@p99=200ms rate=500 arrivals=poisson":    10 * ms,
		"workload=sleep:10ms rate=500 burst=50":                     25 * ms,
		"workload=sleep:30ms rate=400 arrivals=poisson queue=none":  ms,
		"workload=cpu:1ms+sleep:1ms-40ms rate=800 arrivals=poisson": 5 * ms,
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			goal := newGoal(t, flags, maxP99)
			result, notes := new(fakeSampler).findAdvice(t, goal)
			recommended := result.Recommended
			if recommended == nil || result.Status != advice.Confirmed || result.Headroom < 0.1 || recommended.OnFull != schema.Reject {
				t.Fatalf("advice is %+v with %+v, expected a confirmed pool that rejects, with at least 10%% of headroom", result, recommended)
			}
			if !meetsGoal(t, goal, recommended.Workers, recommended.Queue, 1+result.Headroom) {
				t.Errorf("%+v misses the goal at a headroom of %v, expected it to meet it:\n%s", recommended.Setup, result.Headroom, notes)
			}
			if fewer := (recommended.Workers*10 - 1) / 13; meetsGoal(t, goal, fewer, min(recommended.Queue*1000, impls.DefaultQueue), 1) {
				t.Errorf("%d workers meet the goal, expected the recommended %d to be within 30%% of the minimum", fewer, recommended.Workers)
			}
			last := result.Loads[len(result.Loads)-1]
			if result.Loads[0].Load != 0.5 || last.Load != 3 || !last.Measured || last.Rejected == 0 && result.Headroom < 1 {
				t.Errorf("loads are %+v, expected 0.5 to 3, the last measured and with rejections", result.Loads)
			}
		})
	}
}

func TestAdviceNamesWaitsOutsideTheCPUBoundPool(t *testing.T) {
	for flags, expected := range map[string]bool{"workload=cpu:2ms rate=200": true, "workload=sleep:2ms rate=200": false} {
		_, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags, 50*ms))
		if actual := strings.Contains(notes, "waits for a core before its handler starts"); actual != expected {
			t.Errorf("%s: the notes name the wait for a core: %t, expected %t:\n%s", flags, actual, expected, notes)
		}
	}
}

func TestLoadAboveCapacityReportsTheBottleneck(t *testing.T) {
	for flags, expected := range map[string]string{
		"workload=limited rate=1005":                          "the task itself. At unlimited concurrency, tasks complete at about 1,000 tasks/s, and 1,005 arrive",
		"workload=backend:1x1ms rate=1005":                    "the backend's 1 connection",
		"workload=backend:10x10ms rate=950":                   "of headroom, and --headroom asks for 10%",
		"workload=lock:1ms rate=1500":                         "the lock",
		"workload=cpu:1ms rate=3000":                          "needs 3 cores",
		"workload=sleep:5s rate=400000":                       "the number of workers",
		"workload=sleep:5ms@p99=200ms rate=100 deadline=50ms": "the deadline is 50 ms",
		"workload=cpu:10ms rate=100 burst=100":                "the processors",
	} {
		result, notes := new(fakeSampler).findAdvice(t, newGoal(t, flags, 50*ms))
		if result.Recommended != nil || result.Bottleneck == "" || !strings.Contains(notes, expected) {
			t.Errorf("%s: recommended %+v with notes %q, expected no pool and a bottleneck with %q", flags, result.Recommended, notes, expected)
		}
	}
}

func TestAdviceIsLimitedByTheCPUQuota(t *testing.T) {
	for flags, expected := range map[string]string{
		"workload=cpu:1ms rate=1500":        "needs 1.5 cores, and the CPU quota of 0.5 cores allows about 500 tasks/s",
		"workload=cpu:1ms rate=80 burst=80": "The bottleneck is the processors", // a burst takes 40 ms without the quota
		"workload=cpu:100us+sleep:4900us":   "about 25 workers keep 0.5 cores busy",
	} {
		goal := newGoal(t, flags, 50*ms)
		goal.Machine = schema.Machine{Cores: 2, CPUQuota: 0.5}
		sampler := new(fakeSampler).takeSample
		if !goal.IsPaced() {
			sampler = newOverheadSampler(nil)
		}
		result, err := sizing.FindAdvice(t.Context(), goal, newEnvironment(sampler))
		if notes := formatNotes(result); err != nil || !strings.Contains(notes, expected) {
			t.Errorf("%s: notes are %q with error %v, expected %q", flags, notes, err, expected)
		}
	}
}

func TestInterruptedSearchRecommendsMoreWorkersThanAreBusy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	environment := newEnvironment(new(fakeSampler).takeSample)
	var remainingTime time.Duration
	environment.Preview = func(_ advice.Advice, estimate time.Duration) {
		remainingTime = estimate
		cancel()
	}
	result, err := sizing.FindAdvice(ctx, newGoal(t, "workload=sleep:5s rate=20600", 10*ms), environment)
	if !errors.Is(err, context.Canceled) || result.Status != advice.Unconfirmed || result.Recommended.Workers < 113_300 || remainingTime < 2*time.Minute {
		t.Errorf("recommended %+v (%s), %v to confirm, error %v; expected at least 113,300 workers (unconfirmed), at least 2m, and cancellation", result.Recommended, result.Status, remainingTime, err)
	}
}

// steadyLoad keeps 20 workers busy. Its rate is low because simulation time grows with the rate.
const steadyLoad = "workload=sleep:100ms rate=200"

func TestStatusFollowsTheConfidenceInterval(t *testing.T) {
	sampleCount := 0
	for name, c := range map[string]struct {
		modify func(*schema.Sample)
		status advice.Status
		note   string
	}{
		"steady samples": {nil, advice.Confirmed, "4 samples of the busiest stretch"},
		"samples near the limit": {func(s *schema.Sample) {
			sampleCount++
			s.Latency.P99 = []time.Duration{9 * ms, 9900 * time.Microsecond, 7 * ms, 19 * ms}[sampleCount%4]
		}, advice.Undecided, "8 samples"},
		"a backlog that grows":        {func(s *schema.Sample) { s.BacklogGrowth = 0.005 }, "", "backlog growth is 5 ms a second"},
		"waits above the limit":       {func(s *schema.Sample) { s.Latency.P99 = 11 * ms }, "", "p99 wait is 11 ms, over 10 ms"},
		"waits longer than simulated": {func(s *schema.Sample) { s.Latency.P99 += 2 * ms }, advice.Confirmed, "disagree"},
	} {
		result, notes := (&fakeSampler{modify: c.modify}).findAdvice(t, newGoal(t, steadyLoad, 10*ms))
		if result.Status != c.status || (result.Recommended == nil) != (c.status == "") || !strings.Contains(notes, c.note) {
			t.Errorf("%s: status is %q with notes %q, expected %q with %q", name, result.Status, notes, c.status, c.note)
		}
	}
}

func TestSizeIncreasesWhenSamplesMissTheGoal(t *testing.T) {
	ideal, _ := new(fakeSampler).findAdvice(t, newGoal(t, steadyLoad, 10*ms))
	result, notes := (&fakeSampler{idleWorkers: 5}).findAdvice(t, newGoal(t, steadyLoad, 10*ms))
	if result.Status != advice.Confirmed || result.Recommended.Workers < ideal.Recommended.Workers+4 || !strings.Contains(notes, "The size was raised") {
		t.Errorf("recommended %d workers (%s), expected at least %d, confirmed, with a note on the increase:\n%s", result.Recommended.Workers, result.Status, ideal.Recommended.Workers+4, notes)
	}
}

func TestExhaustedBudgetLeavesTheAdviceUnconfirmed(t *testing.T) {
	goal := newGoal(t, "workload=sleep:1s rate=100", 10*ms)
	goal.Budget = 5 * time.Second
	if result, notes := new(fakeSampler).findAdvice(t, goal); result.Status != advice.Unconfirmed || !strings.Contains(notes, "budget of 5 s") {
		t.Errorf("status is %s, expected unconfirmed with a note on the budget:\n%s", result.Status, notes)
	}
}

func TestRecommendedPoolFollowsTheMeasurements(t *testing.T) {
	for expected, modify := range map[string]func(*schema.Sample){
		"channel": nil, // the standard library wins a tie
		"pond": func(s *schema.Sample) {
			if s.Pool == "pond" {
				s.User /= 2
			}
		},
		"stealing": func(s *schema.Sample) {
			if s.Pool != "stealing" {
				s.Status = schema.Crashed
			}
		},
	} {
		result, notes := (&fakeSampler{modify: modify}).findAdvice(t, newGoal(t, steadyLoad+" pools=pond,stealing,channel,ants", 10*ms))
		if result.Recommended == nil || result.Recommended.Pool != expected {
			t.Errorf("recommended %+v, expected %s:\n%s", result.Recommended, expected, notes)
		}
	}
}

func TestTraceIsSizedAndConfirmedOnItsBusiestSegment(t *testing.T) {
	t.Cleanup(trace.InitCache())
	var log strings.Builder
	log.WriteString("at_ms,took_ms\n")
	const peakStart, peakEnd = 2_000_000, 2_005_000 // under 1% of an hour's requests
	for at := 0; at < 3_600_000; at += 20 {
		fmt.Fprintf(&log, "%d,20\n", at)
		if at >= peakStart && at < peakEnd {
			fmt.Fprintf(&log, "%d,100\n%d,100\n", at+5, at+10)
		}
	}
	path := filepath.Join(t.TempDir(), "log")
	writeFile(t, path, log.String())
	sampler := new(fakeSampler)
	result, notes := sampler.findAdvice(t, newGoal(t, "trace="+path+" time-column=at_ms duration-column=took_ms", 10*ms))
	if result.Status != advice.Confirmed || result.Recommended.Workers < 12 || result.Recommended.Workers > 14 { // 11 are busy during the peak
		t.Fatalf("recommended %+v (%s), expected 12 to 14 workers, confirmed:\n%s", result.Recommended, result.Status, notes)
	}
	i := slices.IndexFunc(sampler.samples, func(s schema.Sample) bool { return s.Load == 1 })
	if s := sampler.samples[i]; s.Offered < 145 || s.Warmup == 0 {
		t.Errorf("the sample has %v tasks/s and %d warm-up tasks, expected at least 145 and 1", s.Offered, s.Warmup)
	}
}
