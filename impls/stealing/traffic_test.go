package stealing_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

// These tests send seeded traffic to a pool in fake time.

const trafficMaxWait = 50 * time.Millisecond

// A request is size calls that each take duration.
type request struct {
	arrival, duration time.Duration
	size              int
	wait              time.Duration // until its first call; negative if it was refused
}

// sendRequests sets the wait of each request, which are in order of arrival.
func sendRequests(pool *stealing.Pool, call api, requests []request) {
	var callers sync.WaitGroup
	start := time.Now()
	for i := range requests {
		r := &requests[i]
		time.Sleep(r.arrival - time.Since(start))
		callers.Go(func() {
			var first sync.Once
			var calls sync.WaitGroup
			calls.Add(r.size)
			if call(pool, r.size, func() {
				defer calls.Done()
				first.Do(func() { r.wait = time.Since(start) - r.arrival })
				time.Sleep(r.duration)
			}) != nil {
				r.wait = -1
				return
			}
			calls.Wait()
		})
		synctest.Wait()
	}
	callers.Wait()
}

// newMixedTraffic returns phases of light load, overload, bursts, long tasks, stalls and idleness.
func newMixedTraffic(random *rand.Rand, workers, maxSize int) (requests []request) {
	now := time.Duration(0)
	for range 12 {
		mean, load, longShare := time.Duration(1+random.IntN(10))*time.Millisecond, []float64{0.3, 0.7, 1.2, 2}[random.IntN(4)], 0.0
		switch random.IntN(6) {
		case 0:
			now += []time.Duration{time.Second, 20 * time.Second}[random.IntN(2)]
		case 1: // a stall of one worker, or of all
			for range []int{1, workers}[random.IntN(2)] {
				requests = append(requests, request{arrival: now, duration: 300 * time.Millisecond, size: 1})
			}
		case 2: // a burst that an idle pool starts within half of the limit
			for range 20 * workers / maxSize {
				requests = append(requests, request{arrival: now, duration: time.Millisecond, size: maxSize})
			}
		case 3:
			longShare = 0.05
		}
		const longFactor = 30
		interval := float64(mean) * (1 + longShare*(longFactor-1)) * float64(1+maxSize) / 2 / float64(workers) / load
		for end := now + time.Second; now < end; now += time.Duration(interval * random.ExpFloat64()) {
			r := request{arrival: now, duration: time.Duration(float64(mean) * (0.5 + random.Float64())), size: 1 + random.IntN(maxSize)}
			if random.Float64() < longShare {
				r.duration *= longFactor
			}
			requests = append(requests, r)
		}
	}
	return requests
}

// A trafficCounts compares a pool's decisions with a model that knows every duration, and serves what the pool accepted in order.
type trafficCounts struct{ servable, refused, accepted, late int }

func (c *trafficCounts) add(requests []request, workers int) {
	freeTimes := make([]time.Duration, workers)
	for _, r := range requests {
		if slices.Min(freeTimes)-r.arrival <= trafficMaxWait/2 {
			if c.servable++; r.wait < 0 {
				c.refused++
			}
		}
		if r.wait < 0 {
			continue
		}
		if c.accepted++; r.wait > trafficMaxWait {
			c.late++
		}
		for range r.size {
			i := slices.Index(freeTimes, slices.Min(freeTimes))
			freeTimes[i] = max(freeTimes[i], r.arrival) + r.duration
		}
	}
}

func TestAdmissionAgreesWithAModelThatKnowsTheFuture(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long under the race detector, and sends one request at a time")
	}
	for name, maxSize := range map[string]int{"Submit": 1, "Group": 4, "For": 4} {
		var counts trafficCounts
		for seed := range uint64(6) {
			workers := []int{4, 8, 16}[seed%3]
			requests := newMixedTraffic(rand.New(rand.NewPCG(seed, 0)), workers, maxSize)
			synctest.Test(t, func(t *testing.T) {
				sendRequests(newPoolWithConfig(t, impls.Config{Workers: workers, MaxWait: trafficMaxWait}), apis[name], requests)
			})
			counts.add(requests, workers)
		}
		refusedRate, lateRate := float64(counts.refused)/float64(counts.servable), float64(counts.late)/float64(counts.accepted)
		t.Logf("%s: %.1f%% of the servable refused, %.1f%% of the accepted late", name, 100*refusedRate, 100*lateRate)
		if refusedRate > 0.2 || lateRate > 0.02 {
			t.Errorf("%s: got %+v, expected at most 20%% of the servable refused, and 2%% of the accepted late", name, counts)
		}
	}
}

// getWaits returns the waits of the accepted requests in order, and the number refused.
func getWaits(requests []request) (waits []time.Duration, refusedCount int) {
	for _, r := range requests {
		if r.wait >= 0 {
			waits = append(waits, r.wait)
		}
	}
	slices.Sort(waits)
	return waits, len(requests) - len(waits)
}

func TestABurstIsAcceptedBesideALongTaskAndAfterAStall(t *testing.T) {
	const workers = 8
	for stalledCount, delay := range map[int]time.Duration{1: 5 * time.Second, workers: 11 * time.Second, 2 * workers: 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			requests := slices.Repeat([]request{{duration: 10 * time.Second, size: 1}}, stalledCount)
			requests = append(requests, slices.Repeat([]request{{arrival: delay, duration: time.Millisecond, size: 1}}, 100)...)
			sendRequests(newPoolWithConfig(t, impls.Config{Workers: workers, MaxWait: trafficMaxWait}), apis["Submit"], requests)
			if _, refusedCount := getWaits(requests); refusedCount > 0 {
				t.Errorf("%d long tasks: got %d refused, expected 0", stalledCount, refusedCount)
			}
		})
	}
}

func TestAcceptedTasksStartInTimeAmongLongOnes(t *testing.T) {
	const workers, total = 16, 10 * time.Second
	random, busyTime := rand.New(rand.NewPCG(1, 0)), time.Duration(0)
	var requests []request
	for now := time.Duration(0); now < total; now += time.Second / 1900 { // twice the capacity
		requests = append(requests, request{arrival: now, size: 1, duration: []time.Duration{2, 300}[random.IntN(20)/19] * time.Millisecond})
	}
	synctest.Test(t, func(t *testing.T) {
		sendRequests(newPoolWithConfig(t, impls.Config{Workers: workers, MaxWait: trafficMaxWait}), apis["Submit"], requests)
	})
	for _, r := range requests {
		if r.wait >= 0 {
			busyTime += r.duration
		}
	}
	waits, _ := getWaits(requests)
	if p95 := waits[len(waits)*95/100]; p95 > trafficMaxWait || busyTime < workers*total*95/100 {
		t.Errorf("got a p95 wait of %v with each worker busy for %v, expected at most %v and 95%% of %v", p95, busyTime/workers, trafficMaxWait, total)
	}
}

func TestSmallRequestsAreServedBesideABatch(t *testing.T) {
	const workers, total = 8, 3 * time.Second
	for index, batchName := range []string{"Group", "For", "Submit", "nested Group", "nested For", "ForSeq", "MapSeq", "nested ForSeq"} {
		for _, name := range []string{"Submit", "Group", "Map"} {
			if name == "Submit" && batchName == "Submit" { // they are in one queue, in order
				continue
			}
			random := rand.New(rand.NewPCG(uint64(index), uint64(len(name))))
			size, taskTime := cmp.Or(map[string]int{"Submit": 1}[name], 1+random.IntN(4)), time.Duration(1+random.IntN(20))*time.Millisecond
			var requests []request
			for now := time.Duration(0); now < total; now += time.Duration(float64(size) * 2e6 * random.ExpFloat64()) {
				requests = append(requests, request{arrival: now + time.Millisecond, duration: 2 * time.Millisecond, size: size})
			}
			var batchTime atomic.Int64
			synctest.Test(t, func(t *testing.T) {
				pool, start := newPoolWithConfig(t, impls.Config{Workers: workers, Queue: map[string]int{"Submit": 1 << 16, "Group": 100}[batchName], MaxWait: trafficMaxWait}), time.Now()
				runBatch := func(name string) {
					_ = apis[name](pool, int(workers*total/taskTime), func() {
						if time.Sleep(taskTime); time.Since(start) <= total {
							batchTime.Add(int64(taskTime))
						}
					})
				}
				if name, isNested := strings.CutPrefix(batchName, "nested "); isNested {
					requireNoError(t, pool.Submit(func() { runBatch(name) }))
				} else {
					go runBatch(name)
				}
				sendRequests(pool, apis[name], requests)
				pool.Close()
			})
			waits, refusedCount := getWaits(requests)
			if p99, share := waits[len(waits)*99/100], float64(batchTime.Load())/float64(workers*total); refusedCount*100 >= len(requests) || p99 > trafficMaxWait || share < 0.8 {
				t.Errorf("%s of %d beside %s of %v: got %d of %d refused, a p99 wait of %v and a share of %.2f; expected under 1%%, at most %v and at least 0.8",
					name, size, batchName, taskTime, refusedCount, len(requests), p99, share, trafficMaxWait)
			}
		}
	}
}

func TestBatchesShareTheWorkersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ctx := newPool(t, 4, 0), withTimeout(t, 5*time.Second)
		var usedTimes [2]atomic.Int64
		var batches sync.WaitGroup
		for i, callTime := range []time.Duration{time.Millisecond, 20 * time.Millisecond} {
			batches.Go(func() {
				_ = stealing.ForContext(ctx, pool, math.MaxInt, func(context.Context, int) error { time.Sleep(callTime); usedTimes[i].Add(int64(callTime)); return nil })
			})
		}
		batches.Wait()
		if ratio := float64(usedTimes[0].Load()) / float64(usedTimes[1].Load()); ratio < 0.9 || ratio > 1.1 {
			t.Errorf("the ratio of their times = %v, expected about 1", ratio)
		}
	})
}

func TestLargeRequestsOfEqualSizeFinishOldestFirst(t *testing.T) {
	for _, name := range []string{"For", "Group"} {
		synctest.Test(t, func(t *testing.T) {
			pool, finishTimes, start := newPool(t, 4, 0), make([]time.Duration, 10), time.Now()
			var requests sync.WaitGroup
			for i := range finishTimes {
				requests.Go(func() { _ = apis[name](pool, 60, sleep(5*time.Millisecond)); finishTimes[i] = time.Since(start) })
				synctest.Wait()
			}
			if requests.Wait(); !slices.IsSorted(finishTimes) {
				t.Errorf("%s: got the finish times %v, expected them in order", name, finishTimes)
			}
		})
	}
}
