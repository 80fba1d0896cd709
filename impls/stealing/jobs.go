package stealing

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A job is work outside the queue that idle workers can steal from: a request, which is a
// group, a loop or a stream, or a deque of forks.
type job struct {
	// mu guards source and the fields up to isAnnounced. It comes first, beside the fields of a Group that each task writes.
	mu          spinMutex
	queuedCount int // a group's unstarted tasks, or 1 for a loop that isWaiting

	pool    *Pool
	source  workSource
	changed sync.Cond
	// blockedTasks is how many of the goroutines that wait on changed are tasks.
	blockedTasks int64
	workerCount  int  // that run its items, apart from helpers
	blockedCount int  // the callers that wait for a queued task to start
	isWaiting    bool // it is a request that no worker has started
	isCounted    bool // it is not a batch, which must not fill the queue for others
	countedTasks int  // its part of Pool.waitingTasks

	// isAnnounced is true only while the job is listed. A producer of work that finds it
	// false must call announce.
	isAnnounced atomic.Bool
	element     element[job] // in Pool.requests
	schedule
}

// A workSource is the part of a job that depends on its kind.
type workSource interface {
	// claim returns an item that the caller must run, or nil. The caller holds job.mu.
	claim() workItem
	// halt cancels a request, because a Shutdown has timed out.
	halt()
}

// A workItem is a fork, or one time slice of a request.
type workItem interface{ run() }

func (j *job) init(p *Pool, source workSource) {
	j.pool, j.source, j.changed.L, j.element.value = p, source, &j.mu, j
}

// register makes Shutdown wait for a request that has work, until unregister. isNew is set
// unless it is part of work that the pool has accepted. isWaiting puts it in the backlog. The caller holds j.mu.
func (j *job) register(isNew, isWaiting bool) error {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue.isSealed() || isNew && p.queue.isClosing() {
		return impls.ErrClosed
	}
	p.requests.pushBack(&j.element)
	if j.isCounted = false; isWaiting {
		j.enterBacklog()
	}
	return nil
}

// enterBacklog makes j a request that waits for its first worker. The caller holds j.mu and Pool.mu.
func (j *job) enterBacklog() {
	p := j.pool
	j.isWaiting, j.isCounted = true, true
	p.arrivedRequests++
	p.requestMeter.record(p.readRequestBacklog(), p.getTargetWait())
}

func (j *job) unregister() {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests.remove(&j.element)
	p.stateChanged.Broadcast()
}

// listRequests returns the registered requests.
func (p *Pool) listRequests() (requests []*job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e := p.requests.front; e != nil; e = e.next {
		requests = append(requests, e.value)
	}
	return requests
}

// setQueuedCount takes the unstarted tasks, and how many of them wait only for a worker. It is called under j.mu, as are the next two.
func (j *job) setQueuedCount(count, readyCount int) {
	if !j.isCounted {
		readyCount = 0
	}
	if j.queuedCount = count; readyCount != j.countedTasks {
		j.pool.waitingTasks.Add(int64(readyCount - j.countedTasks))
		j.countedTasks = readyCount
	}
}

func (j *job) stopCounting() {
	j.isCounted = false
	j.setQueuedCount(j.queuedCount, 0)
}

func (j *job) stopWaiting() {
	if j.isWaiting {
		j.isWaiting = false
		j.pool.startedRequests.Add(1)
	}
}

// claim returns an item or nil. A worker that gets one uses a unit of the pool's capacity until it calls endItem.
func (j *job) claim() workItem {
	j.mu.Lock()
	defer j.mu.Unlock()
	item := j.source.claim()
	if item != nil {
		j.workerCount++
		j.pool.queue.reserved.Add(1)
	}
	return item
}

// endItem returns the worker's unit before the request's caller can continue, whose next request may need it.
func (j *job) endItem(elapsed time.Duration) {
	j.mu.Lock()
	j.pool.queue.reserved.Add(-1)
	queuedCount := j.queuedCount
	if j.workerCount--; j.workerCount == 0 && !j.element.isLinked {
		j.wakeAll()
	}
	j.mu.Unlock()
	if isBatch := j.pool.jobs.charge(j, elapsed, queuedCount); isBatch && queuedCount > 0 {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.stopCounting()
	}
}

// isFinished reports whether a request has no work left, and no worker. The caller holds j.mu.
func (j *job) isFinished() bool { return !j.element.isLinked && j.workerCount == 0 }

// announce finds a worker for work that has been added to j. The caller must not hold j.mu.
func (j *job) announce() {
	p := j.pool
	if !j.isAnnounced.Load() {
		p.jobs.add(j)
	}
	if hasOnlyFreePermits(p.state.Load()) {
		p.wakeSearcher()
	}
}
