package stealing

import (
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A groupTask is in Group.tasks, where a waiting task can claim it. It is also in the
// queue unless it is listed, and then whoever comes second finds it claimed.
type groupTask struct {
	group     *Group
	task      func() error
	stripe    *groupStripe
	isListed  bool // it has reserved a unit of the pool's capacity
	isClaimed atomic.Bool
}

type groupStripe struct {
	_         [56]byte
	taskCount atomic.Int64
}

func (g *Group) addTask(task func() error) (*groupTask, error) {
	if task == nil {
		return nil, impls.ErrNilTask
	}
	p := g.job.pool
	t := &groupTask{group: g, task: task}
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	if !g.hasTasks {
		g.hasTasks = true
		g.releaseEmpty()
		if g.refusal == nil && !g.isAdmitted && !g.isListed && p.exceedsMaxWait() && !p.isCalledFromTask() {
			g.refusal = p.reject()
		}
	}
	if g.refusal != nil {
		return nil, g.refusal
	}
	if t.isListed = g.isListed; t.isListed && !p.reserveUnlessSealed() {
		return nil, impls.ErrClosed
	}
	t.stripe = g.countTask()
	if len(g.tasks) == cap(g.tasks) {
		g.tasks = slices.DeleteFunc(g.tasks, func(t *groupTask) bool { return t.isClaimed.Load() })
		g.tasks = slices.Grow(g.tasks, max(len(g.tasks), 16))
	}
	g.tasks = append(g.tasks, t)
	g.job.wakeTasks()
	return t, nil
}

// reserveUnlessSealed cannot race with drain, which reads reserved and seals under p.mu.
func (p *Pool) reserveUnlessSealed() bool {
	p.queue.reserved.Add(1)
	if !p.queue.isClosing() {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue.isSealed() {
		p.queue.reserved.Add(-1)
		p.stateChanged.Broadcast()
		return false
	}
	return true
}

// countTask raises pending first, so that it is never 0 too soon.
func (g *Group) countTask() *groupStripe {
	stripe := &g.stripes[g.job.pool.queue.last.Load().index%uint64(len(g.stripes))]
	if n := stripe.taskCount.Load(); n > 0 && stripe.taskCount.CompareAndSwap(n, n+1) {
		return stripe
	}
	g.pending.Add(1)
	if stripe.taskCount.Add(1) > 1 {
		g.pending.Add(-1) // the stripe is counted already
	}
	return stripe
}

func (t *groupTask) uncount() {
	g := t.group
	if t.stripe.taskCount.Add(-1) == 0 && g.pending.Add(-1) == 0 {
		g.job.mu.Lock()
		defer g.job.mu.Unlock()
		g.job.wakeAll()
	}
}

func (g *Group) announceTask() {
	g.job.announce()
	if g.parent.Err() != nil {
		g.expire()
	}
}

// limitListedTasks keeps the caller of Go, which has added t, from running far ahead of the workers.
func (g *Group) limitListedTasks(t *groupTask) {
	p := g.job.pool
	g.job.mu.Lock()
	isOverLimit := len(g.tasks) > int(p.queue.capacity)+overflowLimit
	g.job.mu.Unlock()
	switch {
	case !isOverLimit:
	case p.isCalledFromTask():
		p.runInline(func() {
			if t.isClaimed.CompareAndSwap(false, true) {
				t.run()
			}
		})
	default:
		g.waitUntil(func() bool { return len(g.tasks) == 0 })
	}
}

func (t *groupTask) toEntry() entry { return entry{task: t.runFromQueue, isGrouped: true} }

func (t *groupTask) runFromQueue() {
	if t.isClaimed.CompareAndSwap(false, true) {
		t.call()
	} else {
		t.group.job.pool.completedOffset.Add(-1)
	}
}

// run is runFromQueue for a task that has been claimed through the group's job.
func (t *groupTask) run() {
	t.releaseReserved()
	defer t.group.job.pool.completedOffset.Add(1)
	t.call()
}

func (t *groupTask) releaseReserved() {
	if p := t.group.job.pool; t.isListed {
		p.queue.reserved.Add(-1)
		if p.submitters.hasAny() {
			p.admitSubmitters()
		}
		p.notifyShutdown()
	}
}

func (t *groupTask) call() {
	defer t.finish()
	task := t.task
	t.task = nil
	if p := t.group.job.pool; p.halted.Load() {
		p.completedOffset.Add(-1)
		t.group.fail(impls.ErrClosed)
		return
	}
	pprof.SetGoroutineLabels(t.group.labels)
	if err := task(); err != nil {
		t.group.fail(err)
	}
}

// finish is deferred by call. A panic that nothing handles leaves the task pending,
// or Wait could return and the program exit before it is reported.
func (t *groupTask) finish() {
	v := recover()
	if v == nil {
		t.uncount()
		return
	}
	handle := t.group.job.pool.getPanicHandler()
	if handle == nil {
		panic(v)
	}
	defer t.uncount()
	failure := newPanicError(v).withStack()
	t.group.fail(failure)
	handle(failure)
}

// skip makes sure that t never runs, and fails the group with err if that is not nil. It
// returns false, and does nothing, if t has been claimed.
func (t *groupTask) skip(err error) bool {
	if !t.isClaimed.CompareAndSwap(false, true) {
		return false
	}
	t.task = nil
	if err != nil {
		t.group.fail(err)
	}
	t.releaseReserved()
	t.uncount()
	return true
}

// A groupSource is a Group as a workSource.
type groupSource Group

func (g *groupSource) claim() workItem {
	for len(g.tasks) > 0 {
		t := g.tasks[0]
		g.tasks[0], g.tasks = nil, g.tasks[1:]
		if len(g.tasks) == 0 {
			g.job.wakeAll() // for limitListedTasks
		}
		if t.isClaimed.CompareAndSwap(false, true) {
			return t
		}
	}
	return nil
}

func (g *groupSource) abort() { (*Group)(g).skipUnstarted(impls.ErrClosed) }

// skipUnstarted also refuses later tasks.
func (g *Group) skipUnstarted(err error) {
	g.job.mu.Lock()
	tasks := g.tasks
	g.tasks, g.refusal = nil, err
	g.job.wakeAll()
	g.job.mu.Unlock()
	for _, t := range tasks {
		t.skip(err)
	}
}

// skipTimeout is how long the tasks of a group whose context has ended wait for a worker.
const skipTimeout = 50 * time.Millisecond

// expire is called when g.parent has ended. It puts the group before all other jobs.
func (g *Group) expire() {
	g.job.mu.Lock()
	g.isListed = true
	if g.skipTimer == nil {
		g.startSkipTimer()
	}
	g.job.mu.Unlock()
	g.job.pool.jobs.add(&g.job, true)
	g.job.announce()
}

// startSkipTimer skips the unstarted tasks if none has started after skipTimeout, and none
// is running then. The caller holds g.job.mu.
func (g *Group) startSkipTimer() {
	isUnclaimed := func(t *groupTask) bool { return !t.isClaimed.Load() }
	index := slices.IndexFunc(g.tasks, isUnclaimed)
	if index < 0 {
		g.skipTimer = nil
		return
	}
	oldest := g.tasks[index]
	g.skipTimer = time.AfterFunc(skipTimeout, func() {
		g.job.mu.Lock()
		isStarved := isUnclaimed(oldest) && g.countRunning() == 0
		if !isStarved {
			g.startSkipTimer()
		}
		g.job.mu.Unlock()
		if isStarved {
			g.skipUnstarted(g.parent.Err())
		}
	})
}

func (g *Group) countRunning() (count int64) {
	for i := range g.stripes {
		count += g.stripes[i].taskCount.Load()
	}
	for _, t := range g.tasks {
		if !t.isClaimed.Load() {
			count--
		}
	}
	return count
}
