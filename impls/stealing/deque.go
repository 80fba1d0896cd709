package stealing

import (
	"sync/atomic"
)

// A deque holds one goroutine's unjoined forks, oldest at the head. It is a chain
// of slots that never move, so it grows without copying and a thief can leave its
// result where the fork was.
//
// The owner and a thief settle who runs a fork with one compare-and-swap on its
// slot. The owner's push and pop touch nothing else that is shared; only thieves,
// and an owner clearing up after them, take the mutex.
type deque[A, R any] struct {
	tail           *slot[A, R] // the first empty slot; the owner's alone
	ticket         uint64      // the last ticket given out; the owner's alone
	forkCount      uint
	job            job
	_              cacheLinePad
	head           atomic.Pointer[slot[A, R]] // no slot before it is ready; written under job.mu
	forkDepthLimit atomic.Int64               // the depth of tail at which ShouldFork turns false; written under job.mu
	_              cacheLinePad
}

// A slot's state is 0 while it is empty, and otherwise its fork's ticket plus a
// phase. The ticket tells a fork from the next one in the same slot.
const (
	ready   = iota // anyone may take it
	running        // taken, but left in the deque for its result
	awaited        // running, and its owner is parked
	done           // result and failure are set
	joined         // spent, but a newer slot is still in use
	phases  = 8    // tickets are multiples of this
)

type slot[A, R any] struct {
	state atomic.Uint64
	next  *slot[A, R] // set before the slot is first used
	fn    Func[A, R]  // fn, arg and reduceRange: written by the owner, then read by whoever takes the fork
	arg   A
	reduceRange[A, R]

	result  R // result and failure: written by the taker, then read by the owner
	failure *PanicError
	thief   atomic.Pointer[Worker[A, R]]

	owner *Worker[A, R]
	prev  *slot[A, R]
	depth int
	skip  *slot[A, R] // no slot between that one and this is ready; the owner's alone
}

// A deque grows by as many slots as it has, within these bounds.
const minGrowth, maxGrowth = 8, 1024

// grow chains more slots after s.
func (s *slot[A, R]) grow() {
	more := make([]slot[A, R], min(max(s.depth, minGrowth), maxGrowth))
	for i := range more {
		next := &more[i]
		next.owner, next.prev, next.depth = s.owner, s, s.depth+1
		s.next, s = next, next
	}
}

// A steal shows that there is demand for forks, so ShouldFork is then true for the next
// forkBurst of them, which makes a long spine of an uneven tree stealable. After that it
// keeps two forks stealable, and after forkBurstsPerDecay bursts with no steal only one.
const forkBurst, forkBurstsPerDecay = 256, 4

func (d *deque[A, R]) lowerForkDepthLimit() {
	stealable := 2
	if d.forkCount%(forkBurst*forkBurstsPerDecay) == 0 {
		stealable = 1
	}
	d.job.mu.Lock()
	defer d.job.mu.Unlock()
	d.forkDepthLimit.Store(min(d.forkDepthLimit.Load(), int64(d.head.Load().depth+stealable)))
}

func (d *deque[A, R]) setHead(s *slot[A, R]) {
	d.head.Store(s)
	d.forkDepthLimit.Store(int64(s.depth + forkBurst))
}

// take wins the fork in s, given the state in which it was seen, if it is ready.
func (s *slot[A, R]) take(seen uint64) bool {
	return seen != 0 && seen%phases == ready && s.state.CompareAndSwap(seen, seen+running)
}

func (s *slot[A, R]) getPhase() uint64 { return s.state.Load() % phases }

func (s *slot[A, R]) getTicket() uint64 { return s.state.Load() / phases * phases }

// steal takes the oldest ready fork. If within is not nil, it does so only while
// that fork, which the deque's owner stole, is unfinished. The caller holds d.job.mu.
func (d *deque[A, R]) steal(within *slot[A, R]) *slot[A, R] {
	for {
		s := d.head.Load()
		seen := s.state.Load()
		if seen == 0 || within != nil && within.getPhase() == done {
			return nil
		}
		if seen%phases != ready {
			d.setHead(s.next)
		} else if s.take(seen) {
			d.setHead(s.next)
			return s
		}
	}
}

func (d *deque[A, R]) claim() workItem {
	if s := d.steal(nil); s != nil {
		return s
	}
	return nil
}

// halt does nothing, because a Run that has begun finishes.
func (d *deque[A, R]) halt() {}

// takeNewest takes the newest ready fork that is no older than floor. Only the
// owner calls it. Skips keep a long run of joins in fork order linear.
func (d *deque[A, R]) takeNewest(floor *slot[A, R]) *slot[A, R] {
	last := d.tail.prev
	for s := last; s != nil && s.depth >= floor.depth; {
		if s.take(s.state.Load()) {
			return s
		}
		if s.skip != nil {
			s = s.skip
		} else {
			s = s.prev
		}
		last.skip = s
	}
	return nil
}

// trim empties the spent slots at the tail. Only the owner calls it.
func (d *deque[A, R]) trim() {
	d.job.mu.Lock()
	defer d.job.mu.Unlock()
	for s := d.tail.prev; s != nil && s.getPhase() == joined; s = s.prev {
		s.skip = nil
		s.state.Store(0)
		d.tail = s
	}
	if d.head.Load().depth > d.tail.depth {
		d.setHead(d.tail)
	}
}
