package subprocess

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/schema"
)

// The runtime's metrics that a meter polls.
const (
	heapObjects = iota
	stacks
	mapped
	released
	free
	allocs
	tinyAllocs
	allocBytes
	collections
	goroutinesStarted
)

var metricNames = [...]string{
	heapObjects:       "/memory/classes/heap/objects:bytes",
	stacks:            "/memory/classes/heap/stacks:bytes",
	mapped:            "/memory/classes/total:bytes",
	released:          "/memory/classes/heap/released:bytes",
	free:              "/memory/classes/heap/free:bytes",
	allocs:            "/gc/heap/allocs:objects",
	tinyAllocs:        "/gc/heap/tiny/allocs:objects",
	allocBytes:        "/gc/heap/allocs:bytes",
	collections:       "/gc/cycles/total:gc-cycles",
	goroutinesStarted: "/sched/goroutines-created:goroutines",
}

// A meter updates the shared usage from inside the child. Totals are exact. The
// peaks of heap, stacks and goroutines are the highest that it happened to see.
type meter struct {
	shared *sharedMemory

	mu         sync.Mutex
	running    bool
	before     schema.Usage
	freeBefore int64
	readings   [len(metricNames)]metrics.Sample
	stats      runtime.MemStats
}

func newMeter(shared *sharedMemory) *meter {
	m := &meter{shared: shared}
	for i, name := range metricNames {
		m.readings[i].Name = name
	}
	metrics.Read(m.readings[:]) // the first read allocates
	return m
}

func (m *meter) getMetric(metric int) int64 { return int64(m.readings[metric].Value.Uint64()) }

// getHeldBytes is the memory that the runtime has from the system, touched or not. It is
// given back only slowly, so a peak between two readings is not missed.
func (m *meter) getHeldBytes() int64 { return m.getMetric(mapped) - m.getMetric(released) }

// start begins the counters of a pass. Memory is measured from the start of the first
// pass, so it includes what the pool made the runtime hold during the warm-up.
func (m *meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := &m.shared.usage
	if !m.running {
		debug.FreeOSMemory() // otherwise the pool could reuse what the set-up has freed, without being charged
		m.shared.resident = proc.GetResidentMemory()
		metrics.Read(m.readings[:])
		usage.StartMemory, m.freeBefore = m.getHeldBytes(), m.getMetric(free)
		usage.StartRSS = m.shared.resident.Now
		usage.PeakRSS = m.shared.resident.Peak // in case the process dies before the parent has polled
	} else {
		m.update()
	}
	usage.StartGoroutines = m.getMetric(goroutinesStarted)
	m.before, m.running = m.readTotals(), true
	m.shared.started.Store(time.Now().UnixNano())
}

// readTotals stops the world, which brings the allocation counts and the other
// threads' CPU times up to date.
func (m *meter) readTotals() schema.Usage {
	runtime.ReadMemStats(&m.stats)
	u := proc.GetOwnUsage()
	return schema.Usage{
		User: u.User, System: u.System, VoluntarySwitches: u.Voluntary, InvoluntarySwitches: u.Involuntary,
		Allocs: int64(m.stats.Mallocs), AllocBytes: int64(m.stats.TotalAlloc), Collections: int64(m.stats.NumGC),
	}
}

func (m *meter) poll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running {
		m.update()
	}
}

func (m *meter) update() {
	metrics.Read(m.readings[:])
	u := &m.shared.usage
	u.Wall = m.shared.getElapsed()
	reused := max(m.freeBefore-m.getMetric(free), 0) // FreeOSMemory can leave a little
	u.PeakMemory = max(u.PeakMemory, m.getHeldBytes()-u.StartMemory+reused)
	u.GoroutinesStarted = m.getMetric(goroutinesStarted) - u.StartGoroutines
	u.PeakHeap = max(u.PeakHeap, m.getMetric(heapObjects))
	u.PeakStack = max(u.PeakStack, m.getMetric(stacks))
	u.PeakGoroutines = max(u.PeakGoroutines, int64(runtime.NumGoroutine()))
	m.updateCounters(schema.Usage{Allocs: m.getMetric(allocs) + m.getMetric(tinyAllocs), AllocBytes: m.getMetric(allocBytes), Collections: m.getMetric(collections)})
}

func (m *meter) updateCounters(now schema.Usage) {
	u := &m.shared.usage
	u.Allocs = now.Allocs - m.before.Allocs
	u.AllocBytes = now.AllocBytes - m.before.AllocBytes
	u.Collections = now.Collections - m.before.Collections
}

// stop takes the final readings, the first time that it is called.
func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.running {
		return
	}
	m.running = false
	m.update()
	now, u := m.readTotals(), &m.shared.usage
	m.updateCounters(now)
	u.User, u.System = now.User-m.before.User, now.System-m.before.System
	u.VoluntarySwitches = now.VoluntarySwitches - m.before.VoluntarySwitches
	u.InvoluntarySwitches = now.InvoluntarySwitches - m.before.InvoluntarySwitches
	resident := proc.GetResidentMemory()
	u.PeakRSS, u.ProgramRSS = resident.Peak, resident.FromFiles
}

// getPoolMemory is what the runtime came to hold, unless the process grew by clearly
// more: through cgo or mmap, or while the child was too starved to poll. The
// resident size is the coarser measure, since it moves with huge pages and with how
// much of the program's file the kernel has mapped.
func getPoolMemory(u schema.Usage, atStart proc.Memory) int64 {
	const rssTolerance = 8 << 20
	if atStart.Peak == 0 || u.PeakRSS <= atStart.Peak { // the clock never started, or the set-up made the peak
		return u.PeakMemory
	}
	grown := u.PeakRSS - atStart.Now - max(u.ProgramRSS-atStart.FromFiles, 0)
	if grown > u.PeakMemory+rssTolerance {
		return grown
	}
	return u.PeakMemory
}
