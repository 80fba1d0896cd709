package impls

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Gate makes Submit safe to call concurrently with Close: it counts the calls in
// progress, and rejects new ones once Shut has begun. The counter is striped, so that
// contention on it does not add to a pool's measured time. The zero Gate is open.
type Gate struct {
	closed  atomic.Bool // first, so that it shares a cache line with the byte that a nil check reads and with no stripe
	once    sync.Once
	_       [112]byte
	stripes [32]Pass
}

// A Pass is one stripe of a Gate's counter. A caller holds it from Enter to Leave.
type Pass struct {
	state   atomic.Int64 // the number of holders, plus closingBit once Shut waits for them
	drained chan struct{}
	_       [48]byte // pads a Pass to one cache line
}

const closingBit = 1 << 62

// Enter returns ErrClosed if Shut has begun.
func (g *Gate) Enter() (*Pass, error) {
	p := &g.stripes[GoroutineHash()%uint32(len(g.stripes))]
	for !g.closed.Load() {
		if n := p.state.Load(); n < closingBit && p.state.CompareAndSwap(n, n+1) {
			return p, nil
		}
	}
	return nil, ErrClosed
}

// Admit is Enter for a Submit: it also returns ErrNilTask for a nil task.
func (g *Gate) Admit(task func()) (*Pass, error) {
	if task == nil {
		return nil, ErrNilTask
	}
	return g.Enter()
}

// Leave releases the pass. Any goroutine may call it.
func (p *Pass) Leave() {
	if p.state.Add(-1) == closingBit {
		close(p.drained)
	}
}

// LeaveOrCrash is the Leave that a task's own goroutine defers. A panic keeps
// the pass, or Close could return and the program exit before it is reported.
func (p *Pass) LeaveOrCrash() {
	if v := recover(); v != nil {
		panic(v)
	}
	p.Leave()
}

// Shut rejects further calls of Enter and waits until every pass is released. The
// first call then runs cleanup, if not nil, and other calls wait for that too.
func (g *Gate) Shut(cleanup func()) {
	g.once.Do(func() {
		g.closed.Store(true)
		for i := range g.stripes {
			p := &g.stripes[i]
			p.drained = make(chan struct{})
			if p.state.Add(closingBit) != closingBit {
				<-p.drained
			}
		}
		if cleanup != nil {
			cleanup()
		}
	})
}

// GoroutineHash returns a number that tends to differ between goroutines and to
// stay the same for one. It hashes the address of the caller's stack, so it is
// good for spreading contention and for nothing that must be exact.
func GoroutineHash() uint32 {
	var local byte
	const smallestStack, goldenRatio = 2048, 0x9e3779b97f4a7c15
	return uint32(uint64(uintptr(unsafe.Pointer(&local))/smallestStack) * goldenRatio >> 40)
}
