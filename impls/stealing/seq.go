package stealing

import (
	"context"
	"iter"

	"github.com/poolbench/poolbench/impls"
)

// ForSeq calls body for each of values, in any order, on as many of p's workers as are free. It
// reads values on the caller's goroutine, at most Config.Queue ahead of the calls, and allocates
// nothing for each. A value does not wait for later ones, or for a call that blocks.
//
// It fails, cancels the context of its calls and is refused as [ForContext] is. It then stops
// reading values, and drops those that it has read ahead. It returns when no call is running and
// values has returned, so a sequence that can block for long should end when ctx does, and body
// should cancel ctx before it fails.
func ForSeq[T any](ctx context.Context, p *Pool, values iter.Seq[T], body func(context.Context, T) error) error {
	if values == nil || body == nil {
		return impls.ErrNilTask
	}
	s := &stream[T, struct{}]{body: body}
	return s.run(ctx, p, func() { s.readValues(values, nil) })
}

// MapSeq returns the results of f for each of values, in their order. Each iteration over the
// result reads values and calls f as [ForSeq] would. At most Config.Workers plus Config.Queue values
// have been read and not yet yielded, so a slow consumer or one slow call pauses the reading.
//
// An error is yielded once, last, with the zero R. The results before it are those of the first values,
// with no gap. A break stops the reading and cancels the running calls, and waits as ForSeq does.
//
// values is read on another goroutine, so that results are yielded while it blocks. A task reads
// values itself, between the results, since it has only one worker to wait with.
func MapSeq[T, R any](ctx context.Context, p *Pool, values iter.Seq[T], f func(context.Context, T) (R, error)) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		var zero R
		if values == nil || f == nil {
			yield(zero, impls.ErrNilTask)
			return
		}
		s := &stream[T, R]{f: f}
		c := &consumer[T, R]{stream: s, yield: yield}
		err := s.run(ctx, p, func() { c.consume(values) })
		if err == nil && c.isCancelled {
			err = ctx.Err()
		}
		if err != nil && !c.hasBroken {
			yield(zero, err)
		}
	}
}

// A consumer yields the results of a stream in order. It belongs to the goroutine that iterates.
type consumer[T, R any] struct {
	stream *stream[T, R]
	yield  func(R, error) bool

	chunk       *chunk[T, R] // of the next result, or nil if that is not known
	index       int          // in chunk
	hasBroken   bool         // yield has returned false
	isCancelled bool         // it has dropped a result because ctx ended
}

// consume returns when it has yielded all that it will, and values has returned.
func (c *consumer[T, R]) consume(values iter.Seq[T]) {
	s := c.stream
	if s.isTask {
		s.readValues(values, c)
	} else {
		s.reader.Go(func() { s.readValuesAndRecover(values) })
	}
	for c.yieldNext(true) {
	}
}

// yieldNext yields one result, and reports whether there was one and more are expected.
func (c *consumer[T, R]) yieldNext(shouldWait bool) bool {
	if c.hasBroken || c.isCancelled {
		return false
	}
	if (c.chunk == nil || c.chunk.results[c.index].state.Load() != resultDone) && !c.findResult(shouldWait) {
		return false
	}
	slot := &c.chunk.results[c.index]
	value := slot.value
	*slot = result[R]{}
	if c.index++; c.index == len(c.chunk.results) {
		c.stream.releaseResults(c.chunk)
		c.chunk, c.index = nil, 0
	}
	c.isCancelled = c.stream.parent.Err() != nil
	c.hasBroken = !c.isCancelled && !c.yield(value, nil)
	if c.hasBroken || c.isCancelled {
		c.stream.cancelCalls()
		return false
	}
	return true
}

// findResult sets c.chunk, and reports whether the next result is done. It waits only until the stream has finished.
func (c *consumer[T, R]) findResult(shouldWait bool) (isDone bool) {
	s := c.stream
	if c.chunk != nil && !shouldWait {
		return false
	}
	s.waitUntil(func() bool {
		if s.unconsumed.front != nil {
			c.chunk = s.unconsumed.front.value
			state := &c.chunk.results[c.index].state
			isDone = !state.CompareAndSwap(resultPending, resultAwaited) && state.Load() == resultDone
		}
		return isDone || !shouldWait || s.job.isFinished()
	})
	return isDone
}
