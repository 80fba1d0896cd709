package history_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/schema"
)

func newComparison(base, head int, change float64) compare.Document {
	return compare.Document{
		Format: schema.Format, Revisions: compare.Revisions{Base: fmt.Sprint(base), Head: fmt.Sprint(head), Committed: time.Unix(int64(head), 0)},
		Cases: []compare.DocumentCase{{Name: "Encode", Unit: "sec/op", Change: &change, StandardError: new(0.012)}},
	}
}

func describeShifts(documents []compare.Document) (text string) {
	for _, trend := range history.FindBenchmarkTrends(documents, compare.Thresholds{Default: 0.05}).Trends {
		for _, shift := range trend.Shifts {
			text += fmt.Sprintf("%s..%s %+.0f%% ", trend.Commits[shift.From], trend.Commits[shift.To], 100*shift.Change)
		}
	}
	return text
}

func TestComparisonsAddUpToStepsAndDrift(t *testing.T) {
	dir := t.TempDir()
	for _, head := range []int{12, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 3} { // out of order, and one twice
		change := map[int]float64{11: 0.2, 12: 0}[head]
		if head <= 10 {
			change = 0.03
		}
		if err := history.AddComparison(dir, newComparison(head-1, head, change)); err != nil {
			t.Fatal(err)
		}
	}
	documents, err := history.ReadComparisons(dir)
	const expected = "0..10 +34% 11..11 +20% "
	if actual := describeShifts(documents); err != nil || len(documents) != 12 || actual != expected {
		t.Errorf("got %q from %d comparisons (error: %v), expected %q from 12", actual, len(documents), err, expected)
	}
}

func TestComparisonsWithOneBaseDoNotAddUp(t *testing.T) {
	documents := []compare.Document{newComparison(0, 1, 0), newComparison(0, 2, 0.2), newComparison(0, 3, 0.2), newComparison(0, 4, 0.2)}
	if actual, expected := describeShifts(documents), "2..2 +20% "; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestUnaffectedCommitsAreCounted(t *testing.T) {
	documents := []compare.Document{newComparison(0, 1, 0), newComparison(1, 2, 0.2), newComparison(2, 3, 0), newComparison(3, 4, 0)}
	documents[0].Cases, documents[3].Cases = nil, nil // identical code
	documents[2].Cases = []compare.DocumentCase{{Name: "Encode", Verdict: compare.Unaffected}}
	trend := history.FindBenchmarkTrends(documents, compare.Thresholds{Default: 0.05}).Trends[0]
	if actual, expected := fmt.Sprint(trend.Commits, trend.GapCount), "[0 1 2 3 4] 0"; actual != expected {
		t.Errorf("got the commits and gaps %s, expected %s", actual, expected)
	}
}

func TestNoiseIsSeldomAShift(t *testing.T) {
	random, shiftCount := rand.New(rand.NewPCG(1, 1)), 0
	for range 200 {
		var documents []compare.Document
		for head := 1; head <= 50; head++ {
			documents = append(documents, newComparison(head-1, head, 0.012*random.NormFloat64()))
		}
		if describeShifts(documents) != "" {
			shiftCount++
		}
	}
	if shiftCount > 10 {
		t.Errorf("got a shift in %d of 200 histories, expected at most 10", shiftCount)
	}
}

func TestLargeStepIsNamedAcrossMachineStates(t *testing.T) {
	var records []history.Record
	for i, roundTrip := range []time.Duration{80, 400, 0, 80, 400, 0, 80} {
		value := float64(100+roundTrip/4) * map[bool]float64{false: 1, true: 9}[i >= 4]
		records = append(records, history.Record{Commit: fmt.Sprint(i), Measurements: []history.Measurement{
			{Case: schema.Case{Pool: "channel"}, Status: schema.OK, Value: 100, RoundTrip: roundTrip},
			{Case: schema.Case{Pool: "mine"}, Status: schema.OK, Value: value, RoundTrip: roundTrip},
		}})
	}
	var commits []string
	for _, trend := range history.FindTrends(records, "channel", 0.05).Trends {
		for _, shift := range trend.Shifts {
			commits = append(commits, trend.Commits[shift.From])
		}
	}
	if fmt.Sprint(commits) != "[4]" {
		t.Errorf("got steps at the commits %v, expected [4]", commits)
	}
}
