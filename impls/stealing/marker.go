package stealing

import (
	"bytes"
	"iter"
	"math/bits"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
)

// A stackMarker lets a call find out whether it comes from one of the pool's tasks.
//
// Go has no goroutine-local storage, but a goroutine can read its call stack. So a worker
// runs its tasks below a few frames that encode the pool's number, and isCalledFromTask
// searches for those. That costs a task nothing.
//
// The sequence of an iter.Pull has a stack of its own, although it runs in place of its
// caller. It is recognised by the ID of the goroutine that created it.
type stackMarker struct {
	number    uint
	getFrames func() []uintptr // the return addresses that mark leaves on the stack

	mu           sync.Mutex
	goroutineIDs map[string]bool
}

var poolCount atomic.Uint64

func (m *stackMarker) init() {
	m.number = uint(poolCount.Add(1) - 1)
	m.goroutineIDs = map[string]bool{}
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

// isCalledFromTask takes some tens of nanoseconds for each frame on the stack.
func (p *Pool) isCalledFromTask() bool {
	state := p.state.Load()
	if countFreePermits(state)+int(countSearchers(state)) == p.workerCount && !p.queue.isClosing() {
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
	return depth >= 2 && stack[depth-2] == getCoroutineRoot() && p.marker.isCreatorRegistered()
}

// getCoroutineRoot returns the frame below runtime.goexit in every sequence of an iter.Pull.
var getCoroutineRoot = sync.OnceValue(func() uintptr {
	next, stop := iter.Pull(func(yield func(uintptr) bool) {
		var stack [16]uintptr
		yield(stack[runtime.Callers(0, stack[:])-2])
	})
	defer stop()
	root, _ := next()
	return root
})

// registerGoroutine records the caller's ID until unregister is called.
func (m *stackMarker) registerGoroutine() (unregister func()) {
	header := make([]byte, 32) // "goroutine 18 [running]:"
	id := string(bytes.Fields(header[:runtime.Stack(header, false)])[1])
	m.mu.Lock()
	defer m.mu.Unlock()
	m.goroutineIDs[id] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.goroutineIDs, id)
	}
}

// isCreatorRegistered reads the "created by iter.Pull[...] in goroutine 18" that ends a stack trace.
func (m *stackMarker) isCreatorRegistered() bool {
	_, rest, _ := bytes.Cut(debug.Stack(), []byte(" in goroutine "))
	id, _, _ := bytes.Cut(rest, []byte("\n"))
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.goroutineIDs[string(id)]
}
