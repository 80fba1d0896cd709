package stealing

import "sync/atomic"

// A chunk holds consecutive values of a stream, and their results.
type chunk[T, R any] struct {
	stream  *stream[T, R]
	values  []T         // each is written by the reader before filled, and then by the worker that takes it
	results []result[R] // nil for ForSeq
	_       cacheLinePad
	filled  atomic.Int64
	_       cacheLinePad
	taken   atomic.Int64

	// The stream's mutex guards the rest.
	index                   int // in the stream
	workerCount             int
	inUntaken, inUnconsumed element[chunk[T, R]]
}

type result[R any] struct {
	value R
	state atomic.Uint32
}

// The states of a result. The consumer waits for one that is resultAwaited.
const resultPending, resultAwaited, resultDone = 0, 1, 2

func newChunk[T, R any](s *stream[T, R], size int) *chunk[T, R] {
	c := &chunk[T, R]{stream: s, values: make([]T, size)}
	c.inUntaken.value, c.inUnconsumed.value = c, c
	if s.f != nil {
		c.results = make([]result[R], size)
	}
	return c
}

func (c *chunk[T, R]) hasValue() bool { return c.taken.Load() < c.filled.Load() }

// run makes calls for one time slice, or until c has no value to take.
func (c *chunk[T, R]) run() {
	s := c.stream
	var callCount uint64
	pace := pace{roundSize: s.lastRoundSize.Load()}
	s.runSlice(&pace, func(interrupts uint32) (bool, error) {
		return c.runRound(&callCount, callCount+pace.roundSize, interrupts)
	}, func() (uint64, bool) {
		s.lastRoundSize.Store(pace.roundSize)
		c.workerCount--
		s.removeIfTaken(c)
		return callCount, false
	})
}

func (c *chunk[T, R]) runRound(callCount *uint64, limit uint64, interrupts uint32) (isComplete bool, err error) {
	s := c.stream
	var zero T
	for filled := int64(0); *callCount < limit; {
		index := c.taken.Load()
		if index >= filled {
			if filled = c.filled.Load(); index >= filled {
				return false, nil
			}
		}
		if !c.taken.CompareAndSwap(index, index+1) {
			continue
		}
		value := c.values[index]
		c.values[index] = zero
		if c.results == nil {
			err = s.body(s.ctx, value)
		} else {
			err = c.computeResult(&c.results[index], value)
		}
		if err != nil {
			return false, err
		}
		if *callCount++; s.interrupts.Load() != interrupts {
			return false, nil
		}
	}
	return true, nil
}

func (c *chunk[T, R]) computeResult(r *result[R], value T) (err error) {
	s := c.stream
	if r.value, err = s.f(s.ctx, value); err == nil && r.state.Swap(resultDone) == resultAwaited {
		s.job.mu.Lock()
		defer s.job.mu.Unlock()
		s.job.wakeAll()
	}
	return err
}
