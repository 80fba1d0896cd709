// Advice is poolbench with two opaque workloads, for advice-experiment.sh.
package main

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/harness"
)

// sleepWithTail sleeps for 1 s in 1% of its calls, and otherwise for 1 ms.
func sleepWithTail() {
	if rand.N(100) == 0 {
		time.Sleep(time.Second)
	} else {
		time.Sleep(time.Millisecond)
	}
}

var (
	mu       sync.Mutex
	nextSlot time.Time
)

// waitForRateLimit returns at most 1,000 times a second.
func waitForRateLimit() {
	mu.Lock()
	if now := time.Now(); nextSlot.Before(now) {
		nextSlot = now
	}
	nextSlot = nextSlot.Add(time.Millisecond)
	wait := time.Until(nextSlot)
	mu.Unlock()
	time.Sleep(wait)
}

func main() {
	harness.Main(
		harness.WithWorkload(bench.Task("tail", func() (func(), error) { return sleepWithTail, nil })),
		harness.WithWorkload(bench.Task("limited", func() (func(), error) { return waitForRateLimit, nil })),
	)
}
