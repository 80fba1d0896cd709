package stealing

// A Loop is the body of a parallel loop, and how its results add up.
type Loop[A, R any] struct {
	Body    func(w *Worker[A, R], arg A, i int) R
	Combine func(earlier, later R) R // must be associative
}

// MaxLoop is the most calls that one Reduce can number.
const MaxLoop = 1 << 56

// Reduce calls loop.Body(w, arg, i) for each i from 0 to n-1, and combines the
// results in that order. It returns the zero R if there are none, and panics if n
// is over MaxLoop.
//
// Every call that has not begun can be stolen, as if it had been forked, for one
// atomic operation where a fork takes two. A panic in one carries on in the caller,
// as from [Worker.Join], and the other calls still run before Run returns.
func (w *Worker[A, R]) Reduce(loop *Loop[A, R], arg A, n int) R {
	if int64(n) > MaxLoop {
		panic("stealing: Reduce of more than MaxLoop calls")
	}
	return w.reduce(loop, arg, 0, n)
}

// A reduceRange is the calls of a loop that one slot holds. Each has a ticket, and the
// slot's state shows that of the first which has not begun. So the owner takes
// one call and leaves the rest to be stolen with a single compare-and-swap, while a
// thief takes them all as it would any fork.
type reduceRange[A, R any] struct {
	loop        *Loop[A, R] // nil in a plain fork
	firstTicket uint64      // the ticket of index 0
	end         int
}

// reduce is Reduce from index i up to end. The last call empties the slot first,
// as Join does, so that a chain of last children takes no room in the deque.
func (w *Worker[A, R]) reduce(loop *Loop[A, R], arg A, i, end int) (sum R) {
	if i >= end {
		return sum
	}
	if i+1 == end {
		return loop.Body(w, arg, i)
	}
	rest := w.forkRange(loop, arg, i+1, end)
	s := rest.slot
	sum = loop.Body(w, arg, i)
	for i++; i+1 < end && s.state.CompareAndSwap(rest.ticket+ready, rest.ticket+phases+ready); i++ {
		rest.ticket += phases
		sum = loop.Combine(sum, loop.Body(w, arg, i))
	}
	if i+1 < end || s != w.tail.prev || !s.state.CompareAndSwap(rest.ticket+ready, 0) {
		return loop.Combine(sum, w.joinSlow(rest))
	}
	var zero A
	s.loop, s.arg, w.tail = nil, zero, s
	return loop.Combine(sum, loop.Body(w, arg, i))
}

// forkRange is Fork for the calls from index i up to end. What the two share is
// too large to inline, and would cost every fork a call.
func (w *Worker[A, R]) forkRange(loop *Loop[A, R], arg A, i, end int) Fork[A, R] {
	s := w.tail
	if s.next == nil {
		s.grow()
	}
	ticket := w.ticket + phases
	s.arg, s.reduceRange = arg, reduceRange[A, R]{loop, ticket - uint64(i)*phases, end}
	w.tail, w.ticket = s.next, w.ticket+uint64(end-i)*phases
	s.state.Store(ticket + ready)
	if w.forkCount++; w.forkCount%forkBurst == 0 || w.needsAnnouncing() {
		w.announce()
	}
	return Fork[A, R]{s, ticket}
}

// resumeRange runs what is left of a range that was taken at ticket. It offers the
// later half as a range of its own, so that the next thief gets half and not all.
func (w *Worker[A, R]) resumeRange(s reduceRange[A, R], arg A, ticket uint64) R {
	i := int((ticket - s.firstTicket) / phases)
	half := i + (s.end-i)/2
	if half == i {
		return s.loop.Body(w, arg, i)
	}
	later := w.forkRange(s.loop, arg, half, s.end)
	return s.loop.Combine(w.reduce(s.loop, arg, i, half), w.joinSlow(later))
}
