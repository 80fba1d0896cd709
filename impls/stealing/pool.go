// Package stealing is a bounded work-stealing pool for the requests of a service,
// with groups, parallel loops, streams and fork-join.
//
// At most Config.Workers tasks are in progress. Every call may be made from a task. A
// task that waits in [Group.Wait], [For] or [Run] keeps its worker, and uses it only for
// the work that it waits for, so it may hold a lock wherever sequential code could.
//
// There are two rules for the caller:
//
//  1. A task that waits by its own means, such as a channel or another pool, keeps its
//     worker idle. What it waits for must not depend on a worker becoming free.
//  2. A fork or a call of a loop may run on the worker of one of its siblings, before or
//     after it. So the calls of a For must not wait for each other, and a fork must not
//     wait for anything that its parent does after a Join.
//
// A submitted task costs some tens of nanoseconds. A task of a Group costs several times
// that, and a nested wait costs goroutine switches. For less work, use For or a plain loop.
package stealing

// Invariants:
//
//   - Only the pool's own goroutines run tasks, and only while they hold one of the Workers
//     permits (permits.go). A task holds its permit until it returns. While it waits,
//     a helper may use that permit for the awaited work alone (help.go). The one
//     exception is a task that closes the pool (shutdown.go).
//   - An accepted task is in the queue (queue.go), or in a request that is registered (jobs.go) and
//     is listed (schedule.go) or about to be.
//   - Published work is never left beside a free permit: see permits.go.
//   - A worker claims one task at a time, so none waits behind a task that blocks. Only a
//     loop of very short calls claims them in batches (span.go).
//   - The lock order is jobList.mu, job.mu, Pool.mu; and submitterQueue.mu, Pool.mu.
//     No lock is held while a task runs.

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// cacheLinePad keeps its neighbours on different cache lines, also where lines are 128
// bytes or are fetched in pairs.
type cacheLinePad [128]byte

// Pool runs at most Workers tasks at once. It starts its goroutines when they are
// needed, and each exits when it has been idle for a second or two.
type Pool struct {
	// Read for every task and rarely written.
	procs            int
	maxWait          time.Duration
	created          time.Time
	onPanic          atomic.Pointer[func(*PanicError)]
	halted           atomic.Bool // a Shutdown timed out: only the tasks of groups, and forks, still start
	hasExcessWorkers atomic.Bool // the free permits are negative; written under mu
	_                cacheLinePad
	state            atomic.Int64 // see permits.go
	_                cacheLinePad

	queue      queue
	submitters submitterQueue
	jobs       jobList
	marker     stackMarker
	completed  stripedCounter // tasks and calls that did not go through the queue

	spareHelpRequests sync.Pool

	waitingTasks     atomic.Int64 // of the requests that are not batches; a loop that has not started counts as one
	startedRequests  atomic.Uint64
	openGroups       atomic.Int64 // created, and Wait has not returned
	blockedTasks     atomic.Int64 // tasks that hold a permit and are blocked in the pool
	inlineTasks      atomic.Int64 // see runInline
	failed, panicked atomic.Uint64
	rejected         atomic.Uint64
	_                cacheLinePad

	mu                      spinMutex // guards the rest
	extraPermits            int       // see drainFromTask
	idle                    idleList
	requests                list[job] // that have work left
	arrivedRequests         uint64
	taskMeter, requestMeter meter
	lastCompleted           uint64        // countCompleted at lastProgress
	lastProgress            time.Duration // when a task was last seen to have finished, or a permit to be free
	unstartedCount          uint64        // tasks that Shutdown has handed back
	stateChanged            sync.Cond     // Shutdown waits here
	goroutines              sync.WaitGroup
}

// New returns a pool that has started no goroutine yet.
func New(cfg impls.Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p := &Pool{
		procs: runtime.GOMAXPROCS(0), maxWait: cfg.MaxWait, created: time.Now(),
	}
	p.stateChanged.L = &p.mu
	p.state.Store(int64(cfg.Workers))
	p.queue.init(cfg.Workers, cfg.QueueSize(), min(cfg.Workers, p.procs))
	p.marker.init()
	return p, nil
}

// Resize sets the number of workers, which Config.Workers was at first. It may be called at any
// time, also from a task, and does not wait: a smaller limit takes effect as running tasks end.
// It returns an error if workers is not valid for Config.Workers.
func (p *Pool) Resize(workers int) error {
	if err := (impls.Config{Workers: workers}).Validate(); err != nil {
		return err
	}
	p.mu.Lock()
	if countFreePermits(p.state.Load()) > 0 { // it may be about to have none
		p.noteSaturation()
	}
	p.addPermits(int64(workers - p.getWorkerCount()))
	p.queue.capacity.Store(uint64(workers + p.queue.size))
	p.stateChanged.Broadcast()
	p.mu.Unlock()
	p.admitSubmitters()
	p.recheckWork()
	return nil
}

func (p *Pool) getWorkerCount() int { return p.queue.getWorkerCount() }

// OnPanic has a panic in a submitted task or a Group's task recovered and passed
// to handle, which may be called on several workers at once. Without a handler
// such a panic ends the program, as it does in any goroutine.
func (p *Pool) OnPanic(handle func(*PanicError)) { p.onPanic.Store(&handle) }

func (p *Pool) getPanicHandler() func(*PanicError) {
	if handle := p.onPanic.Load(); handle != nil {
		return *handle
	}
	return nil
}

// readClock returns the time since the pool was created.
func (p *Pool) readClock() time.Duration { return time.Since(p.created) }
