package plan_test

import "testing"

func TestBatchingIsAllowedOnlyForShortTasksThatNobodyWaitsFor(t *testing.T) {
	for scenario, expected := range map[string]bool{
		"workload = 'noop'":              true,
		"workload = 'cpu:1us'":           true,
		"workload = 'cpu:100us'":         false,
		"workload = 'sleep:1us'":         false,
		"workload = 'http:1us'":          false,
		"workload = 'noop'\nrate = 1000": false,
	} {
		entries, err := buildFromText(t, "pools = ['channel']\n[[scenario]]\n"+scenario, nil)
		if err != nil {
			t.Fatal(err)
		}
		if actual := entries[0].AllowBatching; actual != expected {
			t.Errorf("%q: AllowBatching = %v, expected %v", scenario, actual, expected)
		}
	}
}
