package stealing

import (
	"sync"
	"sync/atomic"
)

// A job is work outside the queue that idle workers can steal from: a loop, a deque of
// forks, or a group.
type job struct {
	pool    *Pool
	source  workSource
	mu      spinMutex // guards source and blockedTasks
	changed sync.Cond
	// blockedTasks is how many of the goroutines that wait on changed are tasks.
	blockedTasks int64

	// isAnnounced is true only while the job is listed. A producer of work that finds it
	// false must call announce.
	isAnnounced atomic.Bool
	element     element[job] // guarded by jobList.mu, as are the next two
	claimCount  int
	isUrgent    bool // it goes before queued tasks too, for one quantum
}

// A workSource is the part of a job that depends on its kind.
type workSource interface {
	// claim returns an item that the caller must run, or nil. The caller holds job.mu.
	claim() workItem
	// abort fails the work that has not started. The pool has halted.
	abort()
}

// A workItem is a fork, a task, or one time slice of a loop.
type workItem interface{ run() }

func (j *job) init(p *Pool, source workSource) {
	j.pool, j.source, j.changed.L, j.element.value = p, source, &j.mu, j
}

func (j *job) claim() workItem {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.source.claim()
}

// announce finds a worker for work that has been added to j. The caller must not hold j.mu.
func (j *job) announce() {
	p := j.pool
	if !j.isAnnounced.Load() {
		p.jobs.add(j, false)
	}
	if p.halted.Load() {
		j.source.abort()
	}
	if hasOnlyFreePermits(p.state.Load()) {
		p.wakeSearcher()
	}
}

// A jobList holds the jobs that may have work, oldest first, so that a request that has
// begun finishes before newer ones. A job that has had more than a quantum of items
// claimed is a background job, and moves to the back after each further item.
type jobList struct {
	isNonEmpty atomic.Bool // read for every task
	hasUrgent  atomic.Bool
	_          cacheLinePad
	mu         spinMutex
	jobs       list[job]
	quantum    int
	_          cacheLinePad
}

// minQuantum is more calls than a request usually has, and 50 ms of a loop's time slices.
const minQuantum = 256

func (l *jobList) hasAny() bool { return l.isNonEmpty.Load() }

func (l *jobList) hasPriority(j *job) bool { return j.isUrgent && j.claimCount <= l.quantum }

func (l *jobList) add(j *job, isUrgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isUrgent && !j.isUrgent {
		j.isUrgent, j.claimCount = true, 0
	}
	if l.hasPriority(j) {
		l.jobs.remove(&j.element)
		l.jobs.insertAfter(nil, &j.element)
	} else if !j.element.isLinked {
		l.jobs.pushBack(&j.element)
	}
	j.isAnnounced.Store(true)
	l.updateFlags()
}

// remove is for a job that has finished, which would otherwise stay until a worker is idle.
func (l *jobList) remove(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	j.isAnnounced.Store(false)
	l.jobs.remove(&j.element)
	l.updateFlags()
}

func (l *jobList) updateFlags() {
	if isNonEmpty := l.jobs.front != nil; isNonEmpty != l.isNonEmpty.Load() {
		l.isNonEmpty.Store(isNonEmpty)
	}
	front := l.jobs.front
	if hasUrgent := front != nil && l.hasPriority(front.value); hasUrgent != l.hasUrgent.Load() {
		l.hasUrgent.Store(hasUrgent)
	}
}

// claim takes an item from the first job that has one, and unlists the jobs before it.
func (l *jobList) claim() (item workItem, isBackground bool) {
	if !l.hasAny() {
		return nil, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.updateFlags()
	for l.jobs.front != nil {
		j := l.jobs.front.value
		if item = j.claim(); item == nil {
			// A producer adds work and then reads isAnnounced, so either the second
			// claim sees that work, or the producer lists the job again.
			j.isAnnounced.Store(false)
			item = j.claim()
		}
		if item != nil {
			j.claimCount++
			if isBackground = j.claimCount > l.quantum; isBackground {
				l.jobs.remove(&j.element)
				l.jobs.pushBack(&j.element)
			}
			return item, isBackground
		}
		l.jobs.remove(&j.element)
	}
	return nil, false
}

func (l *jobList) abortAll() {
	var listed []*job
	l.mu.Lock()
	for e := l.jobs.front; e != nil; e = e.next {
		listed = append(listed, e.value)
	}
	l.mu.Unlock()
	for _, j := range listed {
		j.source.abort()
	}
}
