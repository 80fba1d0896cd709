package stealing

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A Group is a set of tasks that can be waited for, and that fails with the first
// of them to fail. It behaves as errgroup.Group does, but its tasks run in a pool,
// whose limit thus covers all of its groups together. They have the pprof labels of its context.
//
// Tasks run even if the group has failed or its context has ended, so that they can clean
// up. Once the context that was passed to [Pool.Group] ends, they go before all other work. If
// no worker takes one within 50 ms even so, they are skipped, and Wait returns the context's error.
type Group struct {
	parent       context.Context
	labels       context.Context
	cancel       context.CancelCauseFunc
	isAdmitted   bool   // by TryGroup
	releaseEmpty func() // stops counting it in Pool.emptyGroups

	job       job // its mutex guards the next group of fields
	tasks     []*groupTask
	hasTasks  bool
	isListed  bool  // new tasks go through job, and not through the queue
	refusal   error // if not nil, new tasks fail with it
	err       error
	isOpen    bool        // it is counted in Pool.openGroups
	skipTimer *time.Timer // see expire

	// Unfinished tasks are counted by the block of the queue that they went to, so
	// that workers on different blocks share no counter.
	pending atomic.Int64 // stripes that are not 0, or are about to stop being so
	stripes [8]groupStripe
}

// Group returns a new group, and a context derived from ctx. That is cancelled when
// a task fails, with the error as its cause, or when Wait returns.
func (p *Pool) Group(ctx context.Context) (*Group, context.Context) {
	// A task's group is part of work that has begun, so it does not wait in the queue.
	g := &Group{parent: ctx, labels: copyLabels(ctx), isListed: p.isCalledFromTask(), isOpen: true, releaseEmpty: func() {}}
	g.job.init(p, (*groupSource)(g))
	ctx, g.cancel = context.WithCancelCause(ctx)
	p.openGroups.Add(1)
	if !g.isListed && p.queue.isClosing() {
		g.refusal = impls.ErrClosed
		g.markWaited()
	}
	return g, ctx
}

// TryGroup is Group for a request that is admitted or refused as a whole. It returns
// ErrFull when TrySubmit would, impls.ErrClosed, or the error of a ctx that has ended.
// The tasks of an admitted group are never refused by Go, and go before blocked submitters:
// the queue takes up to 1,024 of them past its size.
func (p *Pool) TryGroup(ctx context.Context) (*Group, context.Context, error) {
	if err := ctx.Err(); err != nil {
		return nil, ctx, err
	}
	// A group counts as one task until it has some, or a burst would be admitted whole.
	// That ends with its context or after a timeout, in case it is never used.
	p.mu.Lock()
	isRefused := !p.queue.isClosing() && (p.isFull() || p.maxWait > 0 && p.estimateWait() > p.maxWait)
	if !isRefused {
		p.emptyGroups.Add(1)
	}
	p.mu.Unlock()
	if isRefused {
		return nil, ctx, p.reject()
	}
	g, groupCtx := p.Group(ctx)
	emptyCtx, cancel := context.WithTimeout(ctx, openGroupTimeout)
	uncount := sync.OnceFunc(func() { p.emptyGroups.Add(-1) })
	stop := context.AfterFunc(emptyCtx, uncount)
	g.isAdmitted, g.releaseEmpty = true, func() { stop(); cancel(); uncount() }
	if g.refusal != nil {
		return nil, ctx, errors.Join(g.refusal, g.Wait())
	}
	return g, groupCtx, nil
}

// TrySubmitAll submits tasks as one request, which is admitted or refused as by [Pool.TryGroup].
// It does not wait for them.
func (p *Pool) TrySubmitAll(tasks []func()) error {
	g, _, err := p.TryGroup(context.Background())
	if err != nil {
		return err
	}
	for _, task := range tasks {
		g.Go(func() error { task(); return nil })
	}
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	g.releaseEmpty()
	g.markWaited()
	return nil
}

// Go submits task, and blocks as [Pool.Submit] does. If the pool is closed, the task does
// not run and the group fails with impls.ErrClosed. If the group's first task would wait for
// longer than Config.MaxWait, none of its tasks run and it fails with ErrFull.
//
// A panic in task ends the program, unless the pool has a handler from
// [Pool.OnPanic]. The handler then gets it, and the group fails with the *PanicError.
func (g *Group) Go(task func() error) {
	p := g.job.pool
	t, err := g.addTask(task)
	switch {
	case err != nil:
		g.fail(err)
	case t.isListed:
		g.announceTask()
		g.limitListedTasks(t)
	case g.isAdmitted && p.push(t.toEntry(), pushOverflow) == accepted:
	default:
		if err := p.submit(g.parent, t.toEntry()); errors.Is(err, impls.ErrClosed) {
			t.skip(err)
		} else if err != nil {
			g.expire()
		}
	}
}

// TryGo is Go that never blocks, and reports whether task was accepted. It is refused when
// TrySubmit would refuse it, which does not fail the group.
func (g *Group) TryGo(task func() error) bool {
	p := g.job.pool
	g.releaseEmpty()
	if p.isFull() || p.exceedsMaxWait() {
		_ = p.reject()
		return false
	}
	t, err := g.addTask(task)
	switch {
	case errors.Is(err, impls.ErrNilTask):
		g.fail(err)
		return false
	case err != nil:
		return false
	case t.isListed:
		g.announceTask()
		return true
	}
	// A task that waits for the group may have claimed t already.
	return p.trySubmit(t.toEntry()) == nil || !t.skip(nil)
}

// Wait blocks until every task of the group has finished, and returns the first error.
// Called from a task, it runs the group's unstarted tasks on that task's worker.
func (g *Group) Wait() error {
	g.waitUntil(func() bool { return g.pending.Load() == 0 })
	g.releaseEmpty()
	g.job.mu.Lock()
	err, isListed := g.err, g.isListed
	g.cancel(err)
	g.markWaited()
	if g.pending.Load() == 0 {
		g.tasks = nil
	}
	g.job.mu.Unlock()
	if isListed {
		g.job.pool.jobs.remove(&g.job)
		if g.pending.Load() > 0 { // a concurrent Go has added a task
			g.job.announce()
		}
	}
	return err
}

func (g *Group) waitUntil(isDone func() bool) {
	if g.pending.Load() == 0 {
		return
	}
	isTask := g.job.pool.isCalledFromTask()
	if !isTask && g.parent.Done() != nil {
		defer context.AfterFunc(g.parent, g.expire)()
	}
	g.job.waitUntil(isTask, isDone)
}

// markWaited is called under g.job.mu, or before g is shared.
func (g *Group) markWaited() {
	if g.isOpen {
		g.isOpen = false
		g.job.pool.openGroups.Add(-1)
		g.job.pool.notifyShutdown()
	}
}

func (g *Group) fail(err error) {
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	if g.err == nil {
		g.err = err
		g.cancel(err)
	}
}
