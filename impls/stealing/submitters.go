package stealing

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A submitterQueue holds the submitters that wait for capacity, oldest first.
//
// A submitter joins it and then tries to push. A worker releases capacity and then reads
// length. So at least one of the two sees the other.
type submitterQueue struct {
	length     atomic.Int64 // read for every task
	_          cacheLinePad
	contention contention

	mu             spinMutex
	waiting        list[submitter]
	uncheckedCount int
	spare          sync.Pool // of submitters; not global, as a channel must stay in its synctest bubble
	_              cacheLinePad
}

// A submitter is a blocked call. Its fields are guarded by submitterQueue.mu.
type submitter struct {
	element     element[submitter]
	task        func()
	isUnchecked bool         // it has not found out whether it is a task
	result      chan outcome // has room for mustCheckCaller and the final outcome
}

func (q *submitterQueue) hasAny() bool { return q.length.Load() > 0 }

// waitForCapacity returns when task is queued, the pool has closed or cancel has fired, or
// when the caller turns out to be a task.
func (p *Pool) waitForCapacity(cancel <-chan struct{}, task func()) outcome {
	q := &p.submitters
	isUnchecked := q.contention.isActive.Load()
	if !isUnchecked && p.checkCaller() {
		return calledFromTask
	}
	if isUnchecked && p.queue.getCapacity() >= minCapacityToYield {
		runtime.Gosched()
		if result := p.enqueue(task); result != full {
			return result
		}
	}

	s, ok := q.spare.Get().(*submitter)
	if !ok {
		s = &submitter{result: make(chan outcome, 2)}
		s.element.value = s
	}
	defer q.spare.Put(s)
	defer p.notifyShutdown() // drain waits for this queue to be empty
	q.mu.Lock()
	s.task, s.isUnchecked = task, isUnchecked
	if isUnchecked {
		q.uncheckedCount++
	}
	q.waiting.pushBack(&s.element)
	q.length.Add(1)
	p.admitSubmittersAndUnlock()

	for {
		var result outcome
		if cancel == nil {
			result = <-s.result
		} else {
			select {
			case result = <-s.result:
			case <-cancel:
				return q.withdraw(s, cancelled)
			}
		}
		if result != mustCheckCaller {
			return result
		}
		if p.checkCaller() {
			return p.submitters.withdraw(s, calledFromTask)
		}
	}
}

// withdraw returns reason, or the outcome that s has been given already.
func (q *submitterQueue) withdraw(s *submitter, reason outcome) outcome {
	q.mu.Lock()
	if s.element.isLinked {
		q.finishWait(s, reason)
	}
	q.mu.Unlock()
	for {
		if result := <-s.result; result != mustCheckCaller {
			return result
		}
	}
}

func (p *Pool) admitSubmitters() {
	p.submitters.mu.Lock()
	p.admitSubmittersAndUnlock()
}

// admitSubmittersAndUnlock queues the tasks of as many blocked submitters as fit.
func (p *Pool) admitSubmittersAndUnlock() {
	q := &p.submitters
	defer q.mu.Unlock()
	for q.waiting.front != nil {
		s := q.waiting.front.value
		result := p.push(s.task, pushNormal)
		if result == full {
			break
		}
		q.finishWait(s, result)
	}
	if q.uncheckedCount == 0 || q.contention.isActive.Load() {
		return
	}
	for e := q.waiting.back; q.uncheckedCount > 0; e = e.prev {
		if s := e.value; s.isUnchecked {
			s.isUnchecked = false
			q.uncheckedCount--
			s.result <- mustCheckCaller
		}
	}
}

func (q *submitterQueue) finishWait(s *submitter, result outcome) {
	if s.isUnchecked {
		q.uncheckedCount--
	}
	q.waiting.remove(&s.element)
	s.task = nil
	q.length.Add(-1)
	s.result <- result
}
