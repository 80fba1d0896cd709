package report_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
)

type comparisonRow struct {
	Pools []struct {
		Outcome string
		Ratio   float64
	}
}

func readComparison(t *testing.T, comparison report.Comparison, pools ...string) (rows []comparisonRow) {
	t.Helper()
	var jsonText, csvText bytes.Buffer
	err := errors.Join(comparison.WriteJSON(&jsonText, pools), comparison.WriteCSV(&csvText, pools), json.Unmarshal(jsonText.Bytes(), &rows))
	if records, csvErr := csv.NewReader(&csvText).ReadAll(); err != nil || csvErr != nil || len(records) != len(rows)+1 {
		t.Fatalf("got %d CSV records and errors %v and %v, expected a header and %d rows", len(records), err, csvErr, len(rows))
	}
	return rows
}

func TestComparisonIsSymmetricAndAgreesWithItsSummary(t *testing.T) {
	opposites := strings.NewReplacer("better", "worse", "worse", "better")
	for seed := range uint64(randomRunCount) {
		comparison := report.NewComparison([]schema.Run{newRandomRun(seed, poolNames...), newRandomRun(seed+100, poolNames...)}, nil)
		backward, counts := readComparison(t, comparison, "pond", "ants"), map[string]int{}
		for i, row := range readComparison(t, comparison, "ants", "pond") {
			forth, back := row.Pools[1], backward[i].Pools[1]
			if back.Outcome != opposites.Replace(forth.Outcome) || forth.Ratio > 0 && math.Abs(forth.Ratio*back.Ratio-1) > 1e-4 {
				t.Errorf("seed %d, row %d: got %+v, expected the inverse of %+v", seed, i, back, forth)
			}
			counts[forth.Outcome]++
		}
		text := comparison.FormatText([]string{"ants", "pond"})
		for outcome, phrase := range map[string]string{"better": "gains", "worse": "loses", "tied": "makes no difference", "undecided": "is undecided"} {
			if counts[outcome] == 0 {
				assertOmits(t, text, "It "+phrase+" in ")
			} else {
				assertContains(t, text, fmt.Sprintf("It %s in %d scenario", phrase, counts[outcome]))
			}
		}
	}
}

func TestComparisonOutcomes(t *testing.T) {
	run := newExampleRun()
	run.Pools = append(run.Pools, schema.PoolInfo{Name: "twin", Options: "WithLimit"})
	comparison := report.NewComparison([]schema.Run{run}, []schema.Finding{
		{Pool: "twin", Probe: "backpressure", Outcome: "grows", Hazard: true}, {Pool: "twin WithLimit", Probe: "backpressure", Outcome: "blocks"},
		{Pool: "stealing", Probe: "backpressure", Outcome: "blocks"},
		{Pool: "twin", Probe: "leak", Outcome: "none"}, {Pool: "twin WithLimit", Probe: "leak", Outcome: "none"}, {Pool: "stealing", Probe: "leak", Outcome: "none"},
	})
	pools := []string{"twin", "stealing", "inline", markupName, "flaky"}
	if actual, expected := fmt.Sprintf("%.2v", readComparison(t, comparison, pools...)[0].Pools[1:]), "[{wo 2} {be 0.12} {ti 0.99} {wo 0}]"; actual != expected {
		t.Errorf("outcomes = %s, expected %s", actual, expected)
	}
	text := strings.Join(strings.Fields(comparison.FormatText(pools[:2])), " ")
	assertContains(t, text, "twin: WithLimit", "blocks (with its blocks", "defaults: grows !)")
	assertOmits(t, text, "goroutines are left")

	run.Samples = run.Samples[:9] // 3 rounds of stealing
	if actual := readComparison(t, report.NewComparison([]schema.Run{run}, nil), "inline", "stealing")[0].Pools[1].Outcome; actual != "undecided" {
		t.Errorf("outcome after 3 rounds = %s, expected undecided", actual)
	}
}

func TestSelectPools(t *testing.T) {
	comparison := report.NewComparison([]schema.Run{newExampleRun()}, nil)
	for names, expected := range map[string]string{" TWIN,stealing,twin": "[twin stealing] <nil>", "twin,twin": "at least 2", "twin,steeling": `did you mean "stealing"`} {
		assertContains(t, fmt.Sprint(comparison.SelectPools(strings.Split(names, ","))), expected)
	}
}
