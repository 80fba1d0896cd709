package bench

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestCalibrationIsAccurateOnALowResolutionClock(t *testing.T) {
	for _, tick := range []time.Duration{1, 100, 500 * time.Microsecond, time.Millisecond, 15600 * time.Microsecond} {
		for _, expected := range []float64{0.3, 1.1, 4} {
			random := rand.New(rand.NewPCG(uint64(tick), 1))
			elapsed := time.Duration(random.Int64N(int64(tick))) // it starts anywhere within a tick
			now := func() time.Duration {
				elapsed += 25
				return elapsed.Truncate(tick)
			}
			burn := func(steps int64) {
				elapsed += time.Duration(float64(steps) / expected)
				if random.IntN(5000) == 0 {
					elapsed += 3 * time.Millisecond // descheduled
				}
			}
			if actual := float64(measureSpeed(now, burn)); math.Abs(actual/expected-1) > 0.08 {
				t.Errorf("with ticks of %v: speed = %.3f steps/ns, expected %.3f", tick, actual, expected)
			}
		}
	}
}
