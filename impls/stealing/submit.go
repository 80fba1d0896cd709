package stealing

import (
	"context"
	"runtime/pprof"

	"github.com/poolbench/poolbench/impls"
)

// ErrFull means that the pool refused work: its queue is full, or the work would wait
// for longer than Config.MaxWait.
var ErrFull = impls.ErrFull

// Submit queues task. While the queue is full it blocks without using CPU, and blocked
// submitters are admitted in order. It returns ErrFull at once if task would wait for
// longer than Config.MaxWait, and impls.ErrClosed once Close has begun.
//
// Called from a task of this pool, it neither blocks on other tasks nor refuses, even
// during Close. The queue then takes up to 1,024 tasks more than its size. Past that,
// Submit runs task on the caller's worker before it returns.
func (p *Pool) Submit(task func()) error {
	// The common case is written out here, as each further call costs it a tenth.
	if task != nil && p.maxWait == 0 && !p.submitters.hasAny() && p.queue.pushFast(task) {
		if needsSearcher(p.state.Load()) {
			p.wakeSearcher()
		}
		return nil
	}
	return p.submit(context.Background(), task)
}

// SubmitContext is Submit that stops waiting when ctx ends. If it returns an error, task
// will not run. Otherwise task runs with the pprof labels of ctx.
func (p *Pool) SubmitContext(ctx context.Context, task func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if labels := copyLabels(ctx); labels != noLabels && task != nil {
		return p.submit(ctx, func() { pprof.SetGoroutineLabels(labels); task() })
	}
	return p.submit(ctx, task)
}

// TrySubmit is Submit that never blocks, and returns ErrFull instead.
func (p *Pool) TrySubmit(task func()) error {
	if task == nil {
		return impls.ErrNilTask
	}
	if p.waitingTasks.Load() > 0 && !p.queue.isClosing() && p.isFull() || !p.admitsTask() { // a push does not count those
		return p.reject()
	}
	result := p.enqueue(task)
	if result == closed && p.isCalledFromTask() {
		result = p.push(task, pushWhileClosing)
	}
	if result == full {
		return p.reject()
	}
	return result.toError()
}

func (p *Pool) submit(ctx context.Context, task func()) error {
	if task == nil {
		return impls.ErrNilTask
	}
	if !p.admitsTask() {
		if p.isCalledFromTask() {
			return p.submitFromTask(task)
		}
		return p.reject()
	}
	result := p.enqueue(task)
	if result != accepted && p.isCalledFromTask() {
		return p.submitFromTask(task)
	}
	if result == full {
		result = p.waitForCapacity(ctx.Done(), task)
	}
	if result == cancelled {
		return ctx.Err()
	}
	return result.toError()
}

// enqueue is one attempt to queue task, behind any submitters that are blocked.
func (p *Pool) enqueue(task func()) outcome {
	if p.submitters.hasAny() && !p.queue.isClosing() {
		return full
	}
	if p.queue.pushFast(task) {
		p.signalWork()
		return accepted
	}
	return p.push(task, pushNormal)
}

func (p *Pool) push(task func(), mode pushMode) outcome {
	result := p.queue.push(task, mode)
	if result == accepted {
		p.signalWork()
	}
	return result
}

// submitFromTask is for a task whose Submit cannot be accepted in the usual way. It must not
// wait for capacity, because every other worker may be waiting for it.
func (p *Pool) submitFromTask(task func()) error {
	result := p.push(task, pushOverflow)
	if result != full {
		return result.toError()
	}
	if !p.runInline(task) {
		return p.push(task, pushUnbounded).toError()
	}
	p.completed.add(1)
	return nil
}

// runInline runs a new task in the place of the task that added it, which bounds the memory of one that
// adds millions. A task that resubmits itself could nest that way without end, so past a depth
// limit runInline returns false and does nothing.
func (p *Pool) runInline(task inlineTask) bool {
	defer p.inlineTasks.Add(-1)
	if p.inlineTasks.Add(1) > int64(p.getWorkerCount()+overflowLimit) {
		return false
	}
	p.runOnHelper(task)
	return true
}

type inlineTask func()

func (task inlineTask) run() {
	pprof.SetGoroutineLabels(noLabels)
	task()
}

// An outcome is how a push or a wait for capacity ended.
type outcome uint8

const (
	accepted outcome = iota
	full
	closed
	cancelled
)

func (o outcome) toError() error {
	if o == accepted {
		return nil
	}
	return impls.ErrClosed
}
