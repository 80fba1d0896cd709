// Package impls defines the interfaces that the benchmarked pools implement. Each strategy
// is a package below it that imports only this one and the standard library.
package impls

import (
	"errors"
	"fmt"
	"reflect"
	"time"
)

// A Pool runs tasks. Its methods are safe for concurrent use.
type Pool interface {
	// Submit passes task to the pool, and blocks while the pool is full.
	// It returns ErrClosed once Close has begun.
	Submit(task func()) error
	// Close returns when every accepted task has finished, so a task must
	// not call it.
	Close()
}

// A Waiter is a Pool with a submit-and-wait of its own.
type Waiter interface {
	// SubmitWait runs task in the pool and returns when it has finished.
	SubmitWait(task func()) error
}

// A TrySubmitter is a Pool that can reject a task rather than block.
type TrySubmitter interface {
	// TrySubmit is Submit that never blocks. It returns ErrFull if the pool is full.
	TrySubmit(task func()) error
}

// A RequestSubmitter is a Pool that admits or refuses all the tasks of a request together.
type RequestSubmitter interface {
	// TrySubmitAll accepts every task, or returns ErrFull and runs none. It refuses a request
	// when a single task would be refused, and may block while the rest of an admitted one are queued.
	TrySubmitAll(tasks []func()) error
}

// The errors of Submit and TrySubmit.
var (
	ErrFull    = errors.New("pool is full")
	ErrClosed  = errors.New("pool is closed")
	ErrNilTask = errors.New("task is nil")
)

// The default and the limits of a Config.
const (
	DefaultQueue = 8192
	MaxWorkers   = 10_000_000
	MaxQueue     = 100_000_000
)

// Unbuffered is the Config.Queue of a pool in which no task waits: Submit returns
// only once a worker has taken the task.
const Unbuffered = -1

// Config sizes a pool.
type Config struct {
	Workers int // maximum number of running tasks
	Queue   int // maximum number of queued tasks; 0 means DefaultQueue, and Unbuffered allows none
	// MaxWait bounds the queue in time: work that would wait longer to start is refused with
	// ErrFull when it is submitted. 0 means no bound. Only a pool whose Impl has HasMaxWait honours it.
	MaxWait time.Duration
}

// Validate reports a field that is out of range.
func (c Config) Validate() error {
	if c.Workers < 1 || c.Workers > MaxWorkers {
		return fmt.Errorf("workers must be from 1 to %d, got %d", MaxWorkers, c.Workers)
	}
	if c.Queue != Unbuffered && (c.Queue < 0 || c.Queue > MaxQueue) {
		return fmt.Errorf("queue must be from 0 to %d, or impls.Unbuffered, got %d", MaxQueue, c.Queue)
	}
	if c.MaxWait < 0 {
		return fmt.Errorf("MaxWait must be at least 0, got %v", c.MaxWait)
	}
	return nil
}

// QueueSize is the number of tasks that may wait, which is 0 for Unbuffered.
func (c Config) QueueSize() int {
	switch c.Queue {
	case 0:
		return DefaultQueue
	case Unbuffered:
		return 0
	}
	return c.Queue
}

// An Impl is a named way to build a Pool. Only Name and New are required. New
// wraps [errors.ErrUnsupported] for a valid Config that the design cannot serve.
type Impl struct {
	Name string
	New  func(Config) (Pool, error)
	// NewDefault is New without the Options, so that check can show what those change.
	NewDefault func(Config) (Pool, error)
	// RunLoop, if set, runs a whole loop through the pool's own bulk API, on Config.Workers
	// workers, and returns when every call has. Without it, each index is submitted.
	RunLoop func(Config, Loop) error
	// RunStream is RunLoop for a sequence, through the pool's own API for typed values. Without it, each value is submitted.
	RunStream func(Config, Stream) error

	About         string    // one line for the list of pools and for reports
	Design        string    // a few sentences, for explain
	Module        string    // the library's module path, which gives its version
	Options       string    // what its adapter sets beyond the worker limit, shown beside its results; empty for the library's defaults
	Forks         string    // what its Walk calls or sets, shown beside its results on trees
	Loops         string    // what its RunLoop calls or sets, shown beside its results on loops
	Streams       string    // the same for its RunStream
	Requests      string    // what its TrySubmitAll calls; empty if it is no RequestSubmitter
	Usage         Usage     // how a program builds it, for advise
	Baseline      bool      // not a pool: shown beside the others, but never ranked
	NoWorkerLimit bool      // Config.Workers has no effect
	HasMaxWait    bool      // Config.MaxWait has an effect
	Queue         QueueKind // how the pool uses Config.Queue
}

// Usage is Go source for a pool.
type Usage struct {
	Imports []string
	// Code is statements that build a pool from the constants workers and queue, run task in it, and
	// wait. If blank lines separate those three parts, advise can turn them into code for a service.
	Code string
	// Rejecting is Code that calls reject rather than block. It is empty if the pool cannot.
	Rejecting string
	NoQueue   string // the value of queue that means none, if that is not 0
	// BuildWithMaxWait is the first part of Code for a pool that HasMaxWait, with the constant maxWait too.
	BuildWithMaxWait string
	// SubmitRequest, if set, is statements that either have run(index) called for each index below count, or execute "return 0".
	SubmitRequest string
}

// StrategyUsage is the Usage of the strategy in package name, with that constructor.
// Its Rejecting is for a strategy that is a TrySubmitter.
func StrategyUsage(name, constructor string) Usage {
	path := reflect.TypeFor[Config]().PkgPath()
	build := "pool, err := " + name + "." + constructor + "(impls.Config{Workers: workers, Queue: queue})\nif err != nil {\npanic(err)\n}\n"
	return Usage{
		Imports:   []string{path, path + "/" + name},
		Code:      build + "\n_ = pool.Submit(task)\n\npool.Close()",
		Rejecting: build + "\nif pool.TrySubmit(task) != nil {\nreject()\n}\n\npool.Close()",
		NoQueue:   "impls.Unbuffered",
	}
}

// QueueKind says where tasks wait when every worker is busy.
type QueueKind int

// The kinds of queue.
const (
	BoundedQueue   QueueKind = iota // Config.Queue tasks wait, then Submit does
	NoQueue                         // tasks never wait inside the pool
	UnboundedQueue                  // any number of tasks wait
	CallerQueue                     // the pool is synchronous, and [Callers] queues for it
)

func (k QueueKind) String() string {
	return [...]string{"bounded", "none", "unbounded", "via callers"}[k]
}

// Constructor turns a function that returns a concrete pool into an Impl.New.
func Constructor[P Pool](build func(Config) (P, error)) func(Config) (Pool, error) {
	return func(cfg Config) (Pool, error) {
		pool, err := build(cfg)
		if err != nil {
			return nil, err
		}
		return pool, nil
	}
}
