package stealing

// A worker holds a permit from when it is woken until it parks.
//
// A worker that has not found work yet is searching. New work wakes a worker only if
// too few are searching, and a searcher that finds work wakes others if there is more.
// A stream of short tasks therefore costs almost no wake-ups, while tasks that block
// wake more and more workers until each has its own.
//
// The race to prevent is a producer that wakes nobody because of a searcher that is
// about to park. The producer publishes its work and then reads the state; the searcher
// changes the state and then checks for work once more. Atomic operations are
// sequentially consistent, so at least one of them sees the other.

// Pool.state is the number of free permits, plus oneSearcher for each searching worker.
// The free permits change only under Pool.mu. They are negative only after Resize or drainFromTask.
const oneSearcher = 1 << 32

func countFreePermits(state int64) int { return int(int32(state)) }

func countSearchers(state int64) int64 { return (state + oneSearcher/2) >> 32 }

// hasOnlyFreePermits reports that a permit is free and no worker is searching.
func hasOnlyFreePermits(state int64) bool { return uint64(state-1) < oneSearcher/2 }

// countHeldPermits includes those of searchers. The caller holds p.mu.
func (p *Pool) countHeldPermits() int {
	return p.getWorkerCount() + p.extraPermits - countFreePermits(p.state.Load())
}

// maxSearchers is how many workers new tasks keep searching. One would do, but the
// runtime keeps the goroutine woken last for its waker's processor, and an idle
// processor waits some 50 µs before it takes that one. It takes the other at once.
const maxSearchers = 2

func needsSearcher(state int64) bool {
	return countFreePermits(state) > 0 && countSearchers(state) < maxSearchers
}

// signalWork makes sure that published work will be seen.
func (p *Pool) signalWork() {
	if needsSearcher(p.state.Load()) {
		p.wakeSearcher()
	}
}

// recheckWork is the last check of a worker that has stopped searching or released its permit.
func (p *Pool) recheckWork() {
	if hasOnlyFreePermits(p.state.Load()) && (p.queue.isReady() || p.jobs.hasAny()) {
		p.wakeSearcher()
	}
}

func (p *Pool) wakeSearcher() {
	p.mu.Lock()
	if !needsSearcher(p.state.Load()) || p.idle.isFinal {
		p.mu.Unlock()
		return
	}
	if countFreePermits(p.state.Add(oneSearcher-1)) == 0 {
		p.noteSaturation()
	}
	p.wakeWorkerAndUnlock(nil)
}

// releasePermit frees the permit of a worker that parks. The caller holds p.mu.
func (p *Pool) releasePermit(isSearching bool) {
	if isSearching {
		p.addPermits(1 - oneSearcher)
	} else {
		p.addPermits(1)
	}
	p.taskMeter.reset()
	p.stateChanged.Broadcast()
}

// addPermits changes the free permits. The caller holds p.mu.
func (p *Pool) addPermits(count int64) {
	if hasExcess := countFreePermits(p.state.Add(count)) < 0; hasExcess != p.hasExcessWorkers.Load() {
		p.hasExcessWorkers.Store(hasExcess)
	}
}
