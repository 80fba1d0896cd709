package stealing

import (
	"context"
	"errors"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A loop is a request that calls one function many times, and stops at the first failure. It is
// the part that a For (span.go) and a stream (stream.go) share.
type loop struct {
	ctx    context.Context
	labels context.Context
	cancel context.CancelCauseFunc // of ctx, or nil
	// interrupts changes when the loop stops, and once in every interruptInterval. A worker
	// reads it after each call, because calls can turn slow in the middle of a round.
	interrupts     atomic.Uint32
	isStopped      atomic.Bool // written under job.mu
	isInterruptDue atomic.Bool
	isTask         bool // its caller is a task of the pool
	_              cacheLinePad

	job            job         // its mutex guards the rest
	runningCount   int         // time slices
	unfinished     uint64      // calls
	timer          *time.Timer // of the interrupts
	stopWatching   func() bool // ctx
	err            error       // of a call
	isContextError bool        // err only repeats the error of ctx
	isHalted       bool        // by a Shutdown, before ctx had ended
	failure        *PanicError
}

const (
	interruptInterval = time.Millisecond
	batchTime         = time.Microsecond
	roundTime         = 50 * time.Microsecond
	timeSlice         = 200 * time.Microsecond
	maxRoundSize      = 1 << 16 // for where the clock is coarse or stands still, as are the next two
	maxBatchSize      = 512
	maxRounds         = 32 // in a time slice
)

// start admits the loop, whose items come from source. Unless it fails, finish must be called.
// hasCalls is set if there is a call to make at once.
func (l *loop) start(p *Pool, source workSource, hasCalls bool) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	l.job.init(p, source)
	l.labels, l.isTask = copyLabels(l.ctx), p.isCalledFromTask()
	if !l.isTask && !p.admitsRequest() {
		return p.reject()
	}
	// A task starts its loop at once, so only any other caller waits in the backlog.
	j, isWaiting := &l.job, hasCalls && !l.isTask
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.register(!l.isTask, isWaiting); err != nil {
		return err
	}
	if isWaiting {
		j.setQueuedCount(1, 1)
		j.blockedCount = 1
	}
	if l.ctx.Done() != nil {
		l.stopWatching = context.AfterFunc(l.ctx, l.abort)
	}
	l.finishIfDone()
	return nil
}

// finish waits until the loop makes no more calls, and returns its result.
func (l *loop) finish() error {
	l.job.waitUntil(l.isTask, l.job.isFinished)
	l.job.pool.jobs.remove(&l.job)
	l.job.mu.Lock()
	l.stop()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.job.mu.Unlock()
	if l.stopWatching != nil {
		l.stopWatching()
	}
	l.failure.raise()
	switch {
	case l.isHalted && (l.isContextError || l.err == nil && l.unfinished > 0):
		return impls.ErrClosed
	case l.err != nil || l.unfinished == 0:
		return l.err
	case l.ctx.Err() != nil:
		return l.ctx.Err()
	}
	return impls.ErrClosed
}

// finishIfDone unregisters a loop that will make no more calls. The caller holds l.job.mu.
func (l *loop) finishIfDone() {
	if l.runningCount == 0 && (l.isStopped.Load() || l.unfinished == 0) && l.job.element.isLinked {
		l.stopWaiting()
		if l.job.unregister(); l.job.isFinished() {
			l.job.wakeAll()
		}
	}
}

func (l *loop) isCancelled() bool { return l.ctx.Err() != nil || l.job.pool.halted.Load() }

// mayClaim stops a loop that is cancelled, and reports whether it still makes calls. The caller holds l.job.mu.
func (l *loop) mayClaim() bool {
	if l.isCancelled() {
		l.stop()
	}
	return !l.isStopped.Load()
}

func (l *loop) stopWaiting() {
	l.job.stopWaiting()
	if l.job.queuedCount > 0 {
		l.job.setQueuedCount(0, 0)
		l.job.blockedCount = 0
	}
}

func (l *loop) halt() {
	l.job.mu.Lock()
	defer l.job.mu.Unlock()
	if l.job.element.isLinked && l.ctx.Err() == nil { // once it has finished, its caller reads its fields
		if l.isHalted = true; l.cancel != nil {
			l.cancel(impls.ErrClosed)
		}
	}
	l.stop()
}

func (l *loop) abort() {
	l.job.mu.Lock()
	defer l.job.mu.Unlock()
	l.stop()
}

// stop drops the calls that have not begun. The caller holds l.job.mu.
func (l *loop) stop() {
	if !l.isStopped.Swap(true) {
		l.interrupts.Add(1)
		l.finishIfDone()
		l.job.wakeAll()
	}
}

// fail records the result of a call that failed. An error that only repeats the context's
// gives way to a later one, which may be the cause. The caller holds l.job.mu.
func (l *loop) fail(err error, failure *PanicError) {
	if err != nil && (l.err == nil || l.isContextError) {
		l.err, l.isContextError = err, l.ctx.Err() != nil && errors.Is(err, l.ctx.Err())
	}
	l.failure = l.failure.or(failure)
	l.stop()
	switch {
	case l.cancel == nil:
	case failure != nil && failure != errGoexit:
		l.cancel(failure.withStack())
	default:
		l.cancel(err)
	}
}

// A pace is how many calls a worker makes between two readings of the clock, and how many take about batchTime.
type pace struct{ roundSize, batchSize uint64 }

// adjust doubles the rounds until one takes roundTime.
func (p *pace) adjust(elapsed time.Duration, isComplete bool) {
	if elapsed > 3*roundTime {
		*p = pace{roundSize: 1}
	} else if isComplete {
		p.batchSize = min(p.roundSize*uint64(batchTime)/uint64(max(elapsed, batchTime)), maxBatchSize)
		if elapsed < roundTime {
			p.roundSize = min(2*p.roundSize, maxRoundSize)
		}
	}
}

// runSlice makes calls for one time slice. runRound reports whether it made pace.roundSize calls, with no error or interrupt.
// release is called under l.job.mu, even after a panic, and returns the calls that succeeded and whether it leaves any for another slice.
func (l *loop) runSlice(pace *pace, runRound func(interrupts uint32) (bool, error), release func() (uint64, bool)) {
	p, returned := l.job.pool, false
	var err error
	defer func() {
		var failure *PanicError
		if !returned {
			failure = newPanicError(recover())
		}
		l.endSlice(err, failure, release)
	}()
	sliceStart := p.readClock()
	for round, start := 1, sliceStart; ; round++ {
		interrupts := l.interrupts.Load() // before isStopped, which is set first
		if l.isStopped.Load() || l.isCancelled() {
			break
		}
		if pace.roundSize > 1 && !l.isInterruptDue.Load() {
			l.job.mu.Lock()
			l.scheduleInterrupt()
			l.job.mu.Unlock()
		}
		pprof.SetGoroutineLabels(l.labels)
		var isComplete bool
		isComplete, err = runRound(interrupts)
		now := p.readClock()
		pace.adjust(now-start, isComplete)
		if start = now; !isComplete || now-sliceStart >= timeSlice || round == maxRounds || p.hasExcessWorkers.Load() {
			break
		}
	}
	returned = true
}

func (l *loop) endSlice(err error, failure *PanicError, release func() (uint64, bool)) {
	p := l.job.pool
	l.job.mu.Lock()
	if err != nil || failure != nil {
		l.fail(err, failure)
		p.completed.add(1)
	}
	if err != nil {
		p.failed.Add(1)
	} else if failure != nil && failure != errGoexit {
		p.panicked.Add(1)
	}
	callCount, hasCalls := release()
	p.completed.add(callCount)
	l.runningCount--
	l.unfinished -= callCount
	if hasCalls {
		l.job.wakeTasks()
	}
	l.finishIfDone()
	l.job.mu.Unlock()
	if hasCalls {
		l.job.announce()
	}
}

// scheduleInterrupt is called under l.job.mu.
func (l *loop) scheduleInterrupt() {
	if l.isInterruptDue.Store(true); l.timer != nil {
		l.timer.Reset(interruptInterval)
		return
	}
	l.timer = time.AfterFunc(interruptInterval, func() {
		l.job.mu.Lock()
		defer l.job.mu.Unlock()
		l.isInterruptDue.Store(false)
		l.interrupts.Add(1)
		l.job.wakeTasks()
	})
}
