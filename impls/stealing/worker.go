package stealing

import (
	"context"
	"runtime/pprof"
	"time"
)

// A worker is the state of one of the pool's goroutines.
type worker struct {
	pool        *Pool
	wake        chan *helpRequest // nil wakes it as a searcher; closed to make it exit
	request     *helpRequest      // not nil while it is a helper
	isSearching bool
	isInJob     bool
	cursor      cursor

	// While both tasks and jobs wait, a worker gives them equal time. See isJobsTurn.
	jobCredit  time.Duration
	lastRead   time.Duration // of the clock, or 0 if the last check found only one kind waiting
	lastRanJob bool
}

func (w *worker) assign(request *helpRequest) { w.request, w.isSearching = request, request == nil }

// run is the worker's goroutine.
func (w *worker) run() {
	p := w.pool
	returned := false
	defer func() {
		if returned {
			p.goroutines.Done()
		} else {
			w.replaceGoroutine(recover())
		}
	}()
	p.marker.mark(func() {
		for isNeeded := true; isNeeded; isNeeded = w.park() {
			if w.request != nil {
				w.request.run()
			} else {
				w.runUntilIdle()
			}
		}
	})
	returned = true
}

// replaceGoroutine is called when a task has panicked with v, or has called runtime.Goexit
// if v is nil. Unless the panic ends the program, a new goroutine continues as this worker.
func (w *worker) replaceGoroutine(v any) {
	handle := w.pool.getPanicHandler()
	if v != nil && handle == nil {
		panic(v)
	}
	defer func() { // also if the handler calls runtime.Goexit
		if v := recover(); v != nil {
			panic(v)
		}
		if w.request == nil && !w.isInJob {
			w.pool.queue.release(0)
		}
		w.isInJob = false
		go w.run()
	}()
	if v != nil {
		w.pool.panicked.Add(1)
		handle(newPanicError(v).withStack())
	}
}

func (w *worker) runUntilIdle() {
	p := w.pool
	for !p.hasExcessWorkers.Load() {
		if !p.jobs.hasAny() {
			w.lastRead = 0
		} else if w.isJobsTurn() && w.runJob() {
			continue
		}
		if p.submitters.hasAny() {
			p.admitSubmitters()
		}
		if task, sequence := w.takeTask(); task != nil {
			if sequence != w.cursor.nextSequence || sequence%blockSize == 0 {
				w.moveCursor(sequence)
			}
			w.cursor.nextSequence = sequence + 1
			if w.isSearching {
				w.stopSearching()
			}
			w.lastRanJob = false
			pprof.SetGoroutineLabels(context.Background())
			task()
			p.queue.release(sequence / blockSize)
		} else if !w.runJob() {
			return
		}
	}
}

func (w *worker) takeTask() (task func(), sequence uint64) {
	if w.pool.halted.Load() {
		return nil, 0
	}
	return w.pool.queue.take(w.cursor.blockIndex)
}

// isJobsTurn charges the time since its last call to whichever kind of work ran. Nothing is
// preempted, so one kind can overrun, and the other then gets as much.
func (w *worker) isJobsTurn() bool {
	// minCharge lets turns end where the clock stands still, as it does in testing/synctest.
	const minCharge = 10 * time.Nanosecond
	if w.pool.jobs.hasUrgent.Load() || !w.pool.queue.isReady() && !w.pool.submitters.hasAny() {
		w.lastRead = 0
		return true
	}
	now := w.pool.readClock() + 1
	switch elapsed := max(now-w.lastRead, minCharge); {
	case w.lastRead == 0 && w.lastRanJob: // the other kind goes first
		w.jobCredit = -minCharge
	case w.lastRead == 0:
		w.jobCredit = 0
	case w.lastRanJob:
		w.jobCredit = max(w.jobCredit-elapsed, -maxCharge)
	default:
		w.jobCredit = min(w.jobCredit+elapsed, maxCharge)
	}
	w.lastRead = now
	return w.jobCredit >= 0
}

// runJob runs one item of a listed job, and reports whether there was one.
func (w *worker) runJob() bool {
	p := w.pool
	j, item := p.jobs.claim()
	if item == nil {
		return false
	}
	start := p.readClock()
	defer func() { j.endItem(p.readClock() - start) }()
	if w.isSearching {
		w.stopSearching()
	}
	w.isInJob, w.lastRanJob = true, true
	item.run()
	w.isInJob = false
	return true
}

// stopSearching wakes as many other searchers as the remaining work needs.
func (w *worker) stopSearching() {
	p := w.pool
	w.isSearching = false
	p.state.Add(-oneSearcher)
	p.recheckWork()
	if needsSearcher(p.state.Load()) && p.queue.isReady() {
		p.wakeSearcher()
	}
}

// park gives up the permit and sleeps until there is work. It returns false if the
// worker is to exit.
func (w *worker) park() bool {
	p := w.pool
	pprof.SetGoroutineLabels(context.Background())
	if w.wake == nil {
		w.wake = make(chan *helpRequest, 1)
	}
	p.mu.Lock()
	p.addIdle(w)
	if w.request != nil {
		p.mu.Unlock()
		w.request.done.Done()
		w.request = nil
	} else {
		p.releasePermit(w.isSearching)
		p.mu.Unlock()
		if p.submitters.hasAny() {
			p.admitSubmitters()
		}
		p.recheckWork()
	}
	request, isOpen := <-w.wake
	w.assign(request)
	w.lastRead = 0
	return isOpen
}
