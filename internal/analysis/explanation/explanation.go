// Package explanation has the records of the two runs that explain shows.
package explanation

import "time"

// The scheduling rules.
const (
	NoRule          = ""
	RuleFork        = "1"
	RuleStealIdle   = "2"
	RulePopOwn      = "3"
	RuleEmptyDeque  = "4"
	RuleWaitAtJoin  = "4a"
	RuleStealAtJoin = "4b"
)

// A FibTrace is the record of one run of fib. Workers are numbered from 1.
type FibTrace struct {
	Root        *FibTask
	WorkerLimit int
	Steps       []Step
	Result      int
}

// A FibTask is one call of fib.
type FibTask struct {
	Name     string // unique in the tree, such as "fib(2)#3"
	Children []*FibTask

	ForkedBy, StartedBy int // worker numbers, or 0 if that has not happened
	Finished            bool
}

// A Step is one action of one worker, with the state of every worker after it.
type Step struct {
	Worker      int
	Rule        string
	Description string
	States      []WorkerState // indexed by worker number - 1
}

// A WorkerState holds the names of one worker's tasks.
type WorkerState struct {
	Stack []string // outermost call first
	Deque []string // head first
}

// A Timeline is the record of one submitter running a few tasks on a pool.
type Timeline struct {
	Name, About, Design string // of the pool
	Workers, Queue      int
	SubmitInterval      time.Duration
	Tasks               []TaskRecord  // in order of submission
	Elapsed             time.Duration // until the last task ended
}

// A TaskRecord holds the times of one task, as offsets from the first Submit call.
type TaskRecord struct {
	SubmitCalled, SubmitReturned time.Duration
	Started, Ended               time.Duration
	Goroutine                    int // 0 is the submitter; the others are numbered in order of first use
}

// GetState returns the state of the worker at index, which is empty if it has not run yet.
func (s Step) GetState(index int) WorkerState {
	if index < len(s.States) {
		return s.States[index]
	}
	return WorkerState{}
}
