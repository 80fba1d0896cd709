package runner

import (
	"fmt"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	_ "unsafe" // for linkname

	"github.com/poolbench/poolbench/internal/units"
)

// A Ledger proves that each task ran exactly once or was rejected, and knows which was the last.
// It holds no pointers, so that it can lie in memory that another process reads.
//
// Each task adds 1 and a hash of its ID to its processor's shard. A lost
// task or a repeated one changes the count, and one of each changes the sum. The
// task is pinned to the processor meanwhile, so it needs no atomic operation.
//
// Shards report to the shared count of tasks left a batch at a time. Once so few
// are left that all could be in unreported batches, each task adds up the shards.
type Ledger struct {
	// Every task reads these, and they hardly ever change. They come first because
	// Go checks a pointer for nil by reading its first byte: a shard there would
	// cost each task on another processor a cache miss.
	tasks     atomic.Int64
	procs     atomic.Int64 // the shards in use
	batchSize uint64       // a power of two
	nearEnd   atomic.Bool
	_         [100]byte

	shards [maxShards]struct {
		count, sum uint64
		fence      atomic.Uint64
		_          [104]byte
	}
	remaining atomic.Int64
	rejected  atomic.Int64 // of the tasks in the shards
}

const maxShards = 1024

// reset prepares the ledger for a pass of that many tasks. No task may be running.
//
//go:norace
func (l *Ledger) reset(tasks int64) {
	for i := range l.procs.Load() {
		atomic.StoreUint64(&l.shards[i].count, 0)
		l.shards[i].sum = 0
	}
	l.nearEnd.Store(false)
	l.remaining.Store(0)
	l.rejected.Store(0)
	l.tasks.Store(tasks)
	// Each batch costs a cache miss, and so does each task of the last batches. About the square root balances the two.
	l.batchSize = 1 << min(bits.Len64(uint64(tasks))/2, 12)
	l.procs.Store(int64(min(runtime.GOMAXPROCS(0), maxShards)))
	l.reportBatch(-tasks)
}

func (l *Ledger) reportBatch(done int64) {
	if l.remaining.Add(-done) <= l.procs.Load()*int64(l.batchSize) {
		l.nearEnd.Store(true)
	}
}

// recordTask notes that task id has finished, and reports whether it was the last.
func (l *Ledger) recordTask(id uint64) (last bool) {
	count := l.addToShard(procPin(), id)
	procUnpin()
	return l.needsReport(count) && l.report(count)
}

// addToShard records task id, and returns the shard's count. The caller must be pinned to processor.
//
//go:norace
func (l *Ledger) addToShard(processor int, id uint64) (count uint64) {
	shard := &l.shards[uint(processor)%maxShards]
	shard.sum += hashID(id)
	shard.count++
	return shard.count
}

// needsReport is the fast path of report.
func (l *Ledger) needsReport(shardCount uint64) bool {
	return shardCount&(l.batchSize-1) == 0 || l.nearEnd.Load()
}

// report passes on a full batch, and reports whether every task has finished.
// It can miss a last task that ends within nanoseconds of nearEnd being set.
func (l *Ledger) report(shardCount uint64) (allFinished bool) {
	if shardCount&(l.batchSize-1) == 0 {
		l.reportBatch(int64(l.batchSize))
	}
	if !l.nearEnd.Load() {
		return false
	}
	l.shards[getProcessorID()%maxShards].fence.Add(1) // of two tasks that end together, one sees the other's count
	return l.CountFinished() >= l.tasks.Load()
}

// addNodes counts the nodes of a tree, which its answer checks instead.
//
//go:norace
func (l *Ledger) addNodes(nodes int64) {
	l.shards[uint(procPin())%maxShards].count += uint64(nodes)
	procUnpin()
}

// CountPlanned returns the number of tasks in the current pass.
func (l *Ledger) CountPlanned() int64 { return l.tasks.Load() }

// CountCompleted is CountFinished without the tasks that were rejected.
func (l *Ledger) CountCompleted() int64 { return max(l.CountFinished()-l.rejected.Load(), 0) }

// CountFinished returns the number of tasks finished or rejected so far. For a tree it is an estimate.
func (l *Ledger) CountFinished() (tasks int64) {
	for i := range min(l.procs.Load(), maxShards) {
		tasks += int64(atomic.LoadUint64(&l.shards[i].count))
	}
	return tasks
}

// verify checks that tasks 0 to n-1 ran, or were rejected, once each.
//
//go:norace
func (l *Ledger) verify(n int64) error {
	l.procs.Store(maxShards) // in case the pool raised GOMAXPROCS
	if done := l.CountFinished(); done != n {
		return fmt.Errorf("%w: %s were accepted and %s had run when Close returned", ErrWrong, units.Pluralize(n-l.rejected.Load(), "task"), units.FormatCount(l.CountCompleted()))
	}
	var sum uint64
	for i := range l.shards {
		sum += l.shards[i].sum
	}
	if sum != sumHashes(uint64(n)) {
		return fmt.Errorf("%w: some tasks ran twice and as many never ran", ErrWrong)
	}
	return nil
}

// getProcessorID returns the number of the processor that the caller is on. The
// runtime keeps these two functions linkable; see go.dev/issue/67401.
func getProcessorID() uint32 {
	id := procPin()
	procUnpin()
	return uint32(id)
}

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// hashID is bijective, so a sum of hashes changes if one ID replaces another. It is not linear, so
// replacing several preserves the sum with a probability of about 2^-32. A second multiplication would slow every empty task.
func hashID(id uint64) uint64 {
	const oddMultiplier = 0x9e3779b97f4a7c15
	id *= oddMultiplier
	return id ^ id>>32
}

// sumHashes returns the sum of the hashes of IDs 0 to count-1, computed on every processor.
func sumHashes(count uint64) uint64 {
	var total atomic.Uint64
	var workers sync.WaitGroup
	stride := uint64(runtime.GOMAXPROCS(0))
	for first := range stride {
		workers.Go(func() {
			var sum uint64
			for id := first; id < count; id += stride {
				sum += hashID(id)
			}
			total.Add(sum)
		})
	}
	workers.Wait()
	return total.Load()
}
