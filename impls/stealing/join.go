package stealing

import "runtime"

// Join returns the result of f, which the calling task must have forked and not
// yet joined. Any order works, and newest first is the fastest. Until f is done,
// Join runs the task's newer forks, so those must not wait for what follows it.
// A fork's slot in the deque is reused once all newer forks are joined too.
//
// A panic in the fork carries on in the caller: as it is if this goroutine ran
// the fork directly, and otherwise as a *PanicError. So does runtime.Goexit.
func (w *Worker[A, R]) Join(f Fork[A, R]) R {
	s := f.slot
	if s == nil || s != w.tail.prev || !s.state.CompareAndSwap(f.ticket+ready, 0) {
		return w.joinSlow(f)
	}
	var zero A
	fn, arg := s.fn, s.arg
	s.fn, s.arg = nil, zero
	w.tail = s
	return fn(w, arg)
}

// joinSlow joins a fork that was stolen or is not the newest.
func (w *Worker[A, R]) joinSlow(f Fork[A, R]) R {
	result, failure := w.collectResult(f)
	failure.raise()
	return result
}

// collectResult waits for f, and empties its slot.
func (w *Worker[A, R]) collectResult(f Fork[A, R]) (R, *PanicError) {
	s := f.slot
	if s == nil || s.owner != w || s.state.Load()/phases != f.ticket/phases || s.getPhase() == joined {
		panic("stealing: Join of a fork that is already joined or belongs to another task")
	}
	for s.getPhase() != done {
		if own := w.takeNewest(s); own != nil {
			w.runFork(own)
		} else {
			w.waitForStolen(s)
		}
	}
	var zero R
	result, failure := s.result, s.failure
	s.result, s.failure = zero, nil
	s.thief.Store(nil)
	s.state.Store(f.ticket + joined)
	w.trim()
	return result, failure
}

// waitForStolen returns when the stolen fork s is done.
//
// Meanwhile it steals, but only from the thief of s. Whatever is there is part of
// s, so it cannot be waiting for what follows this join, and the stack grows no
// deeper than the tree.
func (w *Worker[A, R]) waitForStolen(s *slot[A, R]) {
	// This many checks take about as long as to put a thread to sleep and wake it.
	maxSpins := 10_000
	if w.pool.procs == 1 {
		maxSpins = 0
	}
	for spins := 0; s.getPhase() != done; spins++ {
		thief := s.thief.Load()
		if thief == nil { // it has taken s, and is about to say so
			if spins >= maxSpins {
				runtime.Gosched()
			}
		} else if spins >= maxSpins || thief.head.Load().state.Load() != 0 {
			if part := thief.stealPart(s, spins >= maxSpins); part != nil {
				part.thief.Store(w)
				w.runFork(part)
				spins = 0
			}
		}
	}
}

// stealPart returns a fork that is part of s, which the deque's owner is running, or nil.
// With shouldBlock it first waits until the owner forks again or s is done.
func (d *deque[A, R]) stealPart(s *slot[A, R], shouldBlock bool) *slot[A, R] {
	d.job.mu.Lock()
	defer d.job.mu.Unlock()
	if !shouldBlock {
		return d.steal(s)
	}
	d.job.isAnnounced.Store(false) // so that the next Fork calls wakeJoiners
	if part := d.steal(s); part != nil {
		return part
	}
	ticket := s.getTicket()
	if s.state.CompareAndSwap(ticket+running, ticket+awaited) || s.getPhase() == awaited {
		d.job.block(true)
	}
	return nil
}
