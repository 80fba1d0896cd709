package stealing

import "sync/atomic"

// An indexLoop is one call of For. Its indexes start as one span, which is halved for each worker that joins.
type indexLoop struct {
	body func(int) error
	loop
	unowned []*span // each has calls left
	owned   []*span // those that may have calls to steal
}

func (l *indexLoop) run(p *Pool, n int) error {
	l.unfinished = uint64(max(n, 0))
	l.unowned = append(l.unowned, l.newSpan(0, l.unfinished))
	if err := l.start(p, l, n > 0); err != nil {
		return err
	}
	if !l.isTask && n > 0 {
		l.job.announce()
	}
	return l.finish()
}

func (l *indexLoop) claim() workItem {
	if !l.mayClaim() {
		return nil
	}
	s := l.takeSpan()
	if s == nil {
		return nil
	}
	l.runningCount++
	l.stopWaiting()
	s.from, s.to = s.next.Load(), s.next.Add(1) // so that nobody steals the last call back
	l.addOwned(s)
	return s
}

// takeSpan returns a span with a call left that has no owner, or nil.
func (l *indexLoop) takeSpan() *span {
	if last := len(l.unowned) - 1; last >= 0 {
		s := l.unowned[last]
		l.unowned = l.unowned[:last]
		return s
	}
	for len(l.owned) > 0 {
		victim := l.owned[0]
		l.owned, victim.isListed = l.owned[1:], false
		if s := victim.split(); s != nil {
			l.addOwned(victim)
			return s
		}
	}
	return nil
}

func (l *indexLoop) addOwned(s *span) {
	if !s.isListed && s.hasCalls() {
		l.owned, s.isListed = append(l.owned, s), true
	}
}

// A span is a range of a loop's indexes. Its owner claims calls from the front, and a thief
// takes the back half. The owner raises next and then reads end, and the thief lowers end
// and then reads next. So one of them sees any overlap, and resolves it under the loop's mutex.
//
// The owner claims about a microsecond of calls at a time, which cannot be stolen if one of them blocks. A pool with more
// workers than processors is there for calls that block, so each owner first makes thousands of calls singly.
type span struct {
	loop      *indexLoop
	next, end atomic.Uint64
	isListed  bool // in loop.owned

	// The owner's alone.
	from, to  uint64 // the calls that it has claimed and not made
	pace      pace
	callCount uint64
	_         cacheLinePad
}

func (l *indexLoop) newSpan(next, end uint64) *span {
	s := &span{loop: l, pace: pace{roundSize: 1}}
	s.next.Store(next)
	s.end.Store(end)
	return s
}

func (s *span) hasCalls() bool { return s.next.Load() < s.end.Load() }

// split returns the back half of the unclaimed calls, or nil. The caller holds the loop's mutex.
func (s *span) split() *span {
	next, end := s.next.Load(), s.end.Load()
	if next >= end {
		return nil
	}
	middle := next + (end-next)/2
	s.end.Store(middle)
	if next = s.next.Load(); next > middle {
		middle = min(next, end)
		s.end.Store(middle)
	}
	if middle == end {
		return nil
	}
	return s.loop.newSpan(middle, end)
}

// run makes calls for one time slice, and then gives up the span with any calls that it has claimed and not made.
func (s *span) run() {
	l, firstIndex := s.loop, s.from
	if s.hasCalls() {
		l.job.announce()
	}
	l.runSlice(&s.pace, s.runRound, func() (uint64, bool) {
		s.next.Store(s.from)
		hasCalls := s.hasCalls() && !l.isStopped.Load()
		if hasCalls {
			l.unowned = append(l.unowned, s)
		}
		return s.from - firstIndex, hasCalls
	})
}

func (s *span) runRound(interrupts uint32) (isComplete bool, err error) {
	const minBatchesLeft = 16 // so that the last calls of a span can be stolen singly
	const minCallsBeforeBatching = 2048
	l, p, maxSize := s.loop, s.loop.job.pool, uint64(1)
	if s.callCount >= minCallsBeforeBatching || p.getWorkerCount() <= p.procs {
		maxSize = s.pace.batchSize
	}
	s.callCount += s.pace.roundSize
	for limit := s.from + s.pace.roundSize; s.from < limit; {
		if s.from == s.to {
			s.to = s.next.Add(max(min(maxSize, (s.end.Load()-s.to)/minBatchesLeft), 1))
			if s.to > s.end.Load() && !s.resolveOverlap() {
				return false, nil
			}
		}
		for index, end := s.from, s.to; index < end; index++ {
			if err := l.body(int(index)); err != nil {
				s.from = index
				return false, err
			}
			if l.interrupts.Load() != interrupts {
				s.from = index + 1
				return false, nil
			}
		}
		s.from = s.to
	}
	return true, nil
}

// resolveOverlap gives back the claimed calls that are past the span's end, and reports whether any are left.
func (s *span) resolveOverlap() bool {
	s.loop.job.mu.Lock()
	defer s.loop.job.mu.Unlock()
	s.to = min(s.to, s.end.Load())
	s.next.Store(s.to)
	return s.from < s.to
}
