package stealing

import (
	"sync"
	"sync/atomic"
)

// spin occupies the processor for about one cycle for each iteration, and touches nothing
// shared. Spinning is counted rather than timed, because inside testing/synctest no time
// passes while a goroutine spins.
func spin(iterations int) {
	var unused atomic.Bool // the compiler keeps atomic loads
	for range iterations {
		unused.Load()
	}
}

// A spinMutex spins briefly before it sleeps. sync.Mutex does not when other goroutines are
// runnable, which in a busy pool they always are, and sleeping costs far more than any
// critical section in this package.
type spinMutex struct{ sync.Mutex }

func (m *spinMutex) Lock() {
	const attempts = 1000 // each is one load while the lock is held
	for range attempts {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}
