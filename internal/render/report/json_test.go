package report_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/schema"
)

func TestJSONHasEachSampleOnce(t *testing.T) {
	const near, far = 100, 500
	run := schema.Run{Header: schema.Header{Rounds: 40}}
	addRounds := func(workload, pool string, firstRound, count int, before, after time.Duration) {
		for round := firstRound; round < firstRound+count; round++ {
			sample := schema.Sample{Entry: schema.Entry{Case: schema.Case{Pool: pool, Scenario: schema.Scenario{Workload: workload, Tasks: 1000}}}}
			sample.Status, sample.Round, sample.Wall, sample.RoundTrip, sample.RoundTripAfter = schema.OK, round, time.Duration(1e6+round), before, after
			run.Samples = append(run.Samples, sample)
		}
	}
	for _, pool := range []string{"a", "b"} {
		addRounds("both", pool, 1, 20, near, near)
		addRounds("both", pool, 21, 10, far, far)
		addRounds("sparse", pool, 1, 20, near, near)
		addRounds("sparse", pool, 21, 2, far, far)
		addRounds("sparse", pool, 23, 1, near, far)
	}
	addRounds("both", "late", 39, 2, far, far)
	var output bytes.Buffer
	if err := report.WriteJSON(&output, []schema.Run{run}); err != nil {
		t.Fatal(err)
	}
	var records []struct {
		Workload, Cores string
		Samples         int
	}
	if err := json.Unmarshal(output.Bytes(), &records); err != nil {
		t.Fatal(err)
	}
	actual := map[string]int{}
	for _, record := range records {
		actual[record.Workload+" "+record.Cores] += record.Samples
	}
	if expected := map[string]int{"both near": 40, "both far": 22, "sparse near": 40, "sparse far": 4, "sparse changing": 2}; !maps.Equal(actual, expected) {
		t.Errorf("sample counts = %v, expected %v", actual, expected)
	}
}
