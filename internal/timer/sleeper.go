// Package timer provides timers and sleeps with sub-millisecond resolution.
//
// On Linux an idle Go process rounds its timers up to a millisecond, and a busy
// one does not. With time.Sleep, tasks would therefore finish sooner in a pool
// that wastes CPU time than in one that does not. Real I/O has no such bias,
// because a ready socket wakes an idle process immediately. So does an [Timer].
package timer

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Sleeper is a time.Sleep that is equally precise in an idle and a busy
// process. Goroutines sleep on the runtime's timers, and a single Timer wakes
// the runtime at each of their deadlines.
type Sleeper struct {
	epoch        time.Time    // deadlines are offsets from this time
	lastDeadline atomic.Int64 // most sleeps share the last one added, and need not lock mu

	mu        sync.Mutex
	deadlines []time.Duration // in ascending order
	timer     *Timer          // expires at deadlines[0]
}

// GetSharedSleeper returns the process-wide Sleeper.
var GetSharedSleeper = sync.OnceValues(func() (*Sleeper, error) {
	timer, err := New()
	if err != nil {
		return nil, err
	}
	s := &Sleeper{epoch: time.Now(), timer: timer}
	if runtimeRoundsTimers {
		go s.expireDeadlines()
	}
	return s, nil
})

// Sleep pauses the calling goroutine for d. It rounds the deadline up by at most
// d/64, so that sleeps with nearly equal deadlines share one wake-up.
func (s *Sleeper) Sleep(d time.Duration) {
	if d <= 0 || !runtimeRoundsTimers {
		time.Sleep(d)
		return
	}
	resolution := getResolution(d)
	deadline := (time.Since(s.epoch) + d + resolution).Truncate(resolution)
	if time.Duration(s.lastDeadline.Load()) != deadline {
		s.addDeadline(deadline)
	}
	time.Sleep(deadline - time.Since(s.epoch))
}

// getResolution returns the power of two to a multiple of which Sleep(d) rounds its deadline.
func getResolution(d time.Duration) time.Duration { return 1 << max(bits.Len64(uint64(d))-7, 0) }

// EstimateSleepDuration returns the mean duration of Sleep(d), excluding the wake-up latency.
func EstimateSleepDuration(d time.Duration) time.Duration {
	if !runtimeRoundsTimers {
		return d
	}
	return d + getResolution(d)/2
}

func (s *Sleeper) addDeadline(deadline time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastDeadline.Store(int64(deadline))
	i, found := slices.BinarySearch(s.deadlines, deadline)
	if found {
		return
	}
	s.deadlines = slices.Insert(s.deadlines, i, deadline)
	if i == 0 {
		s.armTimer()
	}
}

// expireDeadlines removes the past deadlines and rearms the timer each time it
// expires. It need not wake the sleeping goroutines: the runtime runs their
// expired timers before it becomes idle again.
func (s *Sleeper) expireDeadlines() {
	for {
		if err := s.timer.Wait(); err != nil {
			panic(err)
		}
		s.mu.Lock()
		expiredCount, _ := slices.BinarySearch(s.deadlines, time.Since(s.epoch))
		s.deadlines = s.deadlines[expiredCount:]
		if len(s.deadlines) > 0 {
			s.armTimer()
		}
		s.mu.Unlock()
	}
}

// armTimer sets the timer to the earliest deadline. The caller must hold mu.
// It panics on failure, because every later sleep would be imprecise.
func (s *Sleeper) armTimer() {
	// Sleep starts its runtime timer shortly after it reads the clock, so that
	// timer expires shortly after the deadline.
	const margin = 2 * time.Microsecond
	if err := s.timer.Set(s.deadlines[0] + margin - time.Since(s.epoch)); err != nil {
		panic(err)
	}
}
