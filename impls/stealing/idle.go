package stealing

import (
	"runtime"
	"slices"
	"time"
)

// retireInterval is how often the workers that were not needed meanwhile exit.
const retireInterval = time.Second

// An idleList holds the parked workers. It is guarded by Pool.mu.
type idleList struct {
	workers  []*worker   // oldest first
	minCount int         // the fewest that it has held since the timer was set
	timer    *time.Timer // nil once it has found the list empty
	isFinal  bool        // the pool has drained, so no worker starts again
}

// wakeWorkerAndUnlock starts a worker on a permit that is already counted: a searcher's if
// request is nil. It prefers the worker that parked last, whose stack is warm.
func (p *Pool) wakeWorkerAndUnlock(request *helpRequest) {
	l := &p.idle
	last := len(l.workers) - 1
	if last < 0 {
		p.goroutines.Add(1)
		p.mu.Unlock()
		w := &worker{pool: p}
		w.assign(request)
		go w.run()
		return
	}
	w := l.workers[last]
	l.workers[last] = nil
	l.workers, l.minCount = l.workers[:last], min(l.minCount, last)
	p.mu.Unlock()
	w.wake <- request
}

// addIdle makes w the next worker to be woken, or makes it exit if the pool is closing.
// The caller holds p.mu.
func (p *Pool) addIdle(w *worker) {
	if p.queue.isClosing() {
		close(w.wake)
		return
	}
	l := &p.idle
	l.workers = append(l.workers, w)
	if l.timer == nil {
		l.minCount = len(l.workers)
		l.timer = time.AfterFunc(retireInterval, p.retireUnneeded)
	}
}

// retireUnneeded works in batches, so that nobody waits long for the mutex.
func (p *Pool) retireUnneeded() {
	const batchSize = 256
	l := &p.idle
	p.mu.Lock()
	defer p.mu.Unlock()
	for l.minCount > 0 {
		l.retireOldest(min(l.minCount, batchSize))
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
	l.workers, l.minCount = slices.Clone(l.workers), len(l.workers)
	if l.minCount > 0 {
		l.timer.Reset(retireInterval)
	} else {
		l.timer = nil
	}
}

func (l *idleList) retireOldest(count int) {
	for _, w := range l.workers[:count] {
		close(w.wake)
	}
	l.workers, l.minCount = l.workers[count:], max(l.minCount-count, 0)
}

func (l *idleList) retireAll() {
	l.retireOldest(len(l.workers))
	if l.timer != nil {
		l.timer.Stop()
	}
}
