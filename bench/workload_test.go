package bench_test

import (
	"strings"
	"testing"

	"github.com/poolbench/poolbench/bench"
)

func TestParseNormalizesTheSpec(t *testing.T) {
	const expected = "cpu:1us+alloc:4KiB+noop"
	if actual := parseWork(t, " CPU:1 µs + Alloc:4kib+noop").Spec; actual != expected {
		t.Errorf("Spec = %q, expected %q", actual, expected)
	}
}

func TestParseRejectsInvalidSpecs(t *testing.T) {
	for spec, expected := range map[string]string{
		"slep:1ms":          `did you mean "sleep"`,
		"cpu":               "needs an argument",
		"cpu:5":             "not a duration",
		"cpu:0s":            "greater than zero",
		"cpu:2h":            `at most 1h, got "2h"`,
		"cpu:1us+":          "unknown workload",
		"noop:1":            `no argument, got "1"`,
		"alloc:4KiX":        "not a size",
		"alloc:2GiB":        "too large",
		"fib:5+noop":        "tree",
		"skynet:50":         `power of ten, got "50"`,
		"uts:T9":            "unknown tree",
		"sleep:9ms-2ms":     `at least the first, "9ms", got "2ms"`,
		"sleep:2-20ms":      "not a duration",
		"sleep:5ms@p90=9ms": "median and a p99",
		"backend:5ms":       "as in 10x5ms",
		"backend:0x5ms":     "greater than zero",
	} {
		if _, err := bench.Parse(spec, bench.Workloads()); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Parse(%q) returned %v, expected an error containing %q", spec, err, expected)
		}
	}
}
