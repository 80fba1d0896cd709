package stealing

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// A loop is one call of For. Its indexes start as one span, which is halved for each
// worker that joins.
type loop struct {
	ctx    context.Context
	labels context.Context
	cancel context.CancelCauseFunc // of ctx, or nil
	body   func(int) error
	// interrupts changes when the loop stops, and once in every interruptInterval. A worker
	// reads it after each call, because calls can turn slow in the middle of a round.
	interrupts atomic.Uint32
	isStopped  atomic.Bool // written under job.mu
	_          cacheLinePad

	job          job     // its mutex guards the rest
	unowned      []*span // each has calls left
	owned        []*span // those that may have calls to steal
	runningSpans int
	unfinished   uint64      // calls
	timer        *time.Timer // nil unless an interrupt is due
	err          error       // of a call
	isErrEcho    bool        // err only repeats the error of ctx
	isHalted     bool        // by a Shutdown, before ctx had ended
	failure      *PanicError
}

const interruptInterval = time.Millisecond

func (l *loop) run(p *Pool, n int) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	isTask := p.isCalledFromTask()
	l.job.init(p, l)
	l.labels, l.unfinished = copyLabels(l.ctx), uint64(max(n, 0))
	l.unowned = append(l.unowned, l.newSpan(0, l.unfinished))
	if !isTask && !p.admitsRequest() {
		return p.reject()
	}
	if err := l.register(isTask); err != nil {
		return err
	}
	if !isTask && n > 0 {
		if l.ctx.Done() != nil {
			defer context.AfterFunc(l.ctx, l.abort)()
		}
		l.job.announce()
	}
	l.job.waitUntil(isTask, l.job.isFinished)

	p.jobs.remove(&l.job)
	l.job.mu.Lock()
	l.stop()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.job.mu.Unlock()
	l.failure.raise()
	switch {
	case l.isHalted && (l.isErrEcho || l.err == nil && l.unfinished > 0):
		return impls.ErrClosed
	case l.err != nil || l.unfinished == 0:
		return l.err
	case l.ctx.Err() != nil:
		return l.ctx.Err()
	}
	return impls.ErrClosed
}

// register admits the loop. A task starts it at once, so only any other caller waits in the backlog.
func (l *loop) register(isTask bool) error {
	j := &l.job
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.register(!isTask, !isTask); err != nil {
		return err
	}
	if !isTask {
		j.setQueuedCount(1, 1)
		j.blockedCount = 1
	}
	l.finishIfDone()
	return nil
}

// finishIfDone unregisters a loop that will make no more calls. The caller holds l.job.mu.
func (l *loop) finishIfDone() {
	if l.runningSpans == 0 && (l.isStopped.Load() || l.unfinished == 0) && l.job.element.isLinked {
		l.stopWaiting()
		if l.job.unregister(); l.job.isFinished() {
			l.job.wakeAll()
		}
	}
}

func (l *loop) isCancelled() bool { return l.ctx.Err() != nil || l.job.pool.halted.Load() }

func (l *loop) claim() workItem {
	if l.isCancelled() {
		l.stop()
	}
	if l.isStopped.Load() {
		return nil
	}
	s := l.takeSpan()
	if s == nil {
		return nil
	}
	l.runningSpans++
	l.stopWaiting()
	s.from, s.to = s.next.Load(), s.next.Add(1) // so that nobody steals the last call back
	l.addOwned(s)
	return s
}

// takeSpan returns a span with a call left that has no owner, or nil.
func (l *loop) takeSpan() *span {
	if last := len(l.unowned) - 1; last >= 0 {
		s := l.unowned[last]
		l.unowned = l.unowned[:last]
		return s
	}
	for len(l.owned) > 0 {
		victim := l.owned[0]
		l.owned, victim.isListed = l.owned[1:], false
		if s := victim.split(); s != nil {
			l.addOwned(victim)
			return s
		}
	}
	return nil
}

func (l *loop) addOwned(s *span) {
	if !s.isListed && s.hasCalls() {
		l.owned, s.isListed = append(l.owned, s), true
	}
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
	}
}

// fail records the result of a call that failed. An error that only repeats the context's
// gives way to a later one, which may be the cause. The caller holds l.job.mu.
func (l *loop) fail(err error, failure *PanicError) {
	if err != nil && (l.err == nil || l.isErrEcho) {
		l.err, l.isErrEcho = err, l.ctx.Err() != nil && errors.Is(err, l.ctx.Err())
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

func (l *loop) scheduleInterrupt() {
	l.job.mu.Lock()
	defer l.job.mu.Unlock()
	if l.timer == nil {
		l.timer = time.AfterFunc(interruptInterval, func() {
			l.job.mu.Lock()
			defer l.job.mu.Unlock()
			l.timer = nil
			l.interrupts.Add(1)
		})
	}
}
