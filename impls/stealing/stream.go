package stealing

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
)

// A stream is a loop over a sequence: one call of ForSeq, or one iteration over a MapSeq.
//
// One goroutine reads the values into chunks, and publishes each with an atomic store. A worker
// takes one value at a time, so any other worker can take the next. The reader counts the
// whole of a chunk as unfinished when it adds it, and one more call until the sequence ends.
type stream[T, R any] struct {
	body      func(context.Context, T) error      // of ForSeq
	f         func(context.Context, T) (R, error) // of MapSeq
	chunkSize int                                 // of a chunk that is reused; the first few are smaller
	reader    sync.WaitGroup
	parent    context.Context // of ctx
	loop

	lastRoundSize atomic.Uint64
	// job.mu guards the rest.
	untaken    list[chunk[T, R]] // the chunks that have, or will have, values to take; oldest first
	unconsumed list[chunk[T, R]] // of MapSeq, those with results to yield
	heldCount  int               // the cells of untaken or, for MapSeq, of unconsumed
	chunkCount int
	spare      []*chunk[T, R]
}

const (
	chunksPerQueue             = 16
	minChunkSize, maxChunkSize = 16, 512
)

// run calls drive, which reads the values, and returns the stream's result when all that it started has ended.
func (s *stream[T, R]) run(ctx context.Context, p *Pool, drive func()) (err error) {
	s.parent = ctx
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	defer s.cancel(nil)
	s.unfinished, s.chunkSize = 1, min(max(p.queue.size/chunksPerQueue, 1), maxChunkSize)
	s.lastRoundSize.Store(1)
	if err := s.start(p, s, false); err != nil {
		return err
	}
	returned := false
	defer func() {
		if !returned { // the sequence or the consumer has panicked
			s.cancelCalls()
		}
		s.reader.Wait()
		err = s.finish()
	}()
	drive()
	returned = true
	return nil
}

func (s *stream[T, R]) cancelCalls() {
	s.followParent()
	s.abort()
	s.cancel(nil)
}

// followParent waits for the end of s.parent, if it has ended, to reach s.ctx, which takes a moment.
func (s *stream[T, R]) followParent() {
	if s.parent.Err() != nil {
		<-s.ctx.Done()
	}
}

// waitUntil is job.waitUntil. A task cannot read or yield while its worker makes a call, so it leaves the
// calls to free workers. Those may take other work instead, so it checks again at each interrupt.
func (s *stream[T, R]) waitUntil(isDone func() bool) {
	j := &s.job
	j.mu.Lock()
	for s.isTask && !isDone() && j.pool.countFreeAndSearching() > 0 && s.findOldestChunk() != nil {
		if s.isInterruptDue.Load() {
			j.block(true)
		} else {
			s.scheduleInterrupt()
		}
	}
	j.mu.Unlock()
	j.waitUntil(s.isTask, isDone)
}

// readValuesAndRecover is readValues on a goroutine of its own, whose panic must reach the consumer.
func (s *stream[T, R]) readValuesAndRecover(values iter.Seq[T]) {
	returned := false
	defer func() {
		if !returned {
			failure := newPanicError(recover())
			s.job.mu.Lock()
			defer s.job.mu.Unlock()
			s.fail(nil, failure)
		}
	}()
	s.readValues(values, nil)
	returned = true
}

// readValues publishes values until they end or the stream stops. If out is not nil, it yields the results meanwhile.
func (s *stream[T, R]) readValues(values iter.Seq[T], out *consumer[T, R]) {
	c, count, isFirst := s.addChunk(min(minChunkSize, s.chunkSize), out), 0, true
	if c == nil {
		return
	}
	for value := range values {
		if isFirst {
			isFirst = false
			s.enterBacklog()
		}
		c.values[count] = value
		count++
		c.filled.Store(int64(count))
		if !s.job.isAnnounced.Load() {
			s.job.announce()
		}
		if s.isTask {
			s.useOwnWorker(out)
		}
		if count == len(c.values) {
			c, count = s.addChunk(min(2*count, s.chunkSize), out), 0
		}
		if c == nil || s.isStopped.Load() {
			return
		}
	}
	s.followParent() // the sequence may have ended early for that reason
	s.job.mu.Lock()
	defer s.job.mu.Unlock()
	if s.mayClaim() {
		s.unfinished -= uint64(len(c.values)-count) + 1
		s.finishIfDone()
	}
}

// enterBacklog is called for the first value. Until then, the stream does not wait for a worker.
func (s *stream[T, R]) enterBacklog() {
	j := &s.job
	j.mu.Lock()
	defer j.mu.Unlock()
	if !s.isTask && !s.isStopped.Load() {
		j.pool.mu.Lock()
		j.enterBacklog()
		j.pool.mu.Unlock()
		j.setQueuedCount(1, 1)
	}
}

// useOwnWorker is for a task that is about to read a value, which may block. It runs the values
// that it has read if no other worker can, and yields the results that are done.
func (s *stream[T, R]) useOwnWorker(out *consumer[T, R]) {
	if s.job.pool.countFreeAndSearching() <= 0 {
		s.job.waitUntil(true, func() bool { return s.job.workerCount > 0 || !s.mayClaim() || s.findOldestChunk() == nil })
	}
	for out != nil && out.yieldNext(false) {
	}
}

// addChunk waits until the stream may hold size more values, and returns a chunk for them, or nil if it has stopped.
func (s *stream[T, R]) addChunk(size int, out *consumer[T, R]) (c *chunk[T, R]) {
	limit := s.job.pool.queue.size
	if s.f != nil {
		limit = s.job.pool.queue.getCapacity()
	}
	hasCapacity := func() bool { return s.heldCount == 0 || s.heldCount+size <= limit }
	for out != nil && !hasCapacity() && out.yieldNext(true) { // only this goroutine changes heldCount
	}
	s.waitUntil(func() bool { s.findOldestChunk(); return !s.mayClaim() || hasCapacity() })
	s.job.mu.Lock()
	defer s.job.mu.Unlock()
	if s.isStopped.Load() {
		return nil
	}
	if last := len(s.spare) - 1; last >= 0 {
		c, s.spare = s.spare[last], s.spare[:last]
		c.filled.Store(0)
		c.taken.Store(0)
	} else {
		c = newChunk(s, size)
	}
	c.index, s.chunkCount = s.chunkCount, s.chunkCount+1
	s.heldCount, s.unfinished = s.heldCount+size, s.unfinished+uint64(size)
	s.untaken.pushBack(&c.inUntaken)
	if s.f != nil {
		if s.unconsumed.front == nil {
			s.job.wakeAll() // the consumer has no result to mark as awaited
		}
		s.unconsumed.pushBack(&c.inUnconsumed)
	}
	return c
}

// findOldestChunk returns the first chunk that has a value to take, or nil. The caller holds s.job.mu, as in the next three.
func (s *stream[T, R]) findOldestChunk() *chunk[T, R] {
	for s.untaken.front != nil {
		c := s.untaken.front.value
		if c.hasValue() {
			return c
		}
		if !s.removeIfTaken(c) {
			break
		}
	}
	return nil
}

// removeIfTaken removes c from s.untaken if all of its values are taken, and reports whether they are.
func (s *stream[T, R]) removeIfTaken(c *chunk[T, R]) bool {
	if int(c.taken.Load()) < len(c.values) {
		return false
	}
	if c.inUntaken.isLinked && s.f == nil {
		s.heldCount -= len(c.values)
		s.job.wakeAll()
	}
	s.untaken.remove(&c.inUntaken)
	s.recycleIfUnused(c)
	return true
}

func (s *stream[T, R]) recycleIfUnused(c *chunk[T, R]) {
	if c.workerCount == 0 && !c.inUntaken.isLinked && !c.inUnconsumed.isLinked && len(c.values) == s.chunkSize {
		s.spare = append(s.spare, c)
	}
}

// claim chooses the oldest chunk. If the calls are so short that sharing its cache lines would matter,
// it prefers one of the next few that has no worker.
func (s *stream[T, R]) claim() workItem {
	const minRoundSizeToSpread, chunksPerProc = 8, 2
	c := s.findOldestChunk()
	if !s.mayClaim() || c == nil {
		return nil
	}
	if s.lastRoundSize.Load() >= minRoundSizeToSpread {
		for e, end := &c.inUntaken, c.index+chunksPerProc*s.job.pool.procs; e != nil && e.value.index < end; e = e.next {
			if e.value.workerCount == 0 && e.value.hasValue() {
				c = e.value
				break
			}
		}
	}
	c.workerCount++
	s.runningCount++
	s.stopWaiting()
	return c
}

// releaseResults is called when all of c's results have been yielded.
func (s *stream[T, R]) releaseResults(c *chunk[T, R]) {
	s.job.mu.Lock()
	defer s.job.mu.Unlock()
	s.unconsumed.remove(&c.inUnconsumed)
	s.heldCount -= len(c.values)
	s.recycleIfUnused(c)
	s.job.wakeAll()
}
