package stealing

import (
	"context"
	"fmt"
	"runtime"
	"time"
)

// Close refuses new work with impls.ErrClosed, including that of blocked submitters.
// It returns when all accepted work has finished and the workers have exited. Tasks, and
// groups that were created before Close, can add work until then. Close waits for such a
// group until its Wait returns, or until the pool has been idle for a second.
// It may be called more than once, and after Shutdown.
//
// Called from a task, it returns once no other task is running or queued. It does
// not wait for tasks that are blocked in the pool, which may be waiting for this one.
func (p *Pool) Close() {
	_ = p.Shutdown(context.Background()) // fails only when its context ends
}

// A ShutdownError says that the pool had not drained when Shutdown's context ended.
type ShutdownError struct {
	Err       error    // the context's
	Unstarted []func() // submitted tasks that the pool will never run, oldest first
}

func (e *ShutdownError) Error() string {
	return fmt.Sprintf("pool did not drain (tasks never started: %d): %v", len(e.Unstarted), e.Err)
}

// Unwrap returns Err.
func (e *ShutdownError) Unwrap() error { return e.Err }

// Shutdown is Close until ctx ends, and if ctx can end it waits for a group until its Wait returns, however long the
// pool is idle. If the pool has not drained when ctx ends, Shutdown returns a *ShutdownError with the
// submitted tasks that never started, and now never will. Each is returned once, even among several calls.
//
// It also cancels the context of each group and loop that has work left. Such a loop makes no more
// calls, and such a group accepts no more tasks but runs those that it has. Both fail with
// impls.ErrClosed if some had not started. A Run that has begun finishes. Close waits for all of that.
func (p *Pool) Shutdown(ctx context.Context) error {
	p.queue.close()
	p.admitSubmitters() // which refuses them
	isTask := p.isCalledFromTask()
	stop := context.AfterFunc(ctx, p.notifyShutdown)
	defer stop()

	p.mu.Lock()
	p.idle.retireAll()
	var isDrained bool
	if isTask {
		isDrained = p.drainFromTask(ctx)
	} else {
		isDrained = p.drain(ctx)
	}
	p.mu.Unlock()
	if !isDrained {
		return &ShutdownError{Err: ctx.Err(), Unstarted: p.halt()}
	}
	if !isTask {
		p.goroutines.Wait()
	}
	return nil
}

// notifyShutdown is called after a change that Shutdown may be waiting for.
func (p *Pool) notifyShutdown() {
	if p.queue.isClosing() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stateChanged.Broadcast()
	}
}

// openGroupTimeout is how long an idle pool waits for a group to add a task, if it has no deadline.
// It cannot wait without a limit, because a program need not call Wait.
const openGroupTimeout = time.Second

// drain reports whether all work finished before ctx ended. The caller holds p.mu.
func (p *Pool) drain(ctx context.Context) bool {
	lastActive, completed := p.readClock(), p.countCompleted()
	for !p.idle.isFinal {
		if count := p.countCompleted(); count != completed {
			lastActive, completed = p.readClock(), count
		}
		isIdle := p.countHeldPermits() == 0 && p.requests.front == nil && !p.submitters.hasAny()
		timeLeft := lastActive + openGroupTimeout - p.readClock()
		awaitsGroups := p.openGroups.Load() > 0 && (timeLeft > 0 || ctx.Done() != nil) && !p.halted.Load()
		switch {
		case isIdle && !awaitsGroups && p.queue.sealIfUnused():
			p.idle.isFinal = true
			p.stateChanged.Broadcast()
		case ctx.Err() != nil:
			return false
		case awaitsGroups && ctx.Done() == nil:
			timer := time.AfterFunc(timeLeft, p.notifyShutdown)
			p.stateChanged.Wait()
			timer.Stop()
		default:
			p.stateChanged.Wait()
		}
	}
	return true
}

// drainFromTask is drain for a task, which waits until every permit is held by a task that
// is blocked in the pool. If work is left then, it adds a permit until it returns. So
// after a timeout it can run beside Workers other tasks. The caller holds p.mu.
func (p *Pool) drainFromTask(ctx context.Context) bool {
	addedPermits := 0
	p.blockedTasks.Add(1)
	defer func() {
		p.blockedTasks.Add(-1)
		p.extraPermits -= addedPermits
		p.addPermits(int64(-addedPermits))
	}()
	for {
		isStalled := int64(p.countHeldPermits()) == p.blockedTasks.Load()
		switch {
		case isStalled && p.queue.isEmpty() && !p.jobs.hasAny():
			return true
		case ctx.Err() != nil:
			return false
		case isStalled && countFreePermits(p.state.Load()) <= 0:
			addedPermits, p.extraPermits = addedPermits+1, p.extraPermits+1
			p.addPermits(1)
			p.mu.Unlock()
			p.signalWork()
			p.mu.Lock()
		default:
			p.stateChanged.Wait()
		}
	}
}

// halt cancels the requests, and returns the submitted tasks.
func (p *Pool) halt() (unstarted []func()) {
	p.queue.seal()
	p.halted.Store(true)
	for _, j := range p.listRequests() {
		j.source.halt()
	}
	for !p.queue.isEmpty() {
		if task, _ := p.queue.take(0); task != nil {
			unstarted = append(unstarted, task)
		} else {
			runtime.Gosched() // a submitter has its sequence number, and is about to fill the cell
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unstartedCount += uint64(len(unstarted))
	p.queue.released[0].Add(uint64(len(unstarted)))
	p.stateChanged.Broadcast()
	return unstarted
}
