package stealing

import (
	"sync"
	"sync/atomic"
)

// A submitterQueue holds the submitters that wait for capacity, oldest first.
//
// A submitter joins it and then tries to push. A worker releases capacity and then reads
// length. So at least one of the two sees the other.
type submitterQueue struct {
	length atomic.Int64 // read for every task
	_      cacheLinePad

	mu      spinMutex
	waiting list[submitter]
	spare   sync.Pool // of submitters; not global, as a channel must stay in its synctest bubble
	_       cacheLinePad
}

// A submitter is a blocked call. Its fields are guarded by submitterQueue.mu.
type submitter struct {
	element element[submitter]
	task    func()
	result  chan outcome
}

func (q *submitterQueue) hasAny() bool { return q.length.Load() > 0 }

// waitForCapacity returns when task is queued, the pool has closed or cancel has fired.
func (p *Pool) waitForCapacity(cancel <-chan struct{}, task func()) outcome {
	q := &p.submitters
	s, ok := q.spare.Get().(*submitter)
	if !ok {
		s = &submitter{result: make(chan outcome, 1)}
		s.element.value = s
	}
	defer q.spare.Put(s)
	defer p.notifyShutdown() // drain waits for this queue to be empty
	q.mu.Lock()
	s.task = task
	q.waiting.pushBack(&s.element)
	q.length.Add(1)
	p.admitSubmittersAndUnlock()

	if cancel != nil {
		select {
		case result := <-s.result:
			return result
		case <-cancel:
			q.withdraw(s)
		}
	}
	return <-s.result
}

// withdraw gives s the outcome cancelled, unless it has one already.
func (q *submitterQueue) withdraw(s *submitter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.element.isLinked {
		q.finishWait(s, cancelled)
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
}

func (q *submitterQueue) finishWait(s *submitter, result outcome) {
	q.waiting.remove(&s.element)
	s.task = nil
	q.length.Add(-1)
	s.result <- result
}
