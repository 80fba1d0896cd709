// Package explain records two small demonstration runs: a timeline of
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
	"github.com/poolbench/poolbench/internal/analysis/explanation"
)

// MaxFib and MaxWorkers limit the arguments of Record, to keep its output readable.
const MaxFib, MaxWorkers = 10, 8

// stepDelay is the sleep after each start and fork. It makes the workers overlap
// as they would with real work.
const stepDelay = 4 * time.Millisecond

type poolWorker = stealing.Worker[*explanation.FibTask, int]

// A recorder builds a Trace. Its record methods lock mu, and the helpers that they
// call require it to be held.
type recorder struct {
	mu            sync.Mutex
	trace         explanation.FibTrace
	states        []explanation.WorkerState      // indexed by worker number - 1
	workerNumbers map[*poolWorker]int            // only of workers whose stack is not empty
	pendingJoins  map[int][]*explanation.FibTask // by worker number, outermost join first
	waitStepIndex map[int]int                    // by worker number: its current ruleWaitAtJoin step
}

// RecordFib computes fib(n) on a work-stealing pool and returns the steps that its workers took.
func RecordFib(n, workers int) (explanation.FibTrace, error) {
	pool, err := stealing.New(impls.Config{Workers: workers})
	if err != nil {
		return explanation.FibTrace{}, err
	}
	defer pool.Close()
	r := newRecorder(n, workers)
	r.trace.Result, err = stealing.Run(pool, r.computeFib, r.trace.Root)
	return r.trace, err
}

func newRecorder(n, workers int) *recorder {
	return &recorder{
		trace:         explanation.FibTrace{Root: buildTaskTree(n, map[int]int{}), WorkerLimit: workers},
		workerNumbers: map[*poolWorker]int{}, pendingJoins: map[int][]*explanation.FibTask{}, waitStepIndex: map[int]int{},
	}
}

// buildTaskTree returns the call tree of fib(n). callCounts counts the calls with each argument.
func buildTaskTree(n int, callCounts map[int]int) *explanation.FibTask {
	callCounts[n]++
	task := &explanation.FibTask{Name: fmt.Sprintf("fib(%d)", n)}
	if callCounts[n] > 1 {
		task.Name += fmt.Sprintf("#%d", callCounts[n])
	}
	if n > 2 {
		task.Children = []*explanation.FibTask{buildTaskTree(n-1, callCounts), buildTaskTree(n-2, callCounts)}
	}
	return task
}

// computeFib is the task function that the pool runs.
func (r *recorder) computeFib(w *poolWorker, task *explanation.FibTask) int {
	worker := r.recordStart(w, task)
	time.Sleep(stepDelay)
	var forks []stealing.Fork[*explanation.FibTask, int]
	for _, child := range task.Children {
		r.recordFork(worker, child)
		forks = append(forks, w.Fork(r.computeFib, child))
		time.Sleep(stepDelay)
	}
	sum := 0
	for i, fork := range slices.Backward(forks) {
		r.recordJoinStart(worker, task.Children[i])
		value := w.Join(fork)
		r.recordJoinEnd(worker, task.Children[i], value)
		sum += value
	}
	result := max(sum, 1) // a task without children is fib(1) or fib(2)
	r.recordReturn(worker, task, result)
	return result
}

// recordStart records that w has started task, and returns the worker number of w.
func (r *recorder) recordStart(w *poolWorker, task *explanation.FibTask) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	worker, wasBusy := r.workerNumbers[w]
	if !wasBusy {
		worker = r.allocateWorkerNumber()
		r.workerNumbers[w] = worker
	}
	task.StartedBy = worker
	r.states[worker-1].Stack = append(r.states[worker-1].Stack, task.Name)
	if task == r.trace.Root {
		r.addStep(worker, explanation.NoRule, "starts "+task.Name)
		return worker
	}
	owner := &r.states[task.ForkedBy-1]
	owner.Deque = slices.DeleteFunc(owner.Deque, func(name string) bool { return name == task.Name })
	switch {
	case task.ForkedBy == worker:
		r.addStep(worker, explanation.RulePopOwn, fmt.Sprintf("joins %s, and takes it from the tail of its own deque", task.Name))
	case !wasBusy:
		r.addStep(worker, explanation.RuleStealIdle, fmt.Sprintf("is idle, and steals %s from the head of worker %d's deque", task.Name, task.ForkedBy))
	default:
		r.retractWaitStep(worker)
		r.addStep(worker, explanation.RuleStealAtJoin, fmt.Sprintf("steals %s from the head of worker %d's deque, from inside its join", task.Name, task.ForkedBy))
	}
	return worker
}

func (r *recorder) recordFork(worker int, child *explanation.FibTask) {
	r.mu.Lock()
	defer r.mu.Unlock()
	child.ForkedBy = worker
	r.states[worker-1].Deque = append(r.states[worker-1].Deque, child.Name)
	r.addStep(worker, explanation.RuleFork, fmt.Sprintf("forks %s onto the tail of its deque", child.Name))
}

func (r *recorder) recordJoinStart(worker int, child *explanation.FibTask) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pendingJoins[worker] = append(r.pendingJoins[worker], child)
	r.addWaitStepIfBlocked(worker)
}

func (r *recorder) recordJoinEnd(worker int, child *explanation.FibTask, value int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	joins := r.pendingJoins[worker]
	r.pendingJoins[worker] = joins[:len(joins)-1]
	delete(r.waitStepIndex, worker)
	if child.StartedBy != worker {
		r.addStep(worker, explanation.NoRule, fmt.Sprintf("gets %s = %d from worker %d", child.Name, value, child.StartedBy))
	}
}

func (r *recorder) recordReturn(worker int, task *explanation.FibTask, result int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	task.Finished = true
	state := &r.states[worker-1]
	state.Stack = state.Stack[:len(state.Stack)-1]
	r.addStep(worker, explanation.NoRule, fmt.Sprintf("returns %s = %d", task.Name, result))
	if len(state.Stack) == 0 {
		maps.DeleteFunc(r.workerNumbers, func(_ *poolWorker, number int) bool { return number == worker })
	} else if task.ForkedBy != worker { // it stole task inside a join, and is now back at that join
		r.addWaitStepIfBlocked(worker)
	}
}

// allocateWorkerNumber returns the lowest number that no busy worker has.
func (r *recorder) allocateWorkerNumber() int {
	if index := slices.IndexFunc(r.states, func(s explanation.WorkerState) bool { return len(s.Stack) == 0 }); index >= 0 {
		return index + 1
	}
	r.states = append(r.states, explanation.WorkerState{})
	return len(r.states)
}

const waitSuffix = ", so it waits"

// addWaitStepIfBlocked adds a step if another worker is still running the task
// of the worker's innermost join.
func (r *recorder) addWaitStepIfBlocked(worker int) {
	joins := r.pendingJoins[worker]
	if task := joins[len(joins)-1]; task.StartedBy != 0 && !task.Finished {
		r.waitStepIndex[worker] = len(r.trace.Steps)
		r.addStep(worker, explanation.RuleWaitAtJoin, fmt.Sprintf("needs %s, which worker %d is running; its deque is empty", task.Name, task.StartedBy)+waitSuffix)
	}
}

// retractWaitStep corrects the wait step of a worker that stole a task instead of waiting.
func (r *recorder) retractWaitStep(worker int) {
	if index, ok := r.waitStepIndex[worker]; ok {
		s := &r.trace.Steps[index]
		s.Rule, s.Description = explanation.RuleEmptyDeque, strings.TrimSuffix(s.Description, waitSuffix)
		delete(r.waitStepIndex, worker)
	}
}

func (r *recorder) addStep(worker int, rule, description string) {
	s := explanation.Step{Worker: worker, Rule: rule, Description: description}
	for _, state := range r.states {
		s.States = append(s.States, explanation.WorkerState{Stack: slices.Clone(state.Stack), Deque: slices.Clone(state.Deque)})
	}
	r.trace.Steps = append(r.trace.Steps, s)
}
