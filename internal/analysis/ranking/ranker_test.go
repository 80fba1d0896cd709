package ranking_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A simulatedPool takes cost times the leader's time, with log-normal noise and one outlier in 20.
type simulatedPool struct{ cost, noise float64 }

func addRound(run *schema.Run, random *rand.Rand, pools []simulatedPool) {
	round := len(run.Samples)/len(pools) + 1
	for i, pool := range pools {
		cost := pool.cost * math.Exp(pool.noise*random.NormFloat64())
		if random.IntN(20) == 0 {
			cost *= 1 + random.Float64()
		}
		sample := schema.Sample{Round: round}
		sample.Pool, sample.Tasks, sample.Status, sample.Wall = fmt.Sprint(i), 1000, schema.OK, time.Duration(cost*1e7)
		run.Samples = append(run.Samples, sample)
	}
}

func TestIdenticalPoolsAreRarelyCalledBehind(t *testing.T) {
	const runCount, poolCount = 200, 14
	for name, getNoise := range map[string]func(index int) float64{
		"low noise":     func(int) float64 { return 0.05 },
		"high noise":    func(int) float64 { return 0.8 },
		"unequal noise": func(index int) float64 { return 0.03 * math.Pow(1.15, float64(index)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var pools []simulatedPool
			for i := range poolCount {
				pools = append(pools, simulatedPool{1, getNoise(i)})
			}
			// With a round count of 0 the run may stop at any time, so every look counts.
			for _, roundCount := range []int{6, 0} {
				random, wrongCount := rand.New(rand.NewPCG(1, uint64(roundCount))), 0
				for range runCount {
					run, isWrong := schema.Run{Header: schema.Header{Rounds: roundCount}}, false
					for round := 1; round <= cmp.Or(roundCount, 12) && !isWrong; round++ {
						addRound(&run, random, pools)
						isWrong = (round == roundCount || roundCount == 0 && round%4 == 0) && ranking.RankRun(run)[0].SelectRows(stats.Behind) != nil
					}
					if isWrong {
						wrongCount++
					}
				}
				t.Logf("count %d: %d of %d runs had a pool behind", roundCount, wrongCount, runCount)
				if wrongCount > runCount/20 {
					t.Errorf("count %d: got a pool behind in %d of %d runs, expected at most 1 in 20", roundCount, wrongCount, runCount)
				}
			}
		})
	}
}

func TestAPoolAtThreeTimesTheLeaderIsBehindAfterEightRounds(t *testing.T) {
	pools := []simulatedPool{{3, 0.1}}
	for range 15 {
		pools = append(pools, simulatedPool{1, 0.1})
	}
	for seed := range uint64(100) {
		run, random := schema.Run{}, rand.New(rand.NewPCG(seed, 2))
		for range 8 {
			addRound(&run, random, pools)
		}
		if row, _ := ranking.RankRun(run)[0].FindRow("0"); row.Standing != stats.Behind {
			t.Errorf("seed %d: got %s at %+v, expected behind", seed, row.Standing, row.GetRatio())
		}
	}
}

func TestNoPoolLeadsWithoutEvidence(t *testing.T) {
	for _, pools := range [][]simulatedPool{{{1, 0.01}}, {{1, 0.01}, {10, 0.01}}} {
		run, random := schema.Run{Header: schema.Header{Rounds: 4}}, rand.New(rand.NewPCG(3, 3))
		for _, expected := range []stats.Standing{stats.Undecided, stats.Undecided, stats.Undecided, stats.Leads} {
			addRound(&run, random, pools)
			if leader, _ := ranking.RankRun(run)[0].FindLeader(); leader.Standing != expected {
				t.Errorf("%d pools, %d samples: got %q, expected %s", len(pools), len(run.Samples), leader.Standing, expected)
			}
		}
	}
}

func TestAScenarioWhoseSamplesSpanChangesOfStateIsRankedOnAllOfThem(t *testing.T) {
	run, random := schema.Run{}, rand.New(rand.NewPCG(4, 4))
	for range 8 {
		addRound(&run, random, []simulatedPool{{1, 0.02}, {3, 0.02}})
	}
	for i := range run.Samples {
		run.Samples[i].RoundTrip, run.Samples[i].RoundTripAfter = 100, 500
	}
	for i := range 40 { // a scenario of short samples shows that the machine has two states
		sample := run.Samples[0]
		sample.Workload, sample.RoundTrip = "short", time.Duration(100+i%2*400)
		sample.RoundTripAfter = sample.RoundTrip
		run.Samples = append(run.Samples, sample)
	}
	boards := ranking.RankRun(run)
	if row, _ := boards[0].FindRow("1"); boards[0].StateName != ranking.MixedState || row.Standing != stats.Behind || boards[1].StateName != "near" {
		t.Errorf("got %s in the state %q, and the short scenario in %q; expected behind, mixed and near", row.Standing, boards[0].StateName, boards[1].StateName)
	}
}

func TestAScenarioWithTooFewRoundsInEitherStateIsRankedOnBoth(t *testing.T) {
	for roundCount, expected := range map[int]string{6: ranking.MixedState, 12: "near"} {
		run, random := schema.Run{}, rand.New(rand.NewPCG(5, 5))
		for range roundCount {
			addRound(&run, random, []simulatedPool{{1, 0.02}, {3, 0.02}})
		}
		for i := range run.Samples {
			roundTrip := time.Duration(100 + run.Samples[i].Round%2*400)
			run.Samples[i].RoundTrip, run.Samples[i].RoundTripAfter = roundTrip, roundTrip
		}
		board := ranking.RankRun(run)[0]
		if row, _ := board.FindRow("1"); board.StateName != expected || row.Standing != stats.Behind {
			t.Errorf("%d rounds: got %s in the state %q, expected behind in %q", roundCount, row.Standing, board.StateName, expected)
		}
	}
}

func TestAGoodputOfZeroHasNoRatio(t *testing.T) {
	var run schema.Run
	goodputs := map[string]float64{"healthy": 500, "slow": 100, "collapsed": 0}
	for round := range 4 {
		for pool, goodput := range goodputs {
			sample := schema.Sample{Round: round}
			sample.Case = schema.Case{Pool: pool, Scenario: schema.Scenario{Tasks: 1000, Rate: 1000, Deadline: time.Second}}
			sample.Status, sample.Latency, sample.Completion = schema.OK, &schema.Latency{}, &schema.Completion{Goodput: goodput}
			run.Samples = append(run.Samples, sample)
		}
	}
	for _, row := range ranking.RankRun(run)[0].Rows {
		if actual, expected := row.HasRatio(), goodputs[row.Name] > 0; actual != expected {
			t.Errorf("%s: HasRatio = %v, expected %v", row.Name, actual, expected)
		}
	}
}

func TestAPoolCannotLeadByRefusingTasksForMaxWait(t *testing.T) {
	var run schema.Run
	for round := range 4 {
		for pool, outcome := range map[string]schema.Outcome{
			"refusing":  {Status: schema.OK, Latency: &schema.Latency{P99: time.Millisecond}, Completion: &schema.Completion{Goodput: 300, Rejected: 700}},
			"accepting": {Status: schema.OK, Latency: &schema.Latency{P99: time.Second}, Completion: &schema.Completion{Goodput: 1000}},
		} {
			sample := schema.Sample{Round: round, Outcome: outcome}
			sample.Case = schema.Case{Pool: pool, Scenario: schema.Scenario{Tasks: 1000, Rate: 1000, MaxWait: time.Millisecond}}
			run.Samples = append(run.Samples, sample)
		}
	}
	if leader, _ := ranking.RankRun(run)[0].FindLeader(); leader.Name != "accepting" {
		t.Errorf("leader = %q, expected accepting", leader.Name)
	}
}
