package suite_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/store"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the simulations allocate quickly on a small heap
	m.Run()
}

// A simulatedMachine produces samples without using real time.
type simulatedMachine struct {
	random *rand.Rand
	noise  float64
	// times has each pool's milliseconds in the near and far states; 0 is a deadlock.
	times            map[string][2]float64
	changesState     bool
	state            int
	remainingSamples int // until errInterrupted; negative for no limit
}

var errInterrupted = errors.New("interrupted")

func (m *simulatedMachine) takeSample(_ context.Context, e schema.Entry, _ func(int64)) (schema.Sample, error) {
	if m.remainingSamples == 0 {
		return schema.Sample{}, errInterrupted
	}
	m.remainingSamples--
	roundTrips := [2]time.Duration{80, 350}
	s := schema.Sample{Format: schema.Format, Entry: e, RoundTrip: roundTrips[m.state]}
	milliseconds := m.times[e.Pool][m.state] * math.Exp(m.noise*m.random.NormFloat64())
	if m.random.IntN(20) == 0 {
		milliseconds *= 1 + m.random.Float64()
	}
	if m.changesState && m.random.IntN(60) == 0 {
		m.state = 1 - m.state
	}
	s.Status, s.Wall, s.RoundTripAfter = schema.OK, time.Duration(milliseconds*1e6), roundTrips[m.state]
	if milliseconds == 0 {
		s.Status = schema.Deadlock
	}
	s.Elapsed = s.Wall + 8*time.Millisecond
	return s, nil
}

func newSimulatedMachine(seed uint64, times map[string][2]float64) *simulatedMachine {
	return &simulatedMachine{random: rand.New(rand.NewPCG(seed, 0)), noise: 0.06, times: times, remainingSamples: -1}
}

// runPlan runs p on the pools, or resumes the run in dir.
func (m *simulatedMachine) runPlan(t *testing.T, dir string, p plan.Plan, pools ...string) (schema.Run, error) {
	t.Helper()
	for i, pool := range pools {
		p.Entries = append(p.Entries, schema.Entry{Case: schema.Case{Pool: pool, Scenario: schema.Scenario{Workload: "noop", Tasks: 1}}, Order: i})
	}
	header := schema.Header{
		Format: schema.Format, Rounds: p.Rounds, Budget: p.Budget, Precision: p.Precision, CaseCount: len(pools), Seed: m.random.Uint64(),
		Pools: []schema.PoolInfo{{Name: "unlimited", Caveat: schema.NoWorkerLimit}},
	}
	recorder, err := store.OpenRecorder(dir, header, true)
	if err != nil {
		return schema.Run{}, err
	}
	err = suite.TakeSamples(t.Context(), p, recorder, m.takeSample, progress.New(io.Discard))
	return recorder.Run, errors.Join(err, recorder.Close())
}

func getRow(b ranking.Board, pool string) ranking.Row {
	r, _ := b.FindRow(pool)
	return r
}

func TestEqualPoolsTieAndIntervalsCoverTrueRatio(t *testing.T) {
	t.Parallel()
	const runCount = 100
	times := map[string][2]float64{"one": {10}, "twin": {10}, "slower": {11}, "slow": {30}}
	var tieCount, twinBehindCount, intervalCount, missCount atomic.Int64
	t.Cleanup(func() { // runs after the parallel subtests
		if twinBehindCount.Load() > runCount/20 {
			t.Errorf("got one of two identical pools behind in %d of %d runs, expected at most 1 in 20", twinBehindCount.Load(), runCount)
		}
		if tieCount.Load() < runCount*9/10 || missCount.Load()*20 > intervalCount.Load() {
			t.Errorf("got %d ties in %d runs and %d misses in %d intervals, expected at least 90%% and at most 5%%", tieCount.Load(), runCount, missCount.Load(), intervalCount.Load())
		}
	})
	for seed := range uint64(runCount) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			run, err := newSimulatedMachine(seed, times).runPlan(t, t.TempDir(), plan.Plan{Budget: time.Minute}, "one", "twin", "slower", "slow")
			if err != nil {
				t.Fatal(err)
			}
			board := ranking.RankRun(run)[0]
			tieCount.Add(int64(len(board.SelectRows(stats.Tied))))
			if getRow(board, "one").Standing == stats.Behind || getRow(board, "twin").Standing == stats.Behind {
				twinBehindCount.Add(1)
			}
			if standing := getRow(board, "slower").Standing; standing != stats.Behind {
				t.Errorf("slower: got %s, expected behind", standing)
			}
			for _, row := range board.Rows[1:] {
				intervalCount.Add(1)
				if trueRatio := times[row.Name][0] / 10; row.GetRatio().Low > trueRatio || row.GetRatio().High < trueRatio {
					missCount.Add(1)
				}
			}
		})
	}
}

func TestUndecidedPoolsGetMoreSamples(t *testing.T) {
	t.Parallel()
	times := map[string][2]float64{"one": {10}, "close": {10.4}, "slow": {1800}, "broken": {0}, "unlimited": {5}}
	run, err := newSimulatedMachine(1, times).runPlan(t, t.TempDir(), plan.Plan{Budget: 20 * time.Second}, "one", "close", "slow", "broken", "unlimited")
	if err != nil || run.TotalElapsed() > 23*time.Second {
		t.Fatalf("got %v and error %v, expected at most 23s", run.TotalElapsed(), err)
	}
	board := ranking.RankRun(run)[0]
	countSamples := func(pool string) int { return len(getRow(board, pool).Samples) }
	if countSamples("slow") > 8 || countSamples("close") < 5*countSamples("slow") || countSamples("broken") != 1 {
		t.Errorf("got %d samples of slow, %d of close and %d of broken, expected at most 8, at least 5 times as many, and 1", countSamples("slow"), countSamples("close"), countSamples("broken"))
	}
	if leader, _ := board.FindLeader(); leader.Name != "one" || getRow(board, "unlimited").Standing != "" || getRow(board, "slow").Standing != stats.Behind {
		t.Errorf("got %+v, expected one to lead, unlimited to be unranked and slow to be behind", board.Rows)
	}
}

func TestExhaustedBudgetSamplesEachPoolOnce(t *testing.T) {
	run, err := newSimulatedMachine(1, map[string][2]float64{"one": {10}, "slow": {50}}).runPlan(t, t.TempDir(), plan.Plan{Budget: 1}, "one", "slow")
	if slow := getRow(ranking.RankRun(run)[0], "slow"); err != nil || len(run.Samples) != 2 || run.StopReason != schema.BudgetExhausted || slow.Standing != stats.Undecided {
		t.Errorf("got %d samples, %q, %s and error %v, expected 2 samples, %q and %s", len(run.Samples), run.StopReason, slow.Standing, err, schema.BudgetExhausted, stats.Undecided)
	}
}

func TestPoolsAreComparedWithinOneState(t *testing.T) {
	machine := newSimulatedMachine(2, map[string][2]float64{"one": {10, 14}, "twin": {10, 14}, "sensitive": {29, 97}})
	machine.changesState = true
	run, err := machine.runPlan(t, t.TempDir(), plan.Plan{Rounds: 200}, "one", "twin", "sensitive")
	if err != nil || len(run.Samples) != 600 {
		t.Fatalf("got %d samples and error %v, expected 600", len(run.Samples), err)
	}
	board := ranking.RankRun(run)[0]
	expected := map[time.Duration]float64{80: 2.9, 350: 97.0 / 14}
	if actual := len(board.InEachState()); actual != len(expected) {
		t.Errorf("got %d states, expected %d", actual, len(expected))
	}
	for _, stateBoard := range board.InEachState() {
		if actual := getRow(stateBoard, "sensitive").GetRatio().Center; math.Abs(actual/expected[stateBoard.RoundTrip]-1) > 0.04 {
			t.Errorf("cores %s: got %.2fx, expected %.2fx", stateBoard.StateName, actual, expected[stateBoard.RoundTrip])
		}
	}
	penalties := board.GetDistancePenalties()
	if len(penalties) != 3 || penalties[2].Pool != "sensitive" || math.Abs(penalties[2].Ratio.Center-97.0/29) > 0.2 {
		t.Errorf("got %+v, expected 3 penalties, the last %.2fx for sensitive", penalties, 97.0/29)
	}
}

func TestResumedRunUsesOnlyRemainingBudget(t *testing.T) {
	dir, runPlan := t.TempDir(), plan.Plan{Budget: 2 * time.Second}
	machine := newSimulatedMachine(3, map[string][2]float64{"one": {10}, "close": {10.5}})
	machine.noise, machine.remainingSamples = 0.5, 31
	run, err := machine.runPlan(t, dir, runPlan, "one", "close")
	if !errors.Is(err, errInterrupted) || run.IsFinished() {
		t.Fatalf("got finished=%t and error %v, expected an interrupted run", run.IsFinished(), err)
	}
	machine.remainingSamples = -1
	run, err = machine.runPlan(t, dir, runPlan, "one", "close")
	if err != nil || !run.IsFinished() || run.TotalElapsed() < runPlan.Budget || run.TotalElapsed() > runPlan.Budget+200*time.Millisecond {
		t.Fatalf("got finished=%t after %v and error %v, expected a finished run of 2s to 2.2s", run.IsFinished(), run.TotalElapsed(), err)
	}
	runPlan.Budget *= 2
	if run, err := machine.runPlan(t, dir, runPlan, "one", "close"); err != nil || run.TotalElapsed() < runPlan.Budget {
		t.Errorf("got %v and error %v, expected at least %v", run.TotalElapsed(), err, runPlan.Budget)
	}
	if _, err := machine.runPlan(t, dir, plan.Plan{Rounds: 500}, "one", "close"); err == nil {
		t.Error("resuming with a count in place of a budget: got no error, expected one")
	}
}

func TestPrecisionNarrowsEveryRatio(t *testing.T) {
	const precision = 0.03
	machine := newSimulatedMachine(1, map[string][2]float64{"one": {10}, "twin": {10}, "slow": {300}})
	run, err := machine.runPlan(t, t.TempDir(), plan.Plan{Budget: time.Hour, Precision: precision}, "one", "twin", "slow")
	if err != nil || run.StopReason != schema.Decided {
		t.Fatalf("got the stop reason %q and error %v, expected %q", run.StopReason, err, schema.Decided)
	}
	for _, row := range ranking.RankRun(run)[0].Rows {
		if ratio := row.GetRatio(); ratio.High > ratio.Center*(1+precision) {
			t.Errorf("%s: got %+v, expected it within %v", row.Name, ratio, precision)
		}
	}
}
