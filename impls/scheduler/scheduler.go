// Package scheduler is a wait queue with a dispatcher. Submit appends to a queue
// under a mutex. One scheduler goroutine goes round robin over numbered slots,
// and starts a goroutine for the next task on each slot that it finds free.
//
// [New] builds the design at its best: first in, first out, bounded, and asleep
// when idle. [NewPolling] builds it as it is often written, for comparison.
package scheduler

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// Impl and PollingImpl describe the two variants to the harness.
var (
	Impl = impls.Impl{
		Name: "scheduler", New: impls.Constructor(New),
		Design: "Tasks wait in a queue under a mutex. " +
			"One goroutine goes round the numbered slots, and starts each task on a new goroutine in a free one.",
		About: "a dispatcher takes tasks from a queue under a mutex, and starts a goroutine for each", Usage: impls.StrategyUsage("scheduler", "New"),
	}

	PollingImpl = impls.Impl{
		Name: "scheduler-polling", New: impls.Constructor(NewPolling), Queue: impls.UnboundedQueue,
		Design: "The scheduler as it is often written: it polls for a free slot, takes the newest task first, and puts no bound on its queue.",
		About:  "scheduler with an unbounded queue and a dispatcher that busy-polls, which uses a whole core", Usage: impls.StrategyUsage("scheduler", "NewPolling"),
	}
)

// A job has one of its two functions set.
type job struct {
	plain    func()
	withSlot func(slot int)
}

// Pool is a queue, its scheduler goroutine and the slots.
type Pool struct {
	polling  bool
	capacity int            // maximum number of tasks, running or queued
	running  sync.WaitGroup // the scheduler and the tasks

	mu           sync.Mutex
	notFull      sync.Cond // submitters wait here for a task to finish
	stateChanged sync.Cond // the scheduler waits here for a task, a slot or Close
	queue        []job
	busy         []bool // by slot
	inUse        int
	closed       bool
}

// New starts a scheduler over cfg.Workers slots.
func New(cfg impls.Config) (*Pool, error) { return newPool(cfg, false) }

// NewPolling is New with three common faults: the scheduler spins instead of
// sleeping, takes the newest task first, and lets the queue grow without bound.
func NewPolling(cfg impls.Config) (*Pool, error) {
	if cfg.Queue == impls.Unbuffered {
		return nil, fmt.Errorf("%w: queue must not be impls.Unbuffered for the polling scheduler", errors.ErrUnsupported)
	}
	return newPool(cfg, true)
}

func newPool(cfg impls.Config, polling bool) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p := &Pool{polling: polling, capacity: cfg.Workers + cfg.QueueSize(), busy: make([]bool, cfg.Workers)}
	p.notFull.L, p.stateChanged.L = &p.mu, &p.mu
	p.running.Go(p.dispatchJobs)
	return p, nil
}

// Submit blocks while the queue is full. A panic in task ends the program.
func (p *Pool) Submit(task func()) error { return p.enqueueJob(job{plain: task}, blockWhenFull) }

// TrySubmit is Submit that returns impls.ErrFull rather than block.
func (p *Pool) TrySubmit(task func()) error { return p.enqueueJob(job{plain: task}, rejectWhenFull) }

// SubmitSlot is Submit for a task that is told its slot, from 0 to Workers-1.
// No other task has that slot until this one returns.
func (p *Pool) SubmitSlot(task func(slot int)) error {
	return p.enqueueJob(job{withSlot: task}, blockWhenFull)
}

// fullPolicy is what enqueueJob does if the pool is full.
type fullPolicy int

const (
	blockWhenFull fullPolicy = iota
	rejectWhenFull
)

func (p *Pool) enqueueJob(j job, policy fullPolicy) error {
	if j.plain == nil && j.withSlot == nil {
		return impls.ErrNilTask
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.polling && !p.closed && p.inUse+len(p.queue) >= p.capacity {
		if policy == rejectWhenFull {
			return impls.ErrFull
		}
		p.notFull.Wait()
	}
	if p.closed {
		return impls.ErrClosed
	}
	p.queue = append(p.queue, j)
	if p.inUse < len(p.busy) {
		p.stateChanged.Signal()
	}
	return nil
}

func (p *Pool) dispatchJobs() {
	for slot := 0; ; slot = (slot + 1) % len(p.busy) {
		p.mu.Lock()
		for len(p.queue) == 0 || p.inUse == len(p.busy) {
			if p.closed && len(p.queue) == 0 {
				p.mu.Unlock()
				return
			}
			p.waitForChange()
		}
		for p.busy[slot] {
			slot = (slot + 1) % len(p.busy)
		}
		p.busy[slot] = true
		p.inUse++
		j, jobSlot := p.dequeueJob(), slot
		p.mu.Unlock()
		p.running.Go(func() { p.runJob(j, jobSlot) })
	}
}

// waitForChange releases the mutex until the state may have changed.
func (p *Pool) waitForChange() {
	if !p.polling {
		p.stateChanged.Wait()
		return
	}
	p.mu.Unlock()
	runtime.Gosched()
	p.mu.Lock()
}

// dequeueJob clears the job's element, so that the queue does not keep it alive.
func (p *Pool) dequeueJob() job {
	if p.polling {
		last := len(p.queue) - 1
		j := p.queue[last]
		p.queue[last] = job{}
		p.queue = p.queue[:last]
		return j
	}
	j := p.queue[0]
	p.queue[0] = job{}
	p.queue = p.queue[1:]
	return j
}

func (p *Pool) runJob(j job, slot int) {
	defer func() {
		p.mu.Lock()
		p.busy[slot] = false
		p.inUse--
		p.mu.Unlock()
		p.notFull.Signal()
		p.stateChanged.Signal()
	}()
	if j.plain != nil {
		j.plain()
	} else {
		j.withSlot(slot)
	}
}

// InUse returns the number of slots that are running a task.
func (p *Pool) InUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inUse
}

// Close makes blocked submitters return ErrClosed, and waits for the queue to drain.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.notFull.Broadcast()
	p.stateChanged.Signal()
	p.running.Wait()
}
