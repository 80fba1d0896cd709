// Package runner times one pool on one scenario, in this process.
package runner

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/timer"
)

// ErrWrong marks a pool that refused, lost or repeated a task, or got a wrong answer.
var ErrWrong = errors.New("wrong")

// ErrTaskFailed marks an error that the workload's own task returned.
var ErrTaskFailed = errors.New("task failed")

// A Benchmark is one pool on one scenario.
type Benchmark struct {
	schema.Scenario
	Pool            impls.Impl
	Work            bench.Work
	Speed           bench.Speed
	Arrivals        arrival.Schedule // nil if the scenario is not paced
	RecordDurations bool

	Ledger *Ledger
	// OnStart runs just before the clock starts, also for each warm-up pass. OnSubmitted runs when the
	// last task has been submitted, and OnFinish just after the clock of the measured pass stops.
	OnStart, OnSubmitted, OnFinish func()
}

// Result is what a finished Benchmark measured.
type Result struct {
	Wall       time.Duration      // from before the pool was built until the last task finished
	BuildTime  time.Duration      // the part of Wall that building the pool took, if it is known
	Latency    *schema.Latency    // if the scenario is paced
	Completion *schema.Completion // if the scenario tracks completion
}

// active is the benchmark in progress. It is global so that a task's closure holds
// nothing but its number: 16 bytes, which the collector need not scan.
var active struct {
	_      [128]byte
	ledger *Ledger
	work   func(id uint64) // nil for noop
	finish func()
	_      [128]byte
	sync.Mutex
}

// runTask is the body of task id.
func runTask(id uint64) {
	if active.work != nil {
		active.work(id)
	}
	if active.ledger.recordTask(id) {
		active.finish()
	}
}

// recordFinished records a task that has ended in the ledger.
func recordFinished(id uint64) {
	if active.ledger.recordTask(id) {
		active.finish()
	}
}

// Run warms up if the scenario asks for that, and then runs the measured pass. The benchmarks
// of one process run one at a time. The error wraps ErrWrong, ErrTaskFailed or errors.ErrUnsupported where one applies.
func (r Benchmark) Run() (_ Result, err error) {
	active.Lock()
	defer active.Unlock()
	active.ledger, active.work = r.Ledger, nil
	if r.Work.Prepare != nil {
		if active.work, err = r.Work.Prepare(r.Speed); err != nil {
			return Result{}, fmt.Errorf("preparing %s: %w", r.Work.Spec, err)
		}
	}
	if r.Start == schema.Warm && r.Arrivals == nil { // a paced scenario has its Warmup among its tasks
		if r.Tasks, err = r.warmUp(); err != nil {
			return Result{}, err
		}
	}
	return r.runPass()
}

// runPass builds a pool, and times r.Tasks tasks on it.
func (r Benchmark) runPass() (result Result, err error) {
	r.Ledger.reset(r.Tasks)
	if r.Work.SetTaskCount != nil {
		r.Work.SetTaskCount(r.Tasks)
	}
	var start time.Duration
	startClock := func() {
		callIfSet(r.OnStart)
		start = timer.ReadClock()
	}
	stopped := make(chan time.Duration, 1)
	active.finish = sync.OnceFunc(func() {
		wall := timer.ReadClock() - start
		callIfSet(r.OnFinish)
		stopped <- wall
	})
	switch {
	case r.Work.Tree != nil:
		err = r.runTree(startClock)
	case r.usesBulkAPI():
		err = r.runBulk(startClock)
	default:
		result, err = r.runFlat(startClock)
	}
	if r.Work.GetError != nil && r.Work.GetError() != nil {
		return Result{}, fmt.Errorf("%w: %s", ErrTaskFailed, r.Work.GetError().Error())
	}
	if err != nil {
		return Result{}, err
	}
	result.Wall = <-stopped
	return result, nil
}

// getConfig resolves the default queue, so that a pool which reads Config.Queue gets the same bound as the others.
func (r Benchmark) getConfig() impls.Config {
	return impls.Config{Workers: int(r.Workers), Queue: int(cmp.Or(r.Queue, impls.DefaultQueue)), MaxWait: r.MaxWait}
}

func (r Benchmark) buildPool() (impls.Pool, error) {
	pool, err := r.Pool.New(r.getConfig())
	if err != nil {
		return nil, fmt.Errorf("building the pool: %w", err)
	}
	return r.addRequestAdmission(pool), nil
}

func callIfSet(hook func()) {
	if hook != nil {
		hook()
	}
}
