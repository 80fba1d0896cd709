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

// Shutdown is Close until ctx ends. If the pool has not drained by then, it starts
// nothing more, and Shutdown returns a *ShutdownError with the tasks that never
// started. Each is returned once, even among several calls.
//
// Running tasks are not interrupted, and a Run that has begun finishes; Close waits
// for them. A Run that has not begun, a For with calls left and a Group with tasks
// left fail with impls.ErrClosed, so their work is not among the unstarted tasks.
func (p *Pool) Shutdown(ctx context.Context) error {
	p.queue.close()
	p.submitters.refuseSubmitters()
	p.admitSubmitters()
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

// openGroupTimeout is how long an idle pool waits for a group to add a task. It cannot
// wait without a limit, because a program need not call Wait.
const openGroupTimeout = time.Second

// drain reports whether all work finished before ctx ended. The caller holds p.mu.
func (p *Pool) drain(ctx context.Context) bool {
	lastActive, completed := p.readClock(), p.countCompleted()
	for !p.idle.isFinal {
		if count := p.countCompleted(); count != completed {
			lastActive, completed = p.readClock(), count
		}
		isIdle := p.countHeldPermits() == 0 && p.waitingLoops.Load() == 0 && !p.submitters.hasAny()
		timeLeft := lastActive + openGroupTimeout - p.readClock()
		awaitsGroups := p.openGroups.Load() > 0 && timeLeft > 0 && !p.halted.Load()
		switch {
		case isIdle && !awaitsGroups && p.queue.sealIfUnused():
			p.idle.isFinal = true
			p.stateChanged.Broadcast()
		case ctx.Err() != nil:
			return false
		case awaitsGroups:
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
		p.addPermits(-addedPermits)
	}()
	for {
		isStalled := int64(p.countHeldPermits()) == p.blockedTasks.Load()
		switch {
		case isStalled && p.queue.isEmpty() && !p.jobs.hasAny():
			return true
		case ctx.Err() != nil:
			return false
		case isStalled && countFreePermits(p.state.Load()) <= 0:
			addedPermits++
			p.addPermits(1)
			p.mu.Unlock()
			p.signalWork()
			p.mu.Lock()
		default:
			p.stateChanged.Wait()
		}
	}
}

func (p *Pool) addPermits(count int) {
	p.extraPermits += count
	p.state.Add(int64(count))
}

// halt stops anything more from starting, and returns the submitted tasks.
func (p *Pool) halt() (unstarted []func()) {
	p.queue.seal()
	p.halted.Store(true)
	p.admitSubmitters()
	p.jobs.abortAll()
	for !p.queue.isEmpty() {
		e, _ := p.queue.take(0)
		if e.task == nil {
			runtime.Gosched() // a submitter has its sequence number, and is about to fill the cell
			continue
		}
		if e.isGrouped {
			e.task() // finds the pool halted, and only fails its group
		} else {
			unstarted = append(unstarted, e.task)
			p.completedOffset.Add(-1)
		}
		p.queue.release(0)
	}
	p.notifyShutdown()
	return unstarted
}
