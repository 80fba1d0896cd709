package stealing

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/poolbench/poolbench/impls"
)

// A Group is a set of tasks that can be waited for, and that fails with the first
// of them to fail. It behaves as errgroup.Group does, but its tasks run in a pool,
// whose limit thus covers all of its groups together. They have the pprof labels of its context.
//
// Every task that it accepts runs, even if its context has ended, so that the task can
// clean up. The tasks of such a group go before all other work.
type Group struct {
	// job.mu guards the fields up to err. Each task writes the first three, which share a cache line with that mutex.
	tasks         []func() error // that have not started, oldest first
	addedCount    uint64
	finishedCount uint64
	job           job
	limit         int    // of the running tasks; negative for none
	overflow      int    // how far past the pool's capacity Go adds tasks before it waits
	wakeCount     uint64 // the number of started tasks for which a caller of Go waits
	isAdmitted    bool   // by TryGroup
	meter         meter  // for TryGo
	refusal       error  // if not nil, new tasks fail with it
	err           error

	parent, labels context.Context
	cancel         context.CancelCauseFunc
	isWaited       atomic.Bool // it is no longer counted in Pool.openGroups
}

// Group returns a new group, and a context derived from ctx. That is cancelled when a task
// fails, with the error as its cause, when a Shutdown times out, or when Wait returns.
func (p *Pool) Group(ctx context.Context) (*Group, context.Context) {
	g := &Group{parent: ctx, labels: copyLabels(ctx), limit: -1, wakeCount: math.MaxUint64}
	g.job.init(p, (*groupSource)(g))
	ctx, g.cancel = context.WithCancelCause(ctx)
	p.openGroups.Add(1) // before the check, so that either the group is refused or drain waits for it
	if p.queue.isClosing() && !p.isCalledFromTask() {
		g.refusal = impls.ErrClosed
		g.markWaited()
	}
	return g, ctx
}

func (g *Group) markWaited() {
	if !g.isWaited.Swap(true) {
		g.job.pool.openGroups.Add(-1)
		g.job.pool.notifyShutdown()
	}
}

// TryGroup is Group for a request that is admitted or refused as a whole. It returns ErrFull if the
// queue is full or the request would wait for longer than Config.MaxWait, impls.ErrClosed, or the
// error of a ctx that has ended. Go never refuses the tasks of an admitted group, and adds up to
// 1,024 of them past the queue's size before it blocks. The group uses no capacity until it has a task.
func (p *Pool) TryGroup(ctx context.Context) (*Group, context.Context, error) {
	return p.admitGroup(ctx, 0)
}

// admitGroup is TryGroup that also adds reservedCount to Pool.waitingTasks. The caller must subtract it, unless there is an error.
func (p *Pool) admitGroup(ctx context.Context, reservedCount int) (*Group, context.Context, error) {
	if err := ctx.Err(); err != nil {
		return nil, ctx, err
	}
	if !p.admitsRequest() || !p.reserveBacklog(reservedCount) {
		return nil, ctx, p.reject()
	}
	g, groupCtx := p.Group(ctx)
	if g.isAdmitted, g.overflow = true, overflowLimit; g.refusal != nil {
		p.waitingTasks.Add(-int64(reservedCount))
		return nil, ctx, errors.Join(g.refusal, g.Wait())
	}
	return g, groupCtx, nil
}

// TrySubmitAll submits tasks as one request, which is admitted or refused as by [Pool.TryGroup].
// They count against the queue from the moment of admission, so concurrent calls cannot take the same free capacity.
// It does not wait for them. If the pool shuts down meanwhile, it returns impls.ErrClosed, and only the first few run.
func (p *Pool) TrySubmitAll(tasks []func()) error {
	reservedCount := min(len(tasks), overflowLimit) // more would make Go block
	g, _, err := p.admitGroup(context.Background(), reservedCount)
	if err != nil {
		return err
	}
	for index, task := range tasks {
		if g.Go(func() error { task(); return nil }); index < reservedCount {
			p.waitingTasks.Add(-1)
		}
	}
	g.markWaited()
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	if g.addedCount < uint64(len(tasks)) {
		return g.refusal
	}
	return nil
}

// SetLimit lets at most n of the group's tasks run at once, or any number if n is negative. As in
// errgroup, Go then blocks while n are unfinished, and TryGo refuses. It may be called at any time.
// Called from a task of the pool, Go does not block for the limit, and the new task waits in the group.
func (g *Group) SetLimit(n int) {
	g.job.mu.Lock()
	if g.limit = n; n == 0 {
		g.job.stopWaiting()
	}
	g.updateQueuedCount()
	g.job.wakeAll()
	hasTasks := len(g.tasks) > 0
	g.job.mu.Unlock()
	if hasTasks {
		g.job.announce()
	}
}

// Go adds task to the group, and blocks while the pool's queue is full. If the pool is closed, the task
// does not run and the group fails with impls.ErrClosed. If the group's first task would wait for
// longer than Config.MaxWait, none of its tasks run and it fails with ErrFull. Called from a task of the
// pool, Go refuses nothing. Once 1,024 tasks more than the queue's size are waiting, it runs task on the caller's worker.
// It cannot while the group is at its limit, and the backlog then has no bound.
//
// A panic in task ends the program, unless the pool has a handler from
// [Pool.OnPanic]. The handler then gets it, and the group fails with the *PanicError.
func (g *Group) Go(task func() error) {
	p := g.job.pool
	g.job.mu.Lock()
	if len(g.tasks) >= p.queue.getCapacity()+overflowLimit && g.countReady() > 0 {
		if g.job.mu.Unlock(); p.isCalledFromTask() && p.runInline(func() { g.runNewTask(task) }) {
			return
		}
		g.job.mu.Lock()
	}
	if g.addedCount == 0 && !g.isAdmitted && g.refusal == nil && !p.admitsRequest() && !p.isCalledFromTask() {
		g.refusal = p.reject()
	}
	err := g.addTask(task)
	index, isOverLimit := g.addedCount, g.limit >= 0 && g.countPending() > g.limit
	isOverCapacity := g.isOverCapacity()
	g.job.mu.Unlock()
	if err != nil {
		g.fail(err)
		return
	}
	g.announce()
	if isOverLimit || isOverCapacity {
		g.throttle(index, isOverCapacity)
	}
}

// TryGo is Go that never blocks, and reports whether task was accepted. It is refused if the queue is full, if
// it would wait for longer than Config.MaxWait, or if the group is at its limit. That does not fail the group.
func (g *Group) TryGo(task func() error) bool {
	p := g.job.pool
	g.job.mu.Lock()
	var err error
	if g.limit >= 0 && g.countPending() >= g.limit {
		err = ErrFull
	} else if g.countBacklog() >= p.queue.getCapacity() || !g.admitsTask() {
		err = p.reject()
	} else {
		err = g.addTask(task)
	}
	g.job.mu.Unlock()
	if err == nil {
		g.announce()
	} else if errors.Is(err, impls.ErrNilTask) {
		g.fail(err)
	}
	return err == nil
}

// admitsTask reports whether a new task would start within Config.MaxWait. The caller holds g.job.mu.
func (g *Group) admitsTask() bool {
	p := g.job.pool
	if p.maxWait == 0 {
		return true
	}
	isUnstarted := g.job.isWaiting || g.countPending() == 0
	return (!isUnstarted || p.admitsRequest()) && g.meter.estimateWait(g.readBacklog(), p.maxWait, p.getWorkerCount()) <= p.maxWait
}

// Wait blocks until every task of the group has finished, and returns the first error.
// Called from a task, it runs the group's unstarted tasks on that task's worker.
func (g *Group) Wait() error {
	g.job.mu.Lock()
	isFinished := g.job.isFinished()
	g.job.mu.Unlock()
	if !isFinished {
		g.waitUntil(g.job.pool.isCalledFromTask(), g.job.isFinished)
	}
	g.job.pool.jobs.remove(&g.job)
	g.job.mu.Lock()
	err, hasTasks := g.err, len(g.tasks) > 0
	g.cancel(err)
	g.job.mu.Unlock()
	if hasTasks { // a concurrent Go has added one
		g.job.announce()
	}
	g.markWaited()
	return err
}

func (g *Group) waitUntil(isTask bool, isDone func() bool) {
	if !isTask && g.parent.Done() != nil { // a task runs them itself
		defer context.AfterFunc(g.parent, g.prioritize)()
	}
	g.job.waitUntil(isTask, isDone)
}

// prioritize lets a group whose context has ended finish soon.
func (g *Group) prioritize() {
	g.job.pool.jobs.prioritize(&g.job)
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	g.overflow = overflowLimit
	g.job.wakeAll()
}

func (g *Group) fail(err error) {
	g.job.mu.Lock()
	isFirst := g.err == nil
	if isFirst {
		g.err = err
		g.cancel(err)
	}
	g.job.mu.Unlock()
	if isFirst {
		g.prioritize()
	}
}
