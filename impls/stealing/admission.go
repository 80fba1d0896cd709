package stealing

import (
	"cmp"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// Stats is a snapshot of a pool. The fields are read one after the other, so on a
// busy pool they are of slightly different moments.
type Stats struct {
	Running int // workers that are busy
	Queued  int // accepted tasks that no worker is free for; a For, Map or Run that has not started counts as one
	Blocked int // calls that wait because the queue is full
	// Completed counts the tasks and the calls of loops that have finished, however they ended.
	// Failed counts those that returned an error, and Panicked those that panicked.
	Completed, Failed, Panicked uint64
	Rejected                    uint64 // calls that were refused with ErrFull
	// Wait estimates how long a task or a request would wait to start, whichever is longer. Config.MaxWait limits it.
	Wait time.Duration
}

// Stats waits for no task.
func (p *Pool) Stats() Stats {
	workerCount := p.getWorkerCount()
	waiting, blocked := p.queue.countUsed()-workerCount, 0
	for _, j := range p.listRequests() {
		j.mu.Lock()
		waiting, blocked = waiting+j.queuedCount, blocked+j.blockedCount
		j.mu.Unlock()
	}
	blocked = min(max(waiting-p.queue.size, 0), blocked)
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := Stats{
		Running: p.countHeldPermits() - int(countSearchers(p.state.Load())), Queued: max(waiting-blocked, 0), Blocked: blocked + int(p.submitters.length.Load()),
		Completed: p.countCompleted(), Failed: p.failed.Load(), Panicked: p.panicked.Load(), Rejected: p.rejected.Load(),
	}
	if p.countBacklog() >= workerCount {
		tasks := p.readTaskBacklog()
		stats.Wait = max(p.estimateWait(&p.taskMeter, tasks), p.estimateWait(&p.requestMeter, p.readRequestBacklog()))
		p.taskMeter.record(tasks, p.getTargetWait())
	}
	return stats
}

// A stripedCounter spreads the additions of different goroutines over several cache lines.
type stripedCounter [8]paddedCounter

func (c *stripedCounter) add(count uint64) { c[impls.GoroutineHash()%uint32(len(c))].Add(count) }

func (c *stripedCounter) sum() (sum uint64) {
	for i := range c {
		sum += c[i].Load()
	}
	return sum
}

func (p *Pool) countCompleted() uint64 {
	// Tasks that Shutdown hands back are released too. It holds p.mu meanwhile.
	return p.queue.sumReleased() - p.unstartedCount + p.completed.sum()
}

func (p *Pool) reject() error {
	p.rejected.Add(1)
	return ErrFull
}

// countBacklog returns the tasks that are running or waiting, except those that wait in a batch.
// A group's task is in neither count while a worker takes it, so the result can be low by one for each worker.
func (p *Pool) countBacklog() int {
	return p.queue.countUsed() + int(p.waitingTasks.Load()+p.submitters.length.Load())
}

func (p *Pool) isFull() bool { return p.countBacklog() >= p.queue.getCapacity() }

// reserveBacklog adds count to the backlog in one step with the check that the pool is not full. A closing pool gives another error.
func (p *Pool) reserveBacklog(count int) (isReserved bool) {
	for {
		waiting := p.waitingTasks.Load()
		if !p.queue.isClosing() && p.isFull() {
			return false
		}
		if p.waitingTasks.CompareAndSwap(waiting, waiting+int64(count)) {
			return true
		}
	}
}

// getTargetWait returns Config.MaxWait, or a typical value if that is not set.
func (p *Pool) getTargetWait() time.Duration { return cmp.Or(p.maxWait, 50*time.Millisecond) }

func (p *Pool) readTaskBacklog() backlog {
	return backlog{p.readClock(), p.queue.countPushed() + uint64(p.submitters.length.Load()), p.queue.countTaken()}
}

// readRequestBacklog is called under p.mu.
func (p *Pool) readRequestBacklog() backlog {
	return backlog{p.readClock(), p.arrivedRequests, p.startedRequests.Load()}
}

// needsWaitEstimate reports whether Config.MaxWait could refuse new work. A closing pool gives another error.
func (p *Pool) needsWaitEstimate() bool {
	return p.maxWait > 0 && p.countBacklog() >= p.getWorkerCount() && !p.queue.isClosing()
}

// admitsTask reports whether a submitted task would start within Config.MaxWait, and if so records its arrival.
func (p *Pool) admitsTask() bool {
	if !p.needsWaitEstimate() {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.readTaskBacklog()
	if p.estimateWait(&p.taskMeter, now) > p.maxWait {
		return false
	}
	now.arrived++
	p.taskMeter.record(now, p.maxWait)
	return true
}

// admitsRequest reports whether a group or a loop would start within Config.MaxWait. Neither queued
// tasks nor a batch are ahead of it. They only slow the rate at which requests start.
func (p *Pool) admitsRequest() bool {
	if !p.needsWaitEstimate() {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimateWait(&p.requestMeter, p.readRequestBacklog()) <= p.maxWait
}

// estimateWait is for a pool that has no free worker. The caller holds p.mu.
func (p *Pool) estimateWait(m *meter, now backlog) time.Duration {
	if completed := p.countCompleted(); completed != p.lastCompleted || countFreePermits(p.state.Load()) > 0 {
		p.lastCompleted, p.lastProgress = completed, now.time
	}
	// If nothing has finished for a while, the backend may have hung.
	return max(m.estimateWait(now, p.getTargetWait(), p.getWorkerCount()), now.time-p.lastProgress)
}

// noteSaturation is called when the last free permit is taken. The caller holds p.mu.
func (p *Pool) noteSaturation() {
	now := p.readTaskBacklog()
	p.lastCompleted, p.lastProgress = p.countCompleted(), now.time
	p.taskMeter.record(now, p.getTargetWait())
}
