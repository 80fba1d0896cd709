package bench_test

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSlowedMultipliesEveryStep(t *testing.T) {
	for _, spec := range []string{"cpu:1us", "sleep:2ms-20ms", "backend:10x5ms@p99=50ms", "skewed:1us", "lock:200ns", "noop+cpu:1ms-2ms+sleep:1ms-2ms"} {
		work := parseWork(t, spec).From(7)
		slowed, err := work.Slowed(4)
		if err != nil || slowed.Spec != work.Spec || slowed.CPU != 4*work.CPU || slowed.Wait != 4*work.Wait {
			t.Errorf("%s: got %+v and error %v, expected four times %+v", spec, slowed, err, work)
		}
		var actual, expected []time.Duration
		for i, step := range work.Steps {
			actual, expected = append(actual, slowed.Steps[i].Duration(3)), append(expected, 4*step.Duration(3))
			if slowed.Steps[i].Slots != step.Slots {
				t.Errorf("%s: slots = %d, expected %d", spec, slowed.Steps[i].Slots, step.Slots)
			}
		}
		if !slices.Equal(actual, expected) || len(actual) == 0 {
			t.Errorf("%s: durations = %v, expected %v", spec, actual, expected)
		}
	}
}

func TestSlowedRefusesWorkWithoutADuration(t *testing.T) {
	for spec, expected := range map[string]string{"alloc:4KiB": "got alloc:4KiB", "sleep:1ms+stack:1KiB": "got stack:1KiB", "fib:10": "got fib:10", "sleep:1h": "last over"} {
		if _, err := parseWork(t, spec).Slowed(1e6); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got error %v, expected one that contains %q", spec, err, expected)
		}
	}
}
