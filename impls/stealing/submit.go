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
	e := entry{task: task}
	// The common case is written out here, as each further call costs it a tenth.
	if task != nil && p.maxWait == 0 && !p.submitters.hasAny() && p.queue.pushFast(e) {
		if needsSearcher(p.state.Load()) {
			p.wakeSearcher()
		}
		return nil
	}
	return p.submit(context.Background(), e)
}

// SubmitContext is Submit that stops waiting when ctx ends. If it returns an error, task
// will not run. Otherwise task runs with the pprof labels of ctx.
func (p *Pool) SubmitContext(ctx context.Context, task func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if labels := copyLabels(ctx); labels != noLabels && task != nil {
		return p.submit(ctx, entry{task: func() { pprof.SetGoroutineLabels(labels); task() }})
	}
	return p.submit(ctx, entry{task: task})
}

// TrySubmit is Submit that never blocks, and returns ErrFull instead.
func (p *Pool) TrySubmit(task func()) error {
	if task == nil {
		return impls.ErrNilTask
	}
	return p.trySubmit(entry{task: task})
}

func (p *Pool) trySubmit(e entry) error {
	if !p.queue.isClosing() && p.isOverloaded() {
		return p.reject()
	}
	result := p.enqueue(e)
	if result == closed && p.isCalledFromTask() {
		result = p.push(e, pushWhileClosing)
	}
	if result == full {
		return p.reject()
	}
	return result.toError()
}

func (p *Pool) submit(ctx context.Context, e entry) error {
	if e.task == nil {
		return impls.ErrNilTask
	}
	if !e.isGrouped && !p.queue.isClosing() && p.exceedsMaxWait() {
		if p.isCalledFromTask() {
			return p.submitFromTask(e)
		}
		return p.reject()
	}
	result := p.enqueue(e)
	if result == full {
		result = p.waitForCapacity(ctx.Done(), e)
	}
	switch {
	case result == calledFromTask, result == closed && p.isCalledFromTask():
		return p.submitFromTask(e)
	case result == cancelled:
		return ctx.Err()
	}
	return result.toError()
}

// enqueue is one attempt to queue e, behind any submitters that are blocked.
func (p *Pool) enqueue(e entry) outcome {
	if p.submitters.hasAny() && (e.isGrouped || !p.queue.isClosing()) {
		return full
	}
	if p.queue.pushFast(e) {
		p.signalWork()
		return accepted
	}
	return p.push(e, e.getPushMode())
}

func (p *Pool) push(e entry, mode pushMode) outcome {
	result := p.queue.push(e, mode)
	if result == accepted {
		p.signalWork()
	}
	return result
}

// submitFromTask is for a task whose Submit cannot be accepted in the usual way. It must not
// wait for capacity, because every other worker may be waiting for it.
func (p *Pool) submitFromTask(e entry) error {
	result := p.push(e, pushOverflow)
	if result != full {
		return result.toError()
	}
	if !p.runInline(e.task) {
		return p.push(e, pushUnbounded).toError()
	}
	p.completedOffset.Add(1)
	return nil
}

// runInline runs a new task in the place of the task that added it, which bounds the memory of one that
// adds millions. A task that resubmits itself could nest that way without end, so past a depth
// limit runInline returns false and does nothing.
func (p *Pool) runInline(task inlineTask) bool {
	defer p.inlineTasks.Add(-1)
	if p.inlineTasks.Add(1) > int64(p.workerCount+overflowLimit) {
		return false
	}
	p.runOnHelper(task, nil)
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
	calledFromTask
	mustCheckCaller // not the end: see contention.go
)

func (o outcome) toError() error {
	if o == accepted {
		return nil
	}
	return impls.ErrClosed
}
