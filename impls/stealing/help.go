package stealing

import "sync"

// A helpRequest lets another goroutine use a waiting task's permit for the work that the
// task waits for. That work could run on the task's own goroutine, but its panics,
// runtime.Goexit and pprof labels would then be the task's too.
type helpRequest struct {
	item workItem
	done sync.WaitGroup
}

// runOnHelper is called by a task. It returns when item has run.
func (p *Pool) runOnHelper(item workItem) {
	request, ok := p.spareHelpRequests.Get().(*helpRequest)
	if !ok {
		request = new(helpRequest)
	}
	request.item = item
	request.done.Add(1)
	p.mu.Lock()
	p.wakeWorkerAndUnlock(request)
	request.done.Wait()
	p.spareHelpRequests.Put(request)
}

// run is called again if the item has ended its goroutine, and then does nothing.
func (r *helpRequest) run() {
	if item := r.item; item != nil {
		r.item = nil
		item.run()
	}
}

// waitUntil returns when isDone, which it calls under j.mu, is true. If the caller is a
// task, its permit runs j's items meanwhile.
func (j *job) waitUntil(isTask bool, isDone func() bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for !isDone() {
		if isTask {
			if item := j.source.claim(); item != nil {
				j.mu.Unlock()
				j.pool.runOnHelper(item)
				j.mu.Lock()
				continue
			}
		}
		if !isDone() { // a claim can find that the job was cancelled
			j.block(isTask)
		}
	}
}

// block waits for a call of wakeAll. The caller holds j.mu.
func (j *job) block(isTask bool) {
	if isTask {
		j.blockedTasks++
		j.pool.blockedTasks.Add(1)
		j.pool.notifyShutdown()
	}
	j.changed.Wait()
}

// wakeAll counts the blocked tasks as running before they are, so that the pool never
// appears stalled in between. The caller holds j.mu.
func (j *job) wakeAll() {
	if j.blockedTasks > 0 {
		j.pool.blockedTasks.Add(-j.blockedTasks)
		j.blockedTasks = 0
	}
	j.changed.Broadcast()
}

// wakeTasks is wakeAll for new work, which only a task can help with.
func (j *job) wakeTasks() {
	if j.blockedTasks > 0 {
		j.wakeAll()
	}
}
