package stealing

import (
	"context"
	"runtime/pprof"
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// A Func is a fork-join task from an argument to a result.
type Func[A, R any] func(w *Worker[A, R], arg A) R

// A Worker is how a Func forks and joins. It is valid only during that call and
// only on that goroutine.
type Worker[A, R any] struct {
	pool *Pool
	deque[A, R]
	spare *sync.Pool // this Run's workers that are not in use
}

// A Fork is a result that may not have been computed yet.
type Fork[A, R any] struct {
	slot   *slot[A, R]
	ticket uint64
}

// Run waits for a worker of p to be free, calls fn(arg) there, and returns once that
// and all its forks, joined or not, have finished. It returns impls.ErrClosed
// once Close has begun. Called from a task of p, it uses that task's worker.
// With Config.MaxWait it can return ErrFull, as [For] does.
//
// A worker stays with a fork until that returns, so other tasks wait for a large
// fork as they would for a long task.
//
// If fn or a fork panics and nothing recovers, the other forks still run, and Run
// then panics with a *PanicError for the first. The pool stays usable.
func Run[A, R any](p *Pool, fn Func[A, R], arg A) (result R, err error) {
	if fn == nil {
		return result, impls.ErrNilTask
	}
	w := newWorker[A, R](p, new(sync.Pool))
	root := slot[A, R]{fn: fn, arg: arg}
	err = For(context.Background(), p, 1, func(int) error {
		defer func() {
			p.jobs.remove(&w.job)
			root.failure.raise()
		}()
		w.runToCompletion(&root, w.tail)
		return nil
	})
	return root.result, err
}

func newWorker[A, R any](p *Pool, spare *sync.Pool) *Worker[A, R] {
	w := &Worker[A, R]{pool: p, spare: spare}
	w.job.init(p, &w.deque)
	w.tail = &slot[A, R]{owner: w}
	w.setHead(w.tail)
	return w
}

// ShouldFork is false while a plain call would do as well as a Fork, because enough
// of this worker's forks can be stolen already. It costs a few loads, so a task that
// asks before each Fork or Reduce needs no cut-off. Calls that it turns into plain
// ones must not wait for each other.
func (w *Worker[A, R]) ShouldFork() bool {
	return w.tail.depth < int(w.forkDepthLimit.Load())
}

// Fork puts fn(arg) on the tail of this worker's deque, where an idle worker can
// steal it at once. It needs no room in the queue, and allocates only when the
// deque is deeper than it has been in this Run.
func (w *Worker[A, R]) Fork(fn Func[A, R], arg A) Fork[A, R] {
	s := w.tail
	if s.next == nil {
		s.grow()
	}
	s.fn, s.arg = fn, arg
	ticket := w.ticket + phases
	w.tail, w.ticket = s.next, ticket
	s.state.Store(ticket + ready)
	if w.forkCount++; w.forkCount%forkBurst == 0 || w.needsAnnouncing() {
		w.announce()
	}
	return Fork[A, R]{s, ticket}
}

// needsAnnouncing reports that thieves do not know of the deque, that a joiner waits for
// its next fork, or that a permit is free while no worker searches.
func (w *Worker[A, R]) needsAnnouncing() bool {
	return hasOnlyFreePermits(w.pool.state.Load()) || !w.job.isAnnounced.Load()
}

func (w *Worker[A, R]) announce() {
	if w.forkCount%forkBurst == 0 {
		w.lowerForkDepthLimit()
	}
	w.job.announce()
	w.wakeJoiners()
}

func (w *Worker[A, R]) wakeJoiners() {
	w.job.mu.Lock()
	defer w.job.mu.Unlock()
	w.job.wakeTasks()
}

// run runs the fork in s, which an idle worker has stolen.
func (s *slot[A, R]) run() {
	w, ok := s.owner.spare.Get().(*Worker[A, R])
	if !ok {
		w = newWorker[A, R](s.owner.pool, s.owner.spare)
	}
	defer func() {
		w.pool.jobs.remove(&w.job)
		w.spare.Put(w)
	}()
	pprof.SetGoroutineLabels(noLabels)
	s.thief.Store(w)
	w.runFork(s)
}

// runFork runs a fork that this worker has taken, and leaves the result in its slot.
func (w *Worker[A, R]) runFork(s *slot[A, R]) {
	ticket := s.getTicket()
	defer func() {
		if s.state.Swap(ticket+done) == ticket+awaited {
			w.wakeJoiners()
		}
	}()
	w.runToCompletion(s, w.tail)
}

// runToCompletion calls the function in s, then joins whatever that left in the deque from
// base on. It records the first panic in s, and carries on from there.
func (w *Worker[A, R]) runToCompletion(s, base *slot[A, R]) {
	finished := false
	defer func() {
		if !finished {
			w.finishAfterGoexit(s, base)
		}
	}()
	for !finished {
		finished = w.tryRun(s, base)
	}
}

// finishAfterGoexit finishes runToCompletion's work on other goroutines, because each further
// runtime.Goexit would leave its frames on this stack.
func (w *Worker[A, R]) finishAfterGoexit(s, base *slot[A, R]) {
	for finished := false; !finished; {
		var substitute sync.WaitGroup
		substitute.Go(func() {
			w.pool.marker.mark(func() { finished = w.tryRun(s, base) })
		})
		substitute.Wait()
	}
}

func (w *Worker[A, R]) tryRun(s, base *slot[A, R]) (finished bool) {
	defer func() {
		if finished {
			return
		}
		s.failure = s.failure.or(newPanicError(recover()))
	}()
	if s.failure == nil {
		var zero A
		fn, arg, remaining := s.fn, s.arg, s.reduceRange
		s.fn, s.arg, s.loop = nil, zero, nil
		if remaining.loop != nil {
			s.result = w.resumeRange(remaining, arg, s.getTicket())
		} else {
			s.result = fn(w, arg)
		}
	}
	for w.tail.depth > base.depth {
		if last := w.tail.prev; last.getPhase() == joined {
			w.trim()
		} else {
			_, failure := w.collectResult(Fork[A, R]{last, last.getTicket()})
			s.failure = s.failure.or(failure)
		}
	}
	return true
}
