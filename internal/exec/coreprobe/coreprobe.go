// Package coreprobe measures the current core-to-core latency of the machine.
//
// A hypervisor can move a virtual machine's cores at any time, so that they
// start or stop sharing a cache. That changes the speed of some pools more than
// others, so samples taken at different latencies must not be compared.
package coreprobe

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	batchCount         = 9
	roundTripsPerBatch = 100
	// A measurement that exceeds timeout means that the responder has no core of its own.
	timeout = 20 * time.Millisecond
	// stopSignal is the value of the sequence number that ends the responder.
	stopSignal = -1
)

// MeasureRoundTrip returns the median time that a cache line takes to move from one core
// to another and back. The measurement takes under a millisecond. The result is 0
// if there is only one core, the other cores are busy, or the clock is too coarse.
func MeasureRoundTrip() time.Duration {
	if min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) < 2 {
		return 0
	}
	// The caller increments sequence to an odd value, and the responder to an even one.
	var cacheLine struct {
		_        [128]byte
		sequence atomic.Int64
		_        [128]byte
	}
	var responder sync.WaitGroup
	responder.Go(func() { respondUntilStopped(&cacheLine.sequence) })
	durations := measureBatches(&cacheLine.sequence)
	cacheLine.sequence.Store(stopSignal)
	responder.Wait()
	if len(durations) < batchCount {
		return 0
	}
	slices.Sort(durations)
	return durations[batchCount/2] / roundTripsPerBatch
}

// measureBatches returns the duration of each batch that completes before the timeout.
func measureBatches(sequence *atomic.Int64) (durations []time.Duration) {
	deadline := time.Now().Add(timeout)
	for range batchCount {
		start := time.Now()
		for range roundTripsPerBatch {
			sent := sequence.Add(1)
			for spins := 1; sequence.Load() == sent; spins++ {
				if spins%(1<<14) == 0 && time.Now().After(deadline) {
					return durations
				}
			}
		}
		durations = append(durations, time.Since(start))
	}
	return durations
}

func respondUntilStopped(sequence *atomic.Int64) {
	for {
		switch n := sequence.Load(); {
		case n == stopSignal:
			return
		case n%2 == 1:
			sequence.CompareAndSwap(n, n+1)
		}
	}
}
