// Package explain records and renders two small demonstration runs: a timeline of
// 12 tasks on any pool (timeline.go), and each step of the work-stealing pool as
// it computes a Fibonacci number (fib.go).
//
// The pools have no instrumentation. The task functions record their own events,
// and the scheduling decisions are inferred from which worker started which task.
package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

// MaxFib and MaxWorkers limit the arguments of Record, to keep its output readable.
const MaxFib, MaxWorkers = 10, 8

// stepDelay is the sleep after each start and fork. It makes the workers overlap
// as they would with real work.
const stepDelay = 4 * time.Millisecond

// The scheduling rules, numbered as in ruleDescriptions.
const (
	noRule          = ""
	ruleFork        = "1"
	ruleStealIdle   = "2"
	rulePopOwn      = "3"
	ruleEmptyDeque  = "4"
	ruleWaitAtJoin  = "4a"
	ruleStealAtJoin = "4b"
)

// A FibTrace is the record of one run of fib. Workers are numbered from 1.
type FibTrace struct {
	root        *fibTask
	workerLimit int
	steps       []step
	result      int
}

// A fibTask is one call of fib.
type fibTask struct {
	name     string // unique in the tree, such as "fib(2)#3"
	children []*fibTask

	forkedBy, startedBy int // worker numbers, or 0 if that has not happened
	finished            bool
}

// A step is one action of one worker, with the state of every worker after it.
type step struct {
	worker      int
	rule        string
	description string
	states      []workerState // indexed by worker number - 1
}

// A workerState holds the names of one worker's tasks.
type workerState struct {
	stack []string // outermost call first
	deque []string // head first
}

type poolWorker = stealing.Worker[*fibTask, int]

// A recorder builds a Trace. Its record methods lock mu, and the helpers that they
// call require it to be held.
type recorder struct {
	mu            sync.Mutex
	trace         FibTrace
	states        []workerState       // indexed by worker number - 1
	workerNumbers map[*poolWorker]int // only of workers whose stack is not empty
	pendingJoins  map[int][]*fibTask  // by worker number, outermost join first
	waitStepIndex map[int]int         // by worker number: its current ruleWaitAtJoin step
}

// RecordFib computes fib(n) on a work-stealing pool and returns the steps that its workers took.
func RecordFib(n, workers int) (FibTrace, error) {
	pool, err := stealing.New(impls.Config{Workers: workers})
	if err != nil {
		return FibTrace{}, err
	}
	defer pool.Close()
	r := newRecorder(n, workers)
	r.trace.result, err = stealing.Run(pool, r.computeFib, r.trace.root)
	return r.trace, err
}

func newRecorder(n, workers int) *recorder {
	return &recorder{
		trace:         FibTrace{root: buildTaskTree(n, map[int]int{}), workerLimit: workers},
		workerNumbers: map[*poolWorker]int{}, pendingJoins: map[int][]*fibTask{}, waitStepIndex: map[int]int{},
	}
}

// buildTaskTree returns the call tree of fib(n). callCounts counts the calls with each argument.
func buildTaskTree(n int, callCounts map[int]int) *fibTask {
	callCounts[n]++
	task := &fibTask{name: fmt.Sprintf("fib(%d)", n)}
	if callCounts[n] > 1 {
		task.name += fmt.Sprintf("#%d", callCounts[n])
	}
	if n > 2 {
		task.children = []*fibTask{buildTaskTree(n-1, callCounts), buildTaskTree(n-2, callCounts)}
	}
	return task
}

// computeFib is the task function that the pool runs.
func (r *recorder) computeFib(w *poolWorker, task *fibTask) int {
	worker := r.recordStart(w, task)
	time.Sleep(stepDelay)
	var forks []stealing.Fork[*fibTask, int]
	for _, child := range task.children {
		r.recordFork(worker, child)
		forks = append(forks, w.Fork(r.computeFib, child))
		time.Sleep(stepDelay)
	}
	sum := 0
	for i, fork := range slices.Backward(forks) {
		r.recordJoinStart(worker, task.children[i])
		value := w.Join(fork)
		r.recordJoinEnd(worker, task.children[i], value)
		sum += value
	}
	result := max(sum, 1) // a task without children is fib(1) or fib(2)
	r.recordReturn(worker, task, result)
	return result
}

// recordStart records that w has started task, and returns the worker number of w.
func (r *recorder) recordStart(w *poolWorker, task *fibTask) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	worker, wasBusy := r.workerNumbers[w]
	if !wasBusy {
		worker = r.allocateWorkerNumber()
		r.workerNumbers[w] = worker
	}
	task.startedBy = worker
	r.states[worker-1].stack = append(r.states[worker-1].stack, task.name)
	if task == r.trace.root {
		r.addStep(worker, noRule, "starts "+task.name)
		return worker
	}
	owner := &r.states[task.forkedBy-1]
	owner.deque = slices.DeleteFunc(owner.deque, func(name string) bool { return name == task.name })
	switch {
	case task.forkedBy == worker:
		r.addStep(worker, rulePopOwn, fmt.Sprintf("joins %s, and takes it from the tail of its own deque", task.name))
	case !wasBusy:
		r.addStep(worker, ruleStealIdle, fmt.Sprintf("is idle, and steals %s from the head of worker %d's deque", task.name, task.forkedBy))
	default:
		r.retractWaitStep(worker)
		r.addStep(worker, ruleStealAtJoin, fmt.Sprintf("steals %s from the head of worker %d's deque, from inside its join", task.name, task.forkedBy))
	}
	return worker
}

func (r *recorder) recordFork(worker int, child *fibTask) {
	r.mu.Lock()
	defer r.mu.Unlock()
	child.forkedBy = worker
	r.states[worker-1].deque = append(r.states[worker-1].deque, child.name)
	r.addStep(worker, ruleFork, fmt.Sprintf("forks %s onto the tail of its deque", child.name))
}

func (r *recorder) recordJoinStart(worker int, child *fibTask) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pendingJoins[worker] = append(r.pendingJoins[worker], child)
	r.addWaitStepIfBlocked(worker)
}

func (r *recorder) recordJoinEnd(worker int, child *fibTask, value int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	joins := r.pendingJoins[worker]
	r.pendingJoins[worker] = joins[:len(joins)-1]
	delete(r.waitStepIndex, worker)
	if child.startedBy != worker {
		r.addStep(worker, noRule, fmt.Sprintf("gets %s = %d from worker %d", child.name, value, child.startedBy))
	}
}

func (r *recorder) recordReturn(worker int, task *fibTask, result int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	task.finished = true
	state := &r.states[worker-1]
	state.stack = state.stack[:len(state.stack)-1]
	r.addStep(worker, noRule, fmt.Sprintf("returns %s = %d", task.name, result))
	if len(state.stack) == 0 {
		maps.DeleteFunc(r.workerNumbers, func(_ *poolWorker, number int) bool { return number == worker })
	} else if task.forkedBy != worker { // it stole task inside a join, and is now back at that join
		r.addWaitStepIfBlocked(worker)
	}
}

// allocateWorkerNumber returns the lowest number that no busy worker has.
func (r *recorder) allocateWorkerNumber() int {
	if index := slices.IndexFunc(r.states, func(s workerState) bool { return len(s.stack) == 0 }); index >= 0 {
		return index + 1
	}
	r.states = append(r.states, workerState{})
	return len(r.states)
}

const waitSuffix = ", so it waits"

// addWaitStepIfBlocked adds a step if another worker is still running the task
// of the worker's innermost join.
func (r *recorder) addWaitStepIfBlocked(worker int) {
	joins := r.pendingJoins[worker]
	if task := joins[len(joins)-1]; task.startedBy != 0 && !task.finished {
		r.waitStepIndex[worker] = len(r.trace.steps)
		r.addStep(worker, ruleWaitAtJoin, fmt.Sprintf("needs %s, which worker %d is running; its deque is empty", task.name, task.startedBy)+waitSuffix)
	}
}

// retractWaitStep corrects the wait step of a worker that stole a task instead of waiting.
func (r *recorder) retractWaitStep(worker int) {
	if index, ok := r.waitStepIndex[worker]; ok {
		s := &r.trace.steps[index]
		s.rule, s.description = ruleEmptyDeque, strings.TrimSuffix(s.description, waitSuffix)
		delete(r.waitStepIndex, worker)
	}
}

func (r *recorder) addStep(worker int, rule, description string) {
	s := step{worker: worker, rule: rule, description: description}
	for _, state := range r.states {
		s.states = append(s.states, workerState{slices.Clone(state.stack), slices.Clone(state.deque)})
	}
	r.trace.steps = append(r.trace.steps, s)
}
