// Package simulator is a discrete-event simulation of an ideal pool, which starts
// tasks in arrival order and has no overhead.
//
// A task occupies one worker until its last step ends. A step that computes also
// needs a core, and a step with limited slots needs a slot; tasks queue for both.
// The metrics are computed by the same code as those of a measured sample.
package simulator

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// A Config holds the parameters of a simulation.
type Config struct {
	// A Queue of 0 holds no task here, and the scenario must track completion.
	schema.Scenario
	Arrivals arrival.Schedule
	Steps    []bench.Step
	CPUQuota float64 // in cores, or 0 for none
	// ServesAtRandom gives a step's free slot to any task that waits for one, and not to the first.
	ServesAtRandom bool
}

// A Result holds the metrics of a simulation.
type Result struct {
	runner.Result
	PeakRunning, PeakWaiting int64
}

// timeSlice is the interval after which the Go scheduler preempts a goroutine.
const timeSlice = 10 * time.Millisecond

// A request is the state of an arrival, which is one task unless the scenario fans out.
type request struct {
	id             uint64
	due, lastStart time.Duration
	remainingCount uint64 // tasks that have not finished
	isLimited      bool   // by the scenario's ClassLimit
}

// A task is the state of a task that has been assigned to a worker.
type task struct {
	waitingTask
	started    time.Duration
	hasStarted bool
	stepIndex  int
	remaining  time.Duration // of the current step
}

type waitingTask struct {
	id      uint64
	request *request
}

// A semaphore limits the number of tasks that use a resource at once.
type semaphore struct {
	permits int64
	waiters queue[*task]
	random  *rand.Rand // if it is not nil, it chooses the next waiter
}

// acquireOrEnqueue takes a permit for t or, if none is free, adds t to the waiters.
func (s *semaphore) acquireOrEnqueue(t *task) (acquired bool) {
	if s.permits == 0 {
		s.waiters.push(t)
		return false
	}
	s.permits--
	return true
}

// release passes a permit to the first waiter and returns that task, or nil if there is none.
func (s *semaphore) release() *task {
	if s.waiters.len() == 0 {
		s.permits++
		return nil
	}
	if s.random != nil {
		s.waiters.moveToFront(s.random.Int64N(s.waiters.len()))
	}
	return s.waiters.pop()
}

type simulation struct {
	Config
	Result
	recorder        *runner.TaskRecorder
	now             time.Duration
	events          eventHeap
	running         int64
	waiting         queue[waitingTask]
	cores           semaphore
	throttle        cpuThrottle
	slots           []semaphore // indexed by step
	freeRequests    []*request
	meanServiceTime float64 // of recent tasks, in nanoseconds
	finishedCount   int64
	limitedCount    int64         // the requests of the limited class that are in the pool
	limited         queue[uint64] // and those that wait to enter it
	lastProgress    time.Duration
	freeList        []*task // finished tasks, reused to avoid allocation
}

// Run simulates r. If ctx is canceled, it stops early and the result is invalid.
func (r Config) Run(ctx context.Context) Result {
	s := &simulation{Config: r, recorder: runner.NewTaskRecorder(r.Arrivals, r.Scenario), cores: semaphore{permits: r.Procs}}
	if r.CPUQuota < float64(r.Procs) {
		s.throttle.timePerPeriod = time.Duration(r.CPUQuota * float64(quotaPeriod))
	}
	s.Steps = ensureStartStep(r.Steps)
	for _, step := range s.Steps {
		slots := semaphore{permits: step.Slots}
		if r.ServesAtRandom {
			slots.random = rand.New(rand.NewPCG(1, 1))
		}
		s.slots = append(s.slots, slots)
	}
	for id := range uint64(r.Tasks) {
		if id%(1<<16) == 0 && ctx.Err() != nil {
			break
		}
		due := r.Arrivals.Due(id)
		for len(s.events) > 0 && s.events[0].time <= due {
			s.processNextEvent()
		}
		s.now = due
		s.handleArrival(id)
	}
	for len(s.events) > 0 {
		s.processNextEvent()
	}
	s.Wall, s.Latency, s.Completion = s.now, s.recorder.GetLatency(), s.recorder.GetCompletion()
	return s.Result
}

// ensureStartStep prepends a step of zero duration if the first step cannot mark the
// start of a task. A task starts before it waits for a slot and, if any step
// computes, only once it has a core.
func ensureStartStep(steps []bench.Step) []bench.Step {
	computes := slices.ContainsFunc(steps, func(step bench.Step) bool { return step.Computes })
	if len(steps) > 0 && steps[0].Slots == 0 && steps[0].Computes == computes {
		return steps
	}
	start := bench.Step{Computes: computes, Duration: func(uint64) time.Duration { return 0 }}
	return append([]bench.Step{start}, steps...)
}

// handleArrival applies the limit of the arrival's class.
func (s *simulation) handleArrival(id uint64) {
	switch {
	case !arrival.IsLimited(&s.Scenario, s.Arrivals, id):
		s.submitRequest(id, false)
	case s.limitedCount < s.ClassLimit.Running:
		s.submitRequest(id, true)
	case s.limited.len() < s.ClassLimit.Waiting:
		s.limited.push(id)
	default:
		s.recorder.RecordRejection(id)
	}
}

// submitRequest accepts all the tasks of an arrival, or none.
func (s *simulation) submitRequest(id uint64, isLimited bool) {
	if s.isFull() {
		s.recorder.RecordRejection(id)
		return
	}
	var r *request
	if last := len(s.freeRequests) - 1; last >= 0 {
		r, s.freeRequests = s.freeRequests[last], s.freeRequests[:last]
	} else {
		r = new(request)
	}
	first, count := arrival.GetTaskRange(&s.Scenario, s.Arrivals, id)
	*r = request{id: id, due: s.Arrivals.Due(id), remainingCount: count, isLimited: isLimited}
	if isLimited {
		s.limitedCount++
	}
	for i := range count {
		if s.running < s.Workers {
			s.running++
			s.PeakRunning, s.lastProgress = max(s.PeakRunning, s.running), s.now
			s.assignWorker(s.allocateTask(), waitingTask{first + i, r})
		} else {
			s.waiting.push(waitingTask{first + i, r})
			s.PeakWaiting = max(s.PeakWaiting, s.waiting.len())
		}
	}
}

// isFull reports whether a new task is rejected. It predicts the wait from the mean service time, where the stealing pool measures its backlog.
func (s *simulation) isFull() bool {
	if s.running < s.Workers {
		return false
	}
	if s.OnFull == schema.Reject && s.waiting.len() >= s.Queue {
		return true
	}
	ahead := float64(s.waiting.len() + 1)
	return s.MaxWait > 0 && max(time.Duration((ahead+math.Sqrt(ahead)-1)*s.meanServiceTime/float64(s.Workers)), s.now-s.lastProgress) > s.MaxWait
}

// releaseRequest counts the end of one task of r.
func (s *simulation) releaseRequest(r *request) {
	if r.remainingCount--; r.remainingCount > 0 {
		return
	}
	if r.isLimited {
		s.limitedCount--
	}
	s.recorder.RecordStart(r.id, r.due, r.lastStart)
	s.recorder.RecordResponse(r.id, r.due, r.lastStart, s.now)
	s.freeRequests = append(s.freeRequests, r)
}

func (s *simulation) allocateTask() *task {
	last := len(s.freeList) - 1
	if last < 0 {
		return new(task)
	}
	t := s.freeList[last]
	s.freeList = s.freeList[:last]
	return t
}

// assignWorker starts a task, and stores its state in t.
func (s *simulation) assignWorker(t *task, waiting waitingTask) {
	*t = task{waitingTask: waiting}
	s.beginStep(t)
}

func (s *simulation) beginStep(t *task) {
	step := &s.Steps[t.stepIndex]
	t.remaining = step.Duration(t.id)
	if step.Slots == 0 || s.slots[t.stepIndex].acquireOrEnqueue(t) {
		s.acquireCore(t)
	}
}

func (s *simulation) acquireCore(t *task) {
	if !s.Steps[t.stepIndex].Computes || s.cores.acquireOrEnqueue(t) {
		s.runStep(t)
	}
}

// runStep schedules the end of the current step or time slice of t, which must
// hold every resource that the step needs.
func (s *simulation) runStep(t *task) {
	start, duration := s.now, t.remaining
	if s.Steps[t.stepIndex].Computes {
		duration = min(duration, timeSlice)
		start = s.throttle.reserveCPU(s.now, duration)
	}
	if !t.hasStarted {
		t.started, t.hasStarted, t.request.lastStart = start, true, max(t.request.lastStart, start)
	}
	t.remaining -= duration
	s.events.push(event{start + duration, t})
}

// processNextEvent advances the clock to the next end of a step or a time slice.
func (s *simulation) processNextEvent() {
	e := s.events.pop()
	s.now = e.time
	t, step := e.task, &s.Steps[e.task.stepIndex]
	if step.Computes {
		if next := s.cores.release(); next != nil {
			s.runStep(next)
		}
	}
	if t.remaining > 0 {
		s.acquireCore(t)
		return
	}
	if step.Slots > 0 {
		if next := s.slots[t.stepIndex].release(); next != nil {
			s.acquireCore(next)
		}
	}
	t.stepIndex++
	if t.stepIndex < len(s.Steps) {
		s.beginStep(t)
	} else {
		s.finishTask(t)
	}
}

func (s *simulation) finishTask(t *task) {
	const minAveragedCount = 32
	serviceTime := s.now - t.started
	s.finishedCount++
	s.meanServiceTime += (float64(serviceTime) - s.meanServiceTime) / float64(min(s.finishedCount, max(2*s.Workers, minAveragedCount)))
	s.lastProgress = s.now
	s.recorder.RecordServiceTime(t.request.id, t.started, s.now)
	s.releaseRequest(t.request)
	if s.waiting.len() > 0 {
		s.assignWorker(t, s.waiting.pop())
	} else {
		s.running--
		s.freeList = append(s.freeList, t)
	}
	for s.limited.len() > 0 && s.limitedCount < s.ClassLimit.Running {
		s.submitRequest(s.limited.pop(), true)
	}
}
