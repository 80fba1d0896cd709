package stealing

import (
	"runtime/pprof"
	"sync/atomic"
	"time"
)

// A span is a range of a loop's indexes. Its owner claims calls from the front, and a thief
// takes the back half. The owner raises next and then reads end, and the thief lowers end
// and then reads next. So one of them sees any overlap, and resolves it under the loop's mutex.
//
// The owner reads the clock once a round, and doubles its rounds until one takes roundTime.
// It claims one call at a time, so that all others can be stolen, until it has made
// thousands that are too short for that. It then claims batches of about a microsecond.
type span struct {
	loop      *loop
	next, end atomic.Uint64
	isListed  bool // in loop.owned

	// The owner's alone.
	from, to  uint64 // the calls that it has claimed and not made
	roundSize uint64
	callCount uint64
	_         cacheLinePad
}

const (
	roundTime    = 50 * time.Microsecond
	timeSlice    = 200 * time.Microsecond
	maxRoundSize = 1 << 16 // for where the clock is coarse or stands still, as is maxRounds
	maxRounds    = 32      // in a time slice

	minCallsBeforeBatching = 2048
	batchesPerRound        = 128
)

func (l *loop) newSpan(next, end uint64) *span {
	s := &span{loop: l, roundSize: 1}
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

// claimBatch sets from and to, and reports whether there was a call to claim.
func (s *span) claimBatch() bool {
	size := uint64(1)
	if s.callCount >= minCallsBeforeBatching {
		const minBatchesLeft = 16 // so that the last calls of a span can be stolen singly
		size = max(min(s.roundSize/batchesPerRound, (s.end.Load()-s.to)/minBatchesLeft), 1)
	}
	s.to = s.next.Add(size)
	s.from = s.to - size
	if s.to > s.end.Load() {
		s.loop.job.mu.Lock()
		s.to = min(s.to, s.end.Load())
		s.next.Store(s.to)
		s.loop.job.mu.Unlock()
	}
	return s.from < s.to
}

// run makes calls for one time slice, and then gives up the span.
func (s *span) run() {
	l, p := s.loop, s.loop.job.pool
	firstIndex, returned := s.from, false
	var err error
	defer func() {
		var failure *PanicError
		if !returned {
			failure = newPanicError(recover())
		}
		s.release(s.from-firstIndex, err, failure)
	}()
	if s.hasCalls() {
		l.job.announce()
	}
	sliceStart := p.readClock()
	for round, start := 1, sliceStart; ; round++ {
		interrupts := l.interrupts.Load() // before isStopped, which is set first
		if l.isStopped.Load() || l.isCancelled() {
			break
		}
		if s.roundSize > 1 {
			l.scheduleInterrupt()
		}
		var isComplete bool
		isComplete, err = s.runRound(interrupts)
		now := p.readClock()
		if elapsed := now - start; elapsed > 3*roundTime {
			s.roundSize = 1
		} else if elapsed < roundTime && isComplete {
			s.roundSize = min(2*s.roundSize, maxRoundSize)
		}
		if start = now; !isComplete || now-sliceStart >= timeSlice || round == maxRounds || p.hasExcessWorkers.Load() {
			break
		}
	}
	returned = true
}

// runRound reports whether it made roundSize calls, with no error or interrupt.
func (s *span) runRound(interrupts uint32) (isComplete bool, err error) {
	l := s.loop
	for limit := s.callCount + s.roundSize; s.callCount < limit; {
		if s.from == s.to && !s.claimBatch() {
			return false, nil
		}
		pprof.SetGoroutineLabels(l.labels)
		s.callCount += s.to - s.from
		s.from, err = l.callRange(int(s.from), int(s.to), interrupts)
		if err != nil || l.interrupts.Load() != interrupts {
			return false, err
		}
	}
	return true, nil
}

// callRange returns the index of the next call.
func (l *loop) callRange(index, end int, interrupts uint32) (uint64, error) {
	for index < end {
		if err := l.body(index); err != nil {
			return uint64(index), err
		}
		index++
		if l.interrupts.Load() != interrupts {
			break
		}
	}
	return uint64(index), nil
}

// release ends a time slice, and returns any claimed calls to the span.
func (s *span) release(callCount uint64, err error, failure *PanicError) {
	l, p := s.loop, s.loop.job.pool
	l.job.mu.Lock()
	if err != nil || failure != nil {
		l.fail(err, failure)
		p.completed.Add(1)
	}
	if err != nil {
		p.failed.Add(1)
	} else if failure != nil && failure != errGoexit {
		p.panicked.Add(1)
	}
	p.completed.Add(callCount)
	l.runningSpans--
	l.unfinished -= callCount
	s.next.Store(s.from)
	hasCalls := s.hasCalls() && !l.isStopped.Load()
	if hasCalls {
		l.unowned = append(l.unowned, s)
		l.job.wakeTasks()
	}
	l.finishIfDone()
	l.job.mu.Unlock()
	if hasCalls {
		l.job.announce()
	}
}
