package history_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/history"
	"github.com/poolbench/poolbench/internal/schema"
)

func TestShiftIsDetectedAcrossMachineSpeeds(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for _, i := range append(random.Perm(12), 3) { // out of order, and one twice
		machineFactor, slowdown := 1+2*random.Float64(), map[bool]float64{true: 0.3}[i >= 7]
		err := history.AddRecord(dir, history.Record{Format: schema.Format, Commit: fmt.Sprint("c", i), Committed: time.Unix(int64(i), 0), Seed: uint64(i), Measurements: []history.Measurement{
			{Case: schema.Case{Pool: "channel"}, Status: schema.OK, Value: 100 * machineFactor},
			{Case: schema.Case{Pool: "mine"}, Status: schema.OK, Value: 50 * machineFactor * (1 + slowdown)},
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
	records, err := history.ReadRecords(dir)
	trends := history.FindTrends(records, "channel", 0.05).Trends
	if err != nil || len(records) != 12 || len(trends) != 1 {
		t.Fatalf("got %d records, %d trends and error %v, expected 12 records and 1 trend", len(records), len(trends), err)
	}
	if trend := trends[0]; len(trend.Shifts) != 1 || trend.Commits[trend.Shifts[0].From] != "c7" {
		t.Errorf("shifts = %+v in commits %q, expected one shift from c7", trend.Shifts, trend.Commits)
	}
}

func TestLongHistoryIsLimitedToItsLatestRuns(t *testing.T) {
	var records []history.Record
	for i := range 2000 {
		records = append(records, history.Record{Commit: fmt.Sprint("c", i), Measurements: []history.Measurement{
			{Case: schema.Case{Pool: "channel"}, Status: schema.OK, Value: 100},
			{Case: schema.Case{Pool: "mine"}, Status: schema.OK, Value: 50},
		}})
	}
	if h := history.FindTrends(records, "channel", 0.05); h.OmittedCount != 1500 || h.Trends[0].Commits[0] != "c1500" {
		t.Errorf("got %d omitted runs and the first commit %s, expected 1500 and c1500", h.OmittedCount, h.Trends[0].Commits[0])
	}
}

func TestChangedConditionsAreNotAShift(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*history.Record)
		expected int
	}{
		"same conditions": {func(*history.Record) {}, 1},
		"fewer cores":     {func(r *history.Record) { r.Machine.Cores = 1 }, 0},
		"CPU quota":       {func(r *history.Record) { r.Machine.CPUQuota = 1.5 }, 0},
		"GOGC":            {func(r *history.Record) { r.RuntimeEnv = []string{"GOGC=10"} }, 0},
		"another state":   {func(r *history.Record) { r.Measurements[0].RoundTrip, r.Measurements[1].RoundTrip = 350, 350 }, 0},
	} {
		var records []history.Record
		for i := range 14 {
			roundTrip := time.Duration(70 + 2*i)
			r := history.Record{Commit: fmt.Sprint(i), Machine: schema.Machine{Cores: 2}, Measurements: []history.Measurement{
				{Case: schema.Case{Pool: "channel"}, Status: schema.OK, Value: 100, RoundTrip: roundTrip},
				{Case: schema.Case{Pool: "mine"}, Status: schema.OK, Value: float64(100 + i/7*100), RoundTrip: roundTrip},
			}}
			if i >= 7 {
				test.change(&r)
			}
			records = append(records, r)
		}
		shiftCount := 0
		for _, trend := range history.FindTrends(records, "channel", 0.05).Trends {
			shiftCount += len(trend.Shifts)
		}
		if shiftCount != test.expected {
			t.Errorf("%s: got %d shifts, expected %d", name, shiftCount, test.expected)
		}
	}
}

// The file in testdata/format1 never changes: every release must read all of it.
func TestReadFormat1(t *testing.T) {
	records, err := history.ReadRecords("testdata/format1")
	if err != nil || len(records) != 1 {
		t.Fatalf("got %d records and error %v, expected 1 record", len(records), err)
	}
	expected, readErr := os.ReadFile("testdata/format1/history.jsonl")
	actual, marshalErr := json.Marshal(records[0])
	if err := errors.Join(readErr, marshalErr); err != nil || string(actual)+"\n" != string(expected) {
		t.Errorf("got %s and error %v, expected %s", actual, err, expected)
	}
	if trends := history.FindTrends(records, "channel", 0.05).Trends; len(trends) != 1 {
		t.Errorf("got %d trends, expected 1", len(trends))
	}
}
