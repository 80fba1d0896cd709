package stealing

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// A queue holds submitted tasks, and decides whether the pool has capacity for another.
//
// Each task gets a sequence number from tail, which is its position in a chain of blocks. The
// garbage collector frees a block once its tasks are taken, so memory follows the backlog.
//
// The capacity is Workers + Queue. A task uses one unit from its push until it has
// finished, and other work that keeps a worker busy reserves one. So a task is accepted if a
// worker is free for it, even one that is not awake yet, or if fewer than Queue are waiting.
type queue struct {
	size     int
	capacity atomic.Uint64
	released []paddedCounter // units returned by tasks; striped by block, and a power of two long
	isClosed atomic.Bool     // set before closingBit, for readers that should not touch tail
	_        cacheLinePad

	// Written by submitters.
	tail           atomic.Uint64 // the next sequence number, plus closingBit and sealedBit
	last           atomic.Pointer[block]
	reserved       atomic.Int64  // units in use by anything but a pushed task
	cachedReleased atomic.Uint64 // an earlier sumReleased, which saves most pushes from reading it
	_              cacheLinePad

	head atomic.Pointer[block] // no earlier block has a task left
	_    cacheLinePad
}

type paddedCounter struct {
	atomic.Uint64
	_ cacheLinePad
}

const (
	closingBit   = 1 << 63 // only work that has begun may push
	sealedBit    = 1 << 62 // nothing may push
	sequenceMask = sealedBit - 1

	blockSize  = 128
	maxStripes = 16
	// overflowLimit is how far past its capacity the queue takes work that has begun.
	overflowLimit = 1024
	// A task is overtaken by at most one in overtakingRatio of the tasks that it found waiting.
	overtakingRatio = 8
)

type block struct {
	index          uint64 // it holds the tasks from index*blockSize on
	lookaheadLimit uint64 // the last block that may be started while the one before this has a task
	next           atomic.Pointer[block]

	filled cellSet
	_      [64]byte
	taken  atomic.Uint64 // a number of cells
	_      [64]byte
	// A cell is written by its submitter before filled, then by the worker that takes it.
	cells [blockSize]func()
}

// A cellSet has a bit for each cell of a block.
type cellSet [blockSize / 64]atomic.Uint64

func (s *cellSet) add(i uint64)      { s[i/64].Or(1 << (i % 64)) }
func (s *cellSet) has(i uint64) bool { return s[i/64].Load()&(1<<(i%64)) != 0 }

// A pushMode says what a push ignores. Each includes those before it.
type pushMode uint8

const (
	pushNormal       pushMode = iota
	pushWhileClosing          // closingBit
	pushOverflow              // reserved units, and overflowLimit tasks
	pushUnbounded             // the capacity
)

func (q *queue) init(workerCount, size, parallelism int) {
	q.size = size
	q.capacity.Store(uint64(workerCount + size))
	stripeCount := min(2*parallelism, size/(overtakingRatio*blockSize)+1, maxStripes)
	q.released = make([]paddedCounter, 1<<bits.Len(uint(stripeCount-1)))
	first := new(block)
	q.head.Store(first)
	q.last.Store(first)
}

func (q *queue) getCapacity() int { return int(q.capacity.Load()) }

func (q *queue) getWorkerCount() int { return q.getCapacity() - q.size }

// pushFast is push in the common case, which needs no new block and no new sumReleased.
// It reports whether it added task.
func (q *queue) pushFast(task func()) bool {
	b := q.last.Load() // before tail, so that it is not past sequence
	sequence := q.tail.Load()
	if sequence/blockSize != b.index || sequence+uint64(q.reserved.Load()) >= q.capacity.Load()+q.cachedReleased.Load() {
		return false
	}
	if !q.tail.CompareAndSwap(sequence, sequence+1) {
		// Two submitters that alternate move tail's cache line for every task, and are
		// together slower than one. Back off, so that the winner keeps the line.
		spin(16384)
		return false
	}
	b.fill(sequence%blockSize, task)
	return true
}

// push returns accepted, full or closed.
func (q *queue) push(task func(), mode pushMode) outcome {
	for {
		b := q.last.Load()
		tail := q.tail.Load()
		if tail&sealedBit != 0 || tail&closingBit != 0 && mode == pushNormal {
			return closed
		}
		sequence := tail & sequenceMask
		used, limit := sequence+uint64(q.reserved.Load()), q.capacity.Load()
		if mode == pushOverflow {
			used, limit = sequence, limit+overflowLimit
		}
		if mode != pushUnbounded && used >= limit+q.cachedReleased.Load() {
			released := q.sumReleased()
			if used >= limit+released {
				return full
			}
			q.cachedReleased.Store(released)
		}
		for b.index < sequence/blockSize {
			b = q.extend(b)
		}
		if q.tail.CompareAndSwap(tail, tail+1) {
			b.fill(sequence%blockSize, task)
			return accepted
		}
	}
}

func (b *block) fill(i uint64, task func()) {
	b.cells[i] = task
	b.filled.add(i)
}

// extend returns the block after b, which it adds if there is none.
func (q *queue) extend(b *block) *block {
	if b.next.Load() == nil {
		b.next.CompareAndSwap(nil, &block{index: b.index + 1, lookaheadLimit: b.index + q.getLookahead(b)})
	}
	next := b.next.Load()
	q.last.CompareAndSwap(b, next)
	return next
}

// getLookahead returns how many blocks may overtake b, which has just been filled. It is no
// more than it takes to keep the workers apart.
func (q *queue) getLookahead(b *block) uint64 {
	if b.index < q.head.Load().index+overtakingRatio {
		return 0 // without reading released, which the workers are writing
	}
	waiting := max(q.countUsed()-int(q.reserved.Load())-q.getWorkerCount()-blockSize, 0) // ahead of each task of b, at least
	return uint64(min(waiting/(overtakingRatio*blockSize), len(q.released)))
}

// getOldestBlock returns the first block that has a cell left, or else the last block.
func (q *queue) getOldestBlock() *block {
	for {
		b := q.head.Load()
		next := b.next.Load()
		if next == nil || b.taken.Load() < blockSize {
			return b
		}
		q.head.CompareAndSwap(b, next)
	}
}

// take returns a task and its sequence number, or nil if none is ready.
//
// It tries the block with blockIndex first, and otherwise the oldest. Workers keep
// an index, as a pointer would keep all later blocks alive during a long task.
func (q *queue) take(blockIndex uint64) (func(), uint64) {
	b := q.head.Load()
	for b.index < blockIndex {
		b = b.next.Load()
	}
	for {
		i := b.taken.Load()
		if i >= blockSize || !b.filled.has(i) {
			oldest := q.getOldestBlock()
			if oldest == b {
				return nil, 0
			}
			b = oldest
		} else if b.taken.CompareAndSwap(i, i+1) {
			task := b.cells[i]
			b.cells[i] = nil
			return task, b.index*blockSize + i
		}
	}
}

// canSpread reports whether a backlog can be long enough for any lookahead.
func (q *queue) canSpread() bool { return len(q.released) > 1 }

// findUnstartedBlock searches as far as the lookaheadLimit of every block on the way allows.
func (q *queue) findUnstartedBlock() (index uint64, ok bool) {
	limit := uint64(math.MaxUint64)
	for b := q.head.Load().next.Load(); b != nil; b = b.next.Load() {
		limit = min(limit, b.lookaheadLimit)
		if b.index > limit {
			break
		}
		if b.taken.Load() == 0 {
			return b.index, true
		}
	}
	return 0, false
}

// isReady reports whether a take is worth trying.
func (q *queue) isReady() bool {
	for {
		b := q.getOldestBlock()
		if i := b.taken.Load(); i < blockSize {
			return b.filled.has(i)
		}
		if b.next.Load() == nil {
			return false
		}
	}
}

// isEmpty reports whether every task that has a sequence number has been taken.
func (q *queue) isEmpty() bool { return q.countTaken() == q.countPushed() }

// countTaken leaves out the tasks that were taken ahead of the oldest block.
func (q *queue) countTaken() uint64 {
	b := q.getOldestBlock()
	return b.index*blockSize + b.taken.Load()
}

func (q *queue) countPushed() uint64 { return q.tail.Load() & sequenceMask }

// release returns a task's unit. Any stripe is correct, and its block's index is uncontended.
func (q *queue) release(stripe uint64) { q.released[stripe&uint64(len(q.released)-1)].Add(1) }

func (q *queue) sumReleased() (sum uint64) {
	for i := range q.released {
		sum += q.released[i].Load()
	}
	return sum
}

// countUsed returns the number of units in use. It errs on the low side.
func (q *queue) countUsed() int {
	used := q.tail.Load()&sequenceMask + uint64(q.reserved.Load())
	return int(used - min(q.sumReleased(), used))
}

func (q *queue) close() {
	q.isClosed.Store(true)
	q.tail.Or(closingBit)
}

func (q *queue) isClosing() bool { return q.isClosed.Load() }

func (q *queue) isSealed() bool { return q.tail.Load()&sealedBit != 0 }

// seal makes every later push fail. One that has its sequence number completes.
func (q *queue) seal() { q.tail.Or(sealedBit) }

// sealIfUnused seals the queue if no unit is in use, and reports whether it is so.
func (q *queue) sealIfUnused() bool {
	released, tail := q.sumReleased(), q.tail.Load()
	return released == tail&sequenceMask && q.reserved.Load() == 0 && q.tail.CompareAndSwap(tail, tail|sealedBit)
}
