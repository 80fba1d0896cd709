package stealing

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A stackMarker lets a call find out whether it comes from one of the pool's tasks.
//
// Go has no goroutine-local storage, but a goroutine can read its call stack. So a worker
// runs its tasks below a few frames that encode the pool's number, and isCalledFromTask
// searches for those. That costs a task nothing.
type stackMarker struct {
	number    uint
	getFrames func() []uintptr // the return addresses that mark leaves on the stack
}

var poolCount atomic.Uint64

func (m *stackMarker) init() {
	m.number = uint(poolCount.Add(1) - 1)
	m.getFrames = sync.OnceValue(func() []uintptr {
		digitCount := bits.Len(m.number+1) - 1
		frames := make([]uintptr, digitCount+2) // and one at each end
		m.mark(func() { runtime.Callers(2, frames) })
		return frames
	})
}

// mark calls f below the marker's frames.
//
//go:noinline
func (m *stackMarker) mark(f func()) { encodeInFrames(m.number, f) }

// encodeInFrames writes n with the digits 1 and 2, each of which has its own return address.
//
//go:noinline
func encodeInFrames(n uint, f func()) {
	switch {
	case n == 0:
		f()
	case n%2 == 1:
		encodeInFrames((n-1)/2, f)
	default:
		encodeInFrames((n-2)/2, f)
	}
}

// isCalledFromTask takes some tens of nanoseconds for each frame on the stack, so it is
// called only where a call would block or be refused.
func (p *Pool) isCalledFromTask() bool {
	if p.isIdle() {
		return false
	}
	stack := make([]uintptr, 32)
	depth := runtime.Callers(2, stack)
	for depth == len(stack) {
		stack = make([]uintptr, 4*len(stack))
		depth = runtime.Callers(2, stack)
	}
	frames := p.marker.getFrames()
	for end := depth; end >= len(frames); end-- {
		if slices.Equal(stack[end-len(frames):end], frames) {
			return true
		}
	}
	return false
}

// isIdle reports whether no task is running. Only under p.mu are the permits consistent with Resize.
func (p *Pool) isIdle() bool {
	if p.countFreeAndSearching() != p.getWorkerCount() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.extraPermits == 0 && p.countFreeAndSearching() == p.getWorkerCount()
}

func (p *Pool) countFreeAndSearching() int {
	state := p.state.Load()
	return countFreePermits(state) + int(countSearchers(state))
}
