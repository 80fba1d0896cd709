package timer

import (
	"sync"
	"testing"
	"time"
)

func TestSleepNeverReturnsEarlyAndRemovesItsDeadline(t *testing.T) {
	sleeper, err := GetSharedSleeper()
	if err != nil {
		t.Fatal(err)
	}
	var goroutines sync.WaitGroup
	for i := range time.Duration(200) {
		goroutines.Go(func() {
			for _, duration := range []time.Duration{0, 1, i * 17 * time.Microsecond, 2 * time.Millisecond} {
				start := time.Now()
				sleeper.Sleep(duration)
				if actual := time.Since(start); actual < duration {
					t.Errorf("Sleep returned after %v, expected at least %v", actual, duration)
				}
			}
		})
	}
	goroutines.Wait()

	const timeout = time.Minute
	start := time.Now()
	for countDeadlines(sleeper) > 0 && time.Since(start) < timeout {
		time.Sleep(time.Millisecond)
	}
	if actual := countDeadlines(sleeper); actual != 0 {
		t.Errorf("%d deadlines remain %v after the last sleep, expected 0", actual, timeout)
	}
}

func countDeadlines(sleeper *Sleeper) int {
	sleeper.mu.Lock()
	defer sleeper.mu.Unlock()
	return len(sleeper.deadlines)
}
