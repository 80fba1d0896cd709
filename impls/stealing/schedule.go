package stealing

import (
	"cmp"
	"container/heap"
	"sync/atomic"
	"time"
)

// A jobList holds the jobs that may have work, and chooses the one that a free worker takes.
//
// A job starts in the foreground, which is served oldest first, so under overload a request that has
// begun finishes before newer ones. Once it has used a quantum of the workers' time it is a batch.
// Each batch, and the foreground as a whole, then gets an equal share: whichever has used the least
// time goes next. One that had no work meanwhile is first brought up to virtualTime.
type jobList struct {
	isNonEmpty atomic.Bool // read for every task
	hasUrgent  atomic.Bool
	_          cacheLinePad

	mu                          spinMutex
	foreground, batches         jobHeap
	foregroundTime, virtualTime time.Duration // the latter is the time of whichever was chosen last
	lastSequence                int64
	_                           cacheLinePad
}

// A schedule is a job's state in the jobList, whose mutex guards it.
type schedule struct {
	heap     *jobHeap // nil unless it is listed
	index    int      // in heap
	key      int64    // its sequence number, less urgentOffset if it is urgent, or a batch's time
	usedTime time.Duration
	isBatch  bool
	// wasUrgent is set once it has been put before all other work.
	wasUrgent bool
}

const (
	urgentOffset = 1 << 62
	// maxCharge limits how long anything waits to make up for one long task.
	maxCharge = time.Second
)

func (l *jobList) hasAny() bool { return l.isNonEmpty.Load() }

func (l *jobList) add(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if j.heap == nil {
		l.insert(j)
	}
	j.isAnnounced.Store(true)
	l.updateFlags()
}

func (l *jobList) insert(j *job) {
	if j.heap = &l.foreground; j.isBatch {
		j.heap, j.key = &l.batches, max(j.key, int64(l.virtualTime))
	} else if j.key == 0 {
		l.lastSequence++
		j.key = l.lastSequence
	}
	heap.Push(j.heap, j)
}

// remove is for a job that has finished, which would otherwise stay until a worker is idle.
func (l *jobList) remove(j *job) {
	defer j.pool.notifyShutdown() // drainFromTask waits for the list to be empty
	l.mu.Lock()
	defer l.mu.Unlock()
	j.isAnnounced.Store(false)
	l.unlist(j)
	l.updateFlags()
}

func (l *jobList) unlist(j *job) (wasListed bool) {
	if wasListed = j.heap != nil; wasListed {
		heap.Remove(j.heap, j.index)
		j.heap = nil
	}
	return wasListed
}

// move gives j a new key.
func (l *jobList) move(j *job, key int64, isBatch bool) {
	wasListed := l.unlist(j)
	if j.key, j.isBatch = key, isBatch; wasListed {
		l.insert(j)
	}
	l.updateFlags()
}

// prioritize puts a cancelled group before all other work, for one quantum.
func (l *jobList) prioritize(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !j.wasUrgent {
		j.wasUrgent, j.usedTime = true, 0
		l.lastSequence++
		l.move(j, l.lastSequence-urgentOffset, false)
	}
}

// charge adds the time of one of j's items. queuedCount is the tasks that j has left.
func (l *jobList) charge(j *job, elapsed time.Duration, queuedCount int) (isBatch bool) {
	const fewTasksPerWorker = 8 // a cancelled group with no more than that keeps its priority
	p := j.pool
	workerCount := p.getWorkerCount()
	// A request can occupy the whole pool for half of the time that others may wait.
	quantum := time.Duration(workerCount) * min(p.getTargetWait(), maxCharge) / 2
	elapsed = min(cmp.Or(elapsed, timeSlice), maxCharge) // the clock may be coarse, or stand still
	l.mu.Lock()
	defer l.mu.Unlock()
	if j.isBatch {
		l.move(j, j.key+int64(elapsed), true)
		return true
	}
	inQuantum := min(elapsed, max(quantum-j.usedTime, 0))
	l.foregroundTime, j.usedTime = l.foregroundTime+inQuantum, j.usedTime+elapsed
	if j.usedTime > quantum && (j.key > 0 || queuedCount > fewTasksPerWorker*workerCount) {
		l.move(j, int64(l.foregroundTime+elapsed-inQuantum), true)
	}
	return j.isBatch
}

func (l *jobList) updateFlags() {
	if isNonEmpty := len(l.foreground)+len(l.batches) > 0; isNonEmpty != l.isNonEmpty.Load() {
		l.isNonEmpty.Store(isNonEmpty)
	}
	if hasUrgent := len(l.foreground) > 0 && l.foreground[0].key < 0; hasUrgent != l.hasUrgent.Load() {
		l.hasUrgent.Store(hasUrgent)
	}
}

// claim takes an item from the first job that has one, and unlists the jobs before it.
func (l *jobList) claim() (*job, workItem) {
	if !l.hasAny() {
		return nil, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.updateFlags()
	for len(l.foreground)+len(l.batches) > 0 {
		l.foregroundTime = max(l.foregroundTime, l.virtualTime)
		jobs, usedTime := l.foreground, l.foregroundTime
		if len(jobs) == 0 || len(l.batches) > 0 && jobs[0].key > 0 && l.batches[0].key < int64(usedTime) {
			jobs, usedTime = l.batches, time.Duration(l.batches[0].key)
		}
		j := jobs[0]
		item := j.claim()
		if item == nil {
			// A producer adds work and then reads isAnnounced, so either the second
			// claim sees that work, or the producer lists the job again.
			j.isAnnounced.Store(false)
			item = j.claim()
		}
		if item != nil {
			l.virtualTime = max(l.virtualTime, usedTime)
			return j, item
		}
		l.unlist(j)
	}
	return nil, nil
}

// A jobHeap implements heap.Interface, with the lowest key first.
type jobHeap []*job

func (h jobHeap) Len() int           { return len(h) }
func (h jobHeap) Less(a, b int) bool { return h[a].key < h[b].key }

func (h jobHeap) Swap(a, b int) {
	h[a], h[b] = h[b], h[a]
	h[a].index, h[b].index = a, b
}

func (h *jobHeap) Push(value any) {
	j := value.(*job)
	j.index, *h = len(*h), append(*h, j)
}

func (h *jobHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = nil, (*h)[:last]
	return nil
}
