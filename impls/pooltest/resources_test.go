package pooltest

import (
	"strings"
	"testing"
)

func TestIdleOutcomeDoesNotDependOnCPUShare(t *testing.T) {
	sleeping, starved, spinning := idleActivity{cpuPercent: 0.1}, idleActivity{cpuPercent: 4, staysRunnable: true}, idleActivity{cpuPercent: 50}
	for _, test := range []struct {
		idle, blocked           idleActivity
		outcome, evidenceSuffix string
	}{
		{sleeping, sleeping, "sleeps", "more submitted"},
		{spinning, sleeping, "spins", "more submitted"},
		{starved, sleeping, "spins", "waiting for a core"},
		{sleeping, starved, "spins", "waiting for a core"},
	} {
		actual := judgeIdleActivity(test.idle, test.blocked)
		if actual.Outcome != test.outcome || actual.Hazard != (test.outcome == "spins") || !strings.HasSuffix(actual.Evidence, test.evidenceSuffix) {
			t.Errorf("idle %+v, blocked %+v: finding is %+v, expected %q with evidence that ends in %q", test.idle, test.blocked, actual, test.outcome, test.evidenceSuffix)
		}
	}
}

func TestRunnableGoroutineIsDetected(t *testing.T) {
	stop := make(chan struct{})
	defer close(stop)
	go func() {
		for {
			select {
			case <-stop:
				return
			default: //nolint:staticcheck // the test needs a goroutine that spins
			}
		}
	}()
	if actual := hasPersistentRunnableGoroutine(); !actual {
		t.Errorf("with a spinning goroutine, hasPersistentRunnableGoroutine() = %v, expected true", actual)
	}
}
