package stealing

import (
	"math"
	"time"
)

// Stats is a snapshot of a pool. The fields are read one after the other, so on a
// busy pool they are of slightly different moments. A call of For, Map or Run from outside
// the pool counts as one task.
type Stats struct {
	Running   int    // workers that are busy
	Queued    int    // accepted tasks that no worker is free for
	Blocked   int    // calls that wait because the queue is full
	Completed uint64 // tasks that have finished, however they ended
	Rejected  uint64 // calls that were refused with ErrFull
	// Wait estimates how long a task submitted now would wait to start. Config.MaxWait limits it.
	Wait time.Duration
}

// Stats waits for no task.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.meter.enabled = true
	stats := Stats{
		Wait:      p.estimateWait(),
		Running:   p.countHeldPermits() - int(countSearchers(p.state.Load())),
		Completed: p.meter.completed,
		Rejected:  p.rejected.Load(),
	}
	waitingLoops := int(p.waitingLoops.Load())
	waiting := max(p.queue.countUsed()+waitingLoops-p.workerCount, 0)
	blockedLoops := min(max(waiting-(int(p.queue.capacity)-p.workerCount), 0), waitingLoops)
	stats.Queued, stats.Blocked = waiting-blockedLoops, int(p.submitters.length.Load())+blockedLoops
	return stats
}

// countCompleted can dip for a moment, as the two counters do not change together.
func (p *Pool) countCompleted() int64 { return int64(p.queue.sumReleased()) + p.completedOffset.Load() }

func (p *Pool) reject() error {
	p.rejected.Add(1)
	return ErrFull
}

// countBacklog returns the tasks that are running or waiting. A request whose tasks are
// not known yet counts as one.
func (p *Pool) countBacklog() int {
	return p.queue.countUsed() + int(p.waitingLoops.Load()+p.emptyGroups.Load()+p.submitters.length.Load())
}

// isOverloaded reports a reason to refuse work that a push would not find.
func (p *Pool) isOverloaded() bool {
	hasRequests := p.waitingLoops.Load() > 0 || p.emptyGroups.Load() > 0
	return hasRequests && p.isFull() || p.exceedsMaxWait()
}

func (p *Pool) isFull() bool { return p.countBacklog() >= int(p.queue.capacity) }

func (p *Pool) exceedsMaxWait() bool {
	if p.maxWait == 0 || p.countBacklog() < p.workerCount {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimateWait() > p.maxWait
}

// estimateWait applies Little's law: a new task starts when the tasks that wait, and one
// more, have finished, and the pool finishes Workers tasks in each mean service time.
// The caller holds p.mu.
func (p *Pool) estimateWait() time.Duration {
	p.updateMeter()
	m := &p.meter
	ahead := p.countBacklog() - p.workerCount + 1
	if ahead <= 0 {
		return 0
	}
	completed := m.previous.completed + m.current.completed
	if ahead == 1 { // the first in the queue can also start when a loop's time slice ends
		completed = max(completed, m.previous.finishedItems+m.current.finishedItems)
	}
	// Until each worker has finished a task, the time so far is a lower bound on the mean.
	meanSeconds := (m.previous.busySeconds + m.current.busySeconds) / float64(max(completed, uint64(p.workerCount)))
	// The completions in a given time vary by about their square root. That margin makes
	// most accepted tasks start within MaxWait, where the mean would let half of them miss it.
	seconds := (float64(ahead) + math.Sqrt(float64(ahead)) - 1) * meanSeconds / float64(p.workerCount)
	if m.backgroundWorkers > 0 {
		seconds *= 2 // tasks get half of each worker's time
	}
	const maxSeconds = 1e9
	// If nothing has finished for a while, the backend may have hung.
	return max(time.Duration(min(seconds, maxSeconds)*float64(time.Second)), m.updated-m.lastProgress)
}

// A meter measures the mean service time of recent tasks without timing any of them: it is
// the workers' busy time divided by the tasks completed. The time of unfinished tasks
// counts, so a slowdown shows before the first slow task ends. It is guarded by Pool.mu.
type meter struct {
	// enabled is set by Config.MaxWait or the first call of Stats. Without it, the
	// meter is updated only when a goroutine starts.
	enabled                  bool
	updated                  time.Duration
	completed, finishedItems uint64
	lastProgress             time.Duration // when a task or an item last finished, or a permit was free
	backgroundWorkers        int           // on background jobs, which tasks do not wait for
	windowStart              time.Duration
	previous, current        meterWindow
}

type meterWindow struct {
	busySeconds              float64
	completed, finishedItems uint64
}

// updateMeter is called before the number of busy workers changes. The caller holds p.mu.
func (p *Pool) updateMeter() {
	const minWindowTasks = 8
	m, now := &p.meter, p.readClock()
	heldPermits := p.countHeldPermits()
	completed, finishedItems := uint64(max(p.countCompleted(), int64(m.completed))), p.finishedItems.Load()
	m.current.busySeconds += float64(heldPermits-m.backgroundWorkers) * (now - m.updated).Seconds()
	m.current.completed += completed - m.completed
	m.current.finishedItems += finishedItems - m.finishedItems
	if completed > m.completed || finishedItems > m.finishedItems || heldPermits < p.workerCount {
		m.lastProgress = now
	}
	m.updated, m.completed, m.finishedItems = now, completed, finishedItems
	// A window is as short as gives a usable mean, so that a recovery shows quickly.
	if m.current.completed >= uint64(max(2*p.workerCount, minWindowTasks)) && now-m.windowStart >= p.maxWait/2 {
		m.previous, m.current, m.windowStart = m.current, meterWindow{}, now
	}
}

func (p *Pool) addBackgroundWorkers(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.updateMeter()
	p.meter.backgroundWorkers += count
}
