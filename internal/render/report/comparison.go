package report

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

const comparisonLegend = "A ratio is a pool's time divided by the first pool's in the same rounds, or the first pool's goodput divided by its own, so below 1x is better. " +
	"Each interval has at least 95% confidence on its own. A pool is tied if its whole interval is within 5% of 1x. Otherwise it is better or worse if the interval excludes 1x, " +
	"or if one of the two fails: it does not finish, cannot run the scenario or finishes no task on time. The rest is undecided. " +
	"A scenario counts once for each run that has it. If the machine had two states, a row uses the one with more samples. CPU time is for each task, and memory is the peak. " + noteLegend

// A Comparison compares any pools over all the scenarios of some runs.
type Comparison struct {
	runs      []comparedRun
	pools     []schema.PoolInfo
	behaviour []schema.Finding
}

type comparedRun struct {
	schema.Run
	name, anchor string
	boards       []ranking.Board
	common       string   // the phrases that all scenario names share
	titles       []string // the rest of each name
}

// NewComparison ranks runs. behaviour is the findings of check, if there are any.
func NewComparison(runs []schema.Run, behaviour []schema.Finding) Comparison {
	c := Comparison{pools: listSampledPools(runs)}
	c.behaviour = markDefaults(behaviour, c.pools)
	for i, run := range runs {
		if boards := ranking.RankRun(run); boards != nil {
			common, titles := splitScenarioNames(boards)
			c.runs = append(c.runs, comparedRun{run, filepath.Base(cmp.Or(run.Directory, run.Suite, "shards")), formatRunAnchor(i), boards, common, titles})
		}
	}
	slices.SortStableFunc(c.runs, func(a, b comparedRun) int { return a.Started.Compare(b.Started) })
	return c
}

// SelectPools returns the stored spelling of names, which must be two or more different pools that have samples.
func (c Comparison) SelectPools(names []string) (pools []string, _ error) {
	for _, name := range names {
		pool, err := units.FindByName("pool", name, c.pools, func(pool schema.PoolInfo) string { return pool.Name })
		if err != nil {
			return nil, fmt.Errorf("--pools must name pools that the runs have: %w", err)
		}
		if !slices.Contains(pools, pool.Name) {
			pools = append(pools, pool.Name)
		}
	}
	if len(pools) < 2 {
		return nil, fmt.Errorf("--pools must name at least 2 different pools, got %q", strings.Join(names, ","))
	}
	return pools, nil
}

// A poolResult is a pool's own figures in one scenario, as text.
type poolResult struct{ Result, Usage, Note string }

// newPoolResult returns nil if pool did not run on board.
func newPoolResult(board ranking.Board, pool string) *poolResult {
	row, found := board.FindRow(pool)
	if !found {
		return nil
	}
	if sample := row.GetTypicalSample(); hasFailed(row) {
		return &poolResult{string(sample.Status), units.FormatBytes(float64(sample.Memory())) + " by then", formatPoolNote(row)}
	} else if !row.IsFinished() {
		return &poolResult{Result: string(sample.Status)}
	}
	result := poolResult{
		Result: formatResult(board, row), Note: formatPoolNote(row),
		Usage: units.FormatMetric(schema.CPU, row.GetEstimate(schema.CPU)) + " CPU, " + units.FormatBytes(row.GetMedian(schema.Memory)),
	}
	if row.FellBehind {
		result.Note = joinNotes("cannot hold the rate", result.Note)
	}
	return &result
}

// formatPairRatio returns the ratio of result, or "" if it has none.
func formatPairRatio(result ranking.PairResult) string {
	if result.RoundCount == 0 {
		return ""
	}
	if formatInterval(result.Ratio) == "?" {
		return FormatRatio(result.Ratio.Center) + " in " + units.Pluralize(result.RoundCount, "round")
	}
	return FormatRatioWithInterval(result.Ratio)
}

// getWorkKind names the kind of work in board's scenario.
func getWorkKind(board ranking.Board) string {
	switch {
	case board.Rows[0].Samples[0].IsTree:
		return "fork-join"
	case board.RankedBy.HigherIsBetter:
		return "goodput"
	case board.IsPaced():
		return "latency"
	case board.Feed != "":
		return string(board.Feed) + "s"
	case strings.Contains(board.Workload, "+"):
		return "mixed tasks"
	}
	name, _, _ := strings.Cut(board.Workload, ":")
	return name + " tasks"
}

// outcomePhrases says what each outcome means for a switch, in the order of the summary.
var outcomePhrases = []struct {
	outcome ranking.Outcome
	phrase  string
}{
	{ranking.Better, "It gains in"}, {ranking.Worse, "It loses in"}, {ranking.Tied, "It makes no difference in"},
	{ranking.Undecided, "It is undecided in"}, {ranking.BothFailed, "Both pools fail in"}, {ranking.NotRun, "One of the two was not run in"},
}

// A switchResult is the outcome of a switch in one scenario.
type switchResult struct {
	ranking.PairResult
	kind, title, runName string
}

// describeSwitch says where a switch from reference to pool gains, loses and makes no difference. It counts every scenario.
func (c Comparison) describeSwitch(reference, pool string) (sentences []string) {
	byOutcome := map[ranking.Outcome][]switchResult{}
	for _, run := range c.runs {
		for i, board := range run.boards {
			result := board.ComparePools(pool, reference)
			byOutcome[result.Outcome] = append(byOutcome[result.Outcome], switchResult{result, getWorkKind(board), run.titles[i], run.name})
		}
	}
	for _, p := range outcomePhrases {
		results := byOutcome[p.outcome]
		if results == nil {
			continue
		}
		var kinds []string
		for _, group := range groupByFrequency(results, func(r switchResult) string { return r.kind }) {
			kinds = append(kinds, fmt.Sprintf("%s (%d)", group[0].kind, len(group)))
		}
		sentence := fmt.Sprintf("%s %s: %s.", p.phrase, units.Pluralize(len(results), "scenario"), joinWithAnd(kinds))
		if loser, hasLoser := map[ranking.Outcome]string{ranking.Better: reference, ranking.Worse: pool}[p.outcome]; hasLoser {
			sentence += describeExtremes(results, loser)
		}
		sentences = append(sentences, sentence)
	}
	var hazards []string
	for _, probe := range c.listProbeResults([]string{reference, pool}) {
		if before, after := probe.Outcomes[0], probe.Outcomes[1]; before != "" && after != "" && before != after && strings.Contains(before+after, "!") {
			hazards = append(hazards, probe.Probe+" goes from “"+before+"” to “"+after+"”")
		}
	}
	if hazards != nil {
		sentences = append(sentences, "Its hazards (!) differ: "+strings.Join(hazards, "; ")+".")
	}
	return sentences
}

// describeExtremes gives the ratio that is furthest from 1, and counts the results in which loser fails.
func describeExtremes(results []switchResult, loser string) (text string) {
	measured := slices.DeleteFunc(slices.Clone(results), func(r switchResult) bool { return r.RoundCount == 0 })
	if len(measured) > 0 {
		largest := slices.MaxFunc(measured, func(a, b switchResult) int {
			return cmp.Compare(math.Abs(math.Log(a.Ratio.Center)), math.Abs(math.Log(b.Ratio.Center)))
		})
		text = fmt.Sprintf(" The ratio furthest from 1x is %s, in “%s” of %s.", FormatRatio(largest.Ratio.Center), largest.title, largest.runName)
	}
	if count := len(results) - len(measured); count > 0 {
		text += fmt.Sprintf(" In %d of them %s does not finish, cannot run or finishes no task on time.", count, loser)
	}
	return text
}

// A probeResult is the outcome of one behaviour probe on several pools. It is empty for a pool that was not probed.
type probeResult struct {
	Probe, Definition string
	Outcomes          []string
}

// listProbeResults returns each probe's outcomes on pools as they are benchmarked, and with their defaults if that differs.
func (c Comparison) listProbeResults(pools []string) (results []probeResult) {
	for _, findings := range schema.GroupBy(c.behaviour, getProbe) {
		outcomes := map[string]string{}
		for _, finding := range findings {
			outcomes[finding.Pool] = formatOutcome(finding)
		}
		result := probeResult{Probe: findings[0].Probe, Definition: probeDefinitions[findings[0].Probe]}
		for _, name := range pools {
			outcome := cmp.Or(outcomes[name+" "+schema.Header{Pools: c.pools}.FindPool(name).Options], outcomes[name])
			if withDefaults := outcomes[name+defaultsSuffix]; withDefaults != "" && withDefaults != outcome {
				outcome += " (with its defaults: " + withDefaults + ")"
			}
			result.Outcomes = append(result.Outcomes, outcome)
		}
		results = append(results, result)
	}
	return results
}

// describeMachines names the machines of the runs, and the project's own pool if it is among pools.
func (c Comparison) describeMachines(pools []schema.PoolInfo) string {
	machines := listDistinct(c.runs, func(run comparedRun) string { return units.FormatMachine(run.Machine) + ", " + run.Go })
	return strings.TrimSpace("Measured on " + strings.Join(machines, "; and on ") + ". " + formatDisclosure(pools))
}
