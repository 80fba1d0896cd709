package stealing

import (
	"math"
	"runtime/pprof"

	"github.com/poolbench/poolbench/impls"
)

// The callers of the methods up to announce hold g.job.mu.

func (g *Group) countStarted() uint64 { return g.addedCount - uint64(len(g.tasks)) }

func (g *Group) readBacklog() backlog {
	return backlog{g.job.pool.readClock(), g.addedCount, g.countStarted()}
}

func (g *Group) countPending() int { return int(g.addedCount - g.finishedCount) }

// countBacklog is Pool.countBacklog with all of g's own tasks.
func (g *Group) countBacklog() int {
	return g.job.pool.countBacklog() + len(g.tasks) - g.job.countedTasks
}

// countReady returns how many more tasks the group's limit allows to start.
func (g *Group) countReady() int {
	if g.limit < 0 {
		return math.MaxInt
	}
	return max(g.limit-(g.countPending()-len(g.tasks)), 0)
}

// updateQueuedCount stops counting a group that has started and fills the queue alone.
func (g *Group) updateQueuedCount() {
	if j := &g.job; j.isCounted && j.blockedCount > 0 && !j.isWaiting && len(g.tasks) > max(j.pool.queue.size/2, 1) {
		j.isCounted = false
	}
	g.job.setQueuedCount(len(g.tasks), min(len(g.tasks), g.countReady()))
}

func (g *Group) isOverCapacity() bool {
	return g.countBacklog() > g.job.pool.queue.getCapacity()+g.overflow
}

func (g *Group) addTask(task func() error) error {
	if task == nil {
		return impls.ErrNilTask
	}
	if g.refusal == nil && g.countPending() == 0 {
		g.refusal = g.job.register(false, g.limit != 0)
	}
	if g.refusal != nil {
		return g.refusal
	}
	g.tasks = append(g.tasks, task)
	g.addedCount++
	g.updateQueuedCount()
	if maxWait := g.job.pool.maxWait; maxWait > 0 {
		g.meter.record(g.readBacklog(), maxWait)
	}
	g.job.wakeTasks()
	return nil
}

// takeTask returns the oldest or the newest task, or nil if none may start.
func (g *Group) takeTask(isNewest bool) (task func() error) {
	last := len(g.tasks) - 1
	if last < 0 || g.countReady() == 0 {
		return nil
	}
	g.job.stopWaiting()
	if isNewest {
		task, g.tasks[last], g.tasks = g.tasks[last], nil, g.tasks[:last]
	} else {
		task, g.tasks[0], g.tasks = g.tasks[0], nil, g.tasks[1:]
	}
	if g.updateQueuedCount(); g.countStarted() >= g.wakeCount {
		g.wakeCount = math.MaxUint64
		g.job.wakeAll()
	}
	return task
}

func (g *Group) finishTask() {
	g.finishedCount++
	g.updateQueuedCount()
	g.job.pool.completed.add(1)
	if g.countPending() == 0 {
		g.job.unregister()
	}
	if g.limit >= 0 || g.job.isFinished() {
		g.job.wakeAll()
	}
}

func (g *Group) announce() {
	if !g.job.isAnnounced.Load() {
		g.job.pool.jobs.add(&g.job)
	}
	g.job.pool.signalWork()
}

// throttle keeps a caller of Go, which has added the task with that index, from running far ahead of the workers.
func (g *Group) throttle(index uint64, isOverCapacity bool) {
	p := g.job.pool
	isTask := p.isCalledFromTask()
	g.job.mu.Lock()
	if isTask { // it must not wait, because every other worker may be waiting for it
		g.overflow = overflowLimit
		g.job.mu.Unlock()
		return
	}
	// It waits for an eighth of the backlog, so that a long one does not cost a goroutine switch for each task.
	target := min(g.countStarted()+1+uint64(len(g.tasks)/8), index)
	g.job.mu.Unlock()
	isBlocked := false
	g.waitUntil(false, func() bool {
		hasCapacity := !isOverCapacity || g.countStarted() >= target || !g.isOverCapacity()
		if !hasCapacity {
			g.wakeCount = min(g.wakeCount, target)
		}
		isDone := hasCapacity && (g.limit < 0 || index <= g.finishedCount+uint64(g.limit))
		if isDone && isBlocked {
			g.job.blockedCount--
		} else if !isDone && !isBlocked {
			g.job.blockedCount++
			g.updateQueuedCount()
		}
		isBlocked = !isDone
		return isDone
	})
}

// runNewTask adds task and runs it ahead of the others, unless the group is at its limit.
func (g *Group) runNewTask(task func() error) {
	s := groupSlice{group: g, taskCount: maxSliceTasks}
	g.job.mu.Lock()
	err := g.addTask(task)
	if err == nil {
		s.task = g.takeTask(true)
	}
	g.job.mu.Unlock()
	if err != nil {
		g.fail(err)
	}
	s.run()
}

const maxSliceTasks = 128 // for where the clock is coarse or stands still

// A groupSlice runs a group's tasks for one time slice.
type groupSlice struct {
	group     *Group
	task      func() error // the next to run
	taskCount int
}

func (s *groupSlice) run() {
	g, p := s.group, s.group.job.pool
	start := p.readClock()
	defer func() {
		// A panic here is unhandled, or the handler's own, and ends the program. Its task
		// stays pending, or Wait could return and the program exit before it is reported.
		if v := recover(); v != nil {
			p.onPanic.Store(nil)
			panic(v)
		}
		if s.task != nil { // it has called runtime.Goexit
			s.finishTask(false)
		}
	}()
	for ; s.task != nil; s.taskCount++ {
		g.callTask(s.task)
		s.finishTask(s.taskCount < maxSliceTasks && p.readClock()-start < timeSlice && !p.hasExcessWorkers.Load())
	}
}

func (s *groupSlice) finishTask(takesNext bool) {
	g := s.group
	g.job.mu.Lock()
	g.finishTask()
	if s.task = nil; takesNext {
		s.task = g.takeTask(false)
	}
	wasLimited := s.task == nil && len(g.tasks) > 0 && g.limit >= 0
	g.job.mu.Unlock()
	if wasLimited { // so the job may have been unlisted
		g.job.announce()
	}
}

func (g *Group) callTask(task func() error) {
	p := g.job.pool
	defer func() {
		if handle := p.getPanicHandler(); handle == nil {
			return
		} else if v := recover(); v != nil {
			p.panicked.Add(1)
			failure := newPanicError(v).withStack()
			g.fail(failure)
			handle(failure)
		}
	}()
	pprof.SetGoroutineLabels(g.labels)
	if err := task(); err != nil {
		p.failed.Add(1)
		g.fail(err)
	}
}

// A groupSource is a Group as a workSource.
type groupSource Group

func (g *groupSource) claim() workItem {
	if task := (*Group)(g).takeTask(false); task != nil {
		return &groupSlice{group: (*Group)(g), task: task}
	}
	return nil
}

// halt refuses further tasks. Those that it has still run, with a context that has ended.
func (g *groupSource) halt() {
	g.job.mu.Lock()
	defer g.job.mu.Unlock()
	if g.refusal = impls.ErrClosed; g.err == nil && len(g.tasks) > 0 {
		g.err = impls.ErrClosed
	}
	g.cancel(impls.ErrClosed)
}
