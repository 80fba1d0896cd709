package subprocess

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls/pooltest"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/arrival"
	"github.com/poolbench/poolbench/internal/exec/proc"
	"github.com/poolbench/poolbench/internal/exec/runner"
	"github.com/poolbench/poolbench/internal/schema"
)

// ServeJob serves the Job on standard input, and writes its Result to the shared memory at
// path. The process must exit when it returns.
func ServeJob(available catalog.Catalog, path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	shared, _, err := mapSharedMemory(file)
	if err != nil {
		return err
	}
	_ = os.Remove(path) // where the system allows it, so that a kill leaves nothing behind
	var job Job
	if err := json.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return err
	}
	if err := proc.ContainChildren(); err != nil {
		return err
	}
	if !proc.DiesWithParent {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // ends when the parent does
			os.Exit(2)
		}()
	}
	runtime.GOMAXPROCS(int(job.Procs))
	pool, err := available.FindPoolForEntry(job.Entry)
	if err != nil {
		return err
	}
	if job.UseDefaults {
		pool.New = pool.NewDefault
	}
	if job.Probe != "" {
		finding, err := pooltest.Run(pool, job.Probe)
		return errors.Join(err, shared.writeResult(Result{Outcome: schema.Outcome{Status: schema.OK}, Finding: &finding}))
	}
	work, err := bench.Parse(job.Workload, available.Workloads)
	if err != nil {
		return err
	}
	traffic, err := arrival.OpenTraffic(job.Scenario, work) // never closed: tasks may still be running when the process ends
	if err != nil {
		return err
	}
	stopProfiles, err := startProfiles(job.Profiles)
	if err != nil {
		return err
	}
	benchmark := runner.Benchmark{
		Scenario: job.Scenario, Pool: pool, Work: traffic.Work, Speed: bench.Speed(job.CPUSpeed),
		Arrivals: traffic.Schedule, RecordDurations: job.RecordDurations, Ledger: &shared.ledger,
	}
	outcome := runBenchmark(benchmark, shared, getDeadlockTimeout(job, traffic))
	if err := stopProfiles(); err != nil {
		return err
	}
	// The result is written first, so that it stands if the check is killed at a limit.
	if err := shared.writeResult(Result{Outcome: outcome}); err != nil || !job.CheckWorkerLimit || outcome.Failed() {
		return err
	}
	if err := benchmark.CheckWorkerLimit(); err != nil {
		outcome.Status, outcome.Detail = schema.OverLimit, err.Error()
		return shared.writeResult(Result{Outcome: outcome})
	}
	return nil
}

// runBenchmark returns when the benchmark does, or when it is found to be deadlocked.
func runBenchmark(benchmark runner.Benchmark, shared *sharedMemory, deadlockTimeout time.Duration) schema.Outcome {
	m := newMeter(shared)
	benchmark.OnStart, benchmark.OnSubmitted, benchmark.OnFinish = m.start, m.poll, m.stop
	ended := make(chan schema.Outcome, 1)
	go func() {
		o := schema.Outcome{Status: schema.Crashed, Detail: "the pool called runtime.Goexit in its caller"}
		defer func() {
			if v := recover(); v != nil {
				panic(v)
			}
			ended <- o
		}()
		result, err := benchmark.Run()
		o = schema.Outcome{Status: getStatus(err), Latency: result.Latency, Completion: result.Completion, Usage: schema.Usage{Wall: result.Wall}}
		if err != nil {
			o.Detail = strings.TrimPrefix(strings.TrimPrefix(err.Error(), runner.ErrWrong.Error()+": "), runner.ErrTaskFailed.Error()+": ")
		}
	}()
	o := pollUntilDone(m, ended, deadlockTimeout)
	wall := o.Wall
	m.stop()
	o.Usage, o.Done = shared.usage, shared.ledger.CountCompleted()
	if o.Status == schema.OK {
		o.Wall = wall
	}
	if o.Status == schema.OK && o.Completion == nil {
		o.Done = shared.ledger.CountPlanned() // for a tree the ledger has an estimate
	}
	return o
}

func getStatus(err error) schema.Status {
	switch {
	case err == nil:
		return schema.OK
	case errors.Is(err, runner.ErrWrong):
		return schema.Wrong
	case errors.Is(err, runner.ErrTaskFailed):
		return schema.TaskFailed
	case errors.Is(err, errors.ErrUnsupported):
		return schema.Unsupported
	}
	return schema.Crashed
}
