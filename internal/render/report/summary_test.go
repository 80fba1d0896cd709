package report_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
)

const randomRunCount = 40

// newRandomRun returns a run of the named pools with ties, failures, omissions and a drift in the machine's speed.
// Its samples depend only on seed and on the number of pools.
func newRandomRun(seed uint64, names ...string) schema.Run {
	random := rand.New(rand.NewPCG(seed, 0))
	run := schema.Run{Header: schema.Header{Rounds: 12}}
	for i, name := range names {
		run.Pools = append(run.Pools, schema.PoolInfo{Name: name, Module: map[bool]string{true: "example.com/library"}[i%2 == 0]})
	}
	for workers := range 2 + random.Int64N(6) {
		scenario := schema.Scenario{Workload: "noop", Tasks: 1000, Workers: workers + 1}
		if random.IntN(3) == 0 {
			scenario.Rate, scenario.OnFull, scenario.Deadline = 1000, schema.Block, time.Second
		}
		for i, name := range names {
			cost, fault, order := []float64{100, 101, 150, 400, 2000}[random.IntN(5)], random.IntN(12), len(run.Samples)
			for round := range 3 + random.IntN(10) {
				sample := schema.Sample{Entry: schema.Entry{Case: schema.Case{Pool: name, Scenario: scenario}, Order: order}, Round: round + 1}
				noisyCost := cost * (1 + 0.05*float64(round)) * (1 + 0.02*random.Float64())
				sample.Status, sample.Done, sample.Wall = schema.OK, 1000, time.Duration(1000*noisyCost)
				if scenario.IsPaced() {
					sample.Wall, sample.Latency, sample.Completion = time.Second, &schema.Latency{FellBehind: fault < 5}, &schema.Completion{Goodput: 9e4 / noisyCost}
					if fault%4 == 2 {
						sample.Goodput = 0
					}
				}
				if fault == 0 {
					sample.Status = schema.Timeout
				}
				if fault != 1 || i == 0 {
					run.Samples = append(run.Samples, sample)
				}
			}
		}
	}
	return run
}

var poolNames = []string{"stealing", "ants", "pond", "conc", "tunny"}

// parseSummary returns the sentences of a Markdown report's summary, and the table under them with its header.
func parseSummary(markdown string) (sentences []string, table [][]string) {
	_, section, _ := strings.Cut(markdown, "## Summary\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(strings.ReplaceAll(section, " (lib)", "")) {
		if sentence, found := strings.CutPrefix(strings.TrimSpace(line), "- "); found {
			sentences = append(sentences, sentence)
		} else if strings.HasPrefix(line, "| ") && !strings.HasPrefix(line, "| ---") {
			table = append(table, strings.Split(strings.TrimSuffix(line[2:], " |\n"), " | "))
		}
	}
	return sentences, table
}

// parseCounts reads the sentence that contains label, such as "LABEL: a and b in 2; c in 1."
func parseCounts(sentences []string, label string) map[string]int {
	counts := map[string]int{}
	for _, sentence := range sentences {
		if _, clauses, found := strings.Cut(sentence, label+": "); found {
			for clause := range strings.SplitSeq(strings.TrimSuffix(clauses, "."), "; ") {
				names, count, _ := strings.Cut(clause, " in ")
				for _, name := range regexp.MustCompile(`, | and `).Split(names, -1) {
					counts[name], _ = strconv.Atoi(count)
				}
			}
		}
	}
	return counts
}

func TestSummaryAgreesWithItsTable(t *testing.T) {
	seenLabels := map[string]bool{}
	for seed := range uint64(randomRunCount) {
		sentences, table := parseSummary(getMarkdown(t, newRandomRun(seed, poolNames...)))
		header, rows, text := table[0], table[1:], strings.Join(sentences, "\n")
		for label, mark := range map[string]string{"(★)": "★", "(☆)": "☆", "(✕)": "✕", "(0/s)": "0/s", "(↓)": "↓", "Not run": ""} {
			expected := map[string]int{}
			for _, row := range rows {
				for i := 2; i < len(row); i++ {
					if row[i] == mark || mark != "" && strings.Contains(row[i], mark) {
						expected[header[i]]++
						seenLabels[label] = true
					}
				}
			}
			if actual := parseCounts(sentences, label); !maps.Equal(actual, expected) {
				t.Errorf("seed %d: the summary counts %v for %s, expected %v", seed, actual, label, expected)
			}
		}
		leadCounts, largest, largestSentence := map[string]int{}, 0.0, ""
		for _, row := range rows {
			cells := strings.Join(row[2:], " ")
			switch {
			case strings.Contains(cells, "★"):
				leadCounts["one pool leads"]++
				closest := math.Inf(1)
				for _, cell := range row[2:] {
					if ratio, err := strconv.ParseFloat(strings.TrimRight(cell, "☆↓"), 64); err == nil {
						closest = min(closest, ratio)
					}
				}
				if closest > largest {
					largest, largestSentence = closest, "The largest lead is "+report.FormatRatio(closest)
				}
			case strings.Contains(cells, "="):
				leadCounts["the lead is tied"]++
			case regexp.MustCompile(`\d\?([^)]|$)`).MatchString(cells):
				leadCounts["the lead is undecided"]++
			default:
				leadCounts["no two pools can be ranked"]++
			}
		}
		assertContains(t, text, fmt.Sprintf("The table has %d scenarios", len(rows)), largestSentence)
		for lead, count := range leadCounts {
			assertContains(t, text, fmt.Sprint(lead, " in ", count))
		}
	}
	if len(seenLabels) != 6 {
		t.Errorf("the random runs have the marks %v, expected all 6", seenLabels)
	}
}

func TestRenamingPoolsChangesOnlyTheirNames(t *testing.T) {
	otherNames := []string{"zebra", "stealing", "middle", "alpha", "omega"}
	var pairs []string
	for i, name := range poolNames {
		pairs = append(pairs, name, otherNames[i])
	}
	for seed := range uint64(randomRunCount) {
		original, _ := parseSummary(getMarkdown(t, newRandomRun(seed, poolNames...)))
		renamed, _ := parseSummary(getMarkdown(t, newRandomRun(seed, otherNames...)))
		if actual, expected := strings.Join(renamed, "\n"), strings.NewReplacer(pairs...).Replace(strings.Join(original, "\n")); actual != expected {
			t.Errorf("seed %d: got\n%s\nexpected\n%s", seed, actual, expected)
		}
	}
}

// parseFigure reads a duration as nanoseconds, and a rate or a ratio as its number.
func parseFigure(text string) float64 {
	if duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil {
		return float64(duration)
	}
	value, _ := strconv.ParseFloat(strings.TrimRight(text, "x/s"), 64)
	return value
}

func TestEveryRowDividesToItsRatio(t *testing.T) {
	for seed := range uint64(randomRunCount) {
		for _, board := range ranking.RankRun(newRandomRun(seed, poolNames...)) {
			rows := report.NewStandingsTable(board).Rows
			reference, _ := board.FindReference()
			index := slices.IndexFunc(rows, func(row []string) bool { return row[1] == reference.Name })
			for _, row := range rows {
				if row[3] == "" {
					continue
				}
				quotient := parseFigure(row[2]) / parseFigure(rows[index][2])
				if board.RankedBy.HigherIsBetter {
					quotient = 1 / quotient
				}
				if !(math.Abs(quotient/parseFigure(row[3])-1) < 0.02) {
					t.Errorf("seed %d: %s against %s is %.3f, expected the printed %s", seed, row[2], rows[index][2], quotient, row[3])
				}
			}
		}
	}
}
