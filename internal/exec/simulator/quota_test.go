package simulator_test

import (
	"testing"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/simulator"
	"github.com/poolbench/poolbench/internal/schema"
)

func TestCPUQuotaThrottlesOnlyComputation(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		quota    float64
		computes bool
		expected time.Duration
	}{
		{0, true, 100 * ms},
		{0.5, true, 325 * ms}, // 50 tasks in the first 25 ms of each of four periods
		{1.5, true, 125 * ms},
		{0.5, false, 100 * ms},
	} {
		config := simulator.Config{
			Scenario: schema.Scenario{Tasks: 200, Workers: 2, Procs: 2, Rate: 1e9, OnFull: schema.Block},
			Arrivals: arrival.NewEvenSchedule(1e9, 1), CPUQuota: test.quota,
			Steps: []bench.Step{{Computes: test.computes, Duration: func(uint64) time.Duration { return ms }}},
		}
		if actual := config.Run(t.Context()).Wall.Round(ms); actual != test.expected {
			t.Errorf("quota %v, computes %v: 200 tasks of 1 ms took %v, expected %v", test.quota, test.computes, actual, test.expected)
		}
	}
}
