package stealing

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/testwait"
)

var (
	soak      = flag.Duration("soak", 0, "keep TestStress going for this long")
	firstSeed = flag.Uint64("seed", 0, "the seed of TestStress's first pool")
)

// A path is a branch that only contention or timing brings about.
type path int

const (
	idleSteal path = iota
	joinSteal
	blockedSubmitter
	blockedTask
	waitingLoop
	timedOut
	rejected
	refusedAsClosed
	returnedUnstarted
	paths
)

var pathNames = [paths]string{
	"steals when idle", "steals in a join", "submitters seen blocked", "tasks seen blocked", "loops seen waiting",
	"calls that timed out", "calls that were rejected", "calls that found the pool closed", "tasks returned by Shutdown",
}

type pathCounts struct {
	paths [paths]atomic.Int64
	tasks atomic.Int64
}

// TestStress mixes every call on pools of many shapes, in real time. Which contested
// paths run then depends on the machine, so it only logs their counts.
func TestStress(t *testing.T) {
	defer goleak.VerifyNone(t)
	var seen pathCounts
	pools := uint64(0)
	for start := time.Now(); !t.Failed() && (pools < 40 || time.Since(start) < *soak); pools++ {
		testwait.Call(t, fmt.Sprint("seed ", *firstSeed+pools), func() { runStress(t, *firstSeed+pools, &seen, runtime.Gosched) })
	}
	t.Logf("%d pools, %d tasks, forks and calls", pools, seen.tasks.Load())
	for p, name := range pathNames {
		t.Logf("%d %s", seen.paths[p].Load(), name)
	}
}

// TestStressReachesEveryPath runs the same mix in fake time. Tasks sleep there, so
// deadlines expire and time slices end however fast or loaded the machine is.
func TestStressReachesEveryPath(t *testing.T) {
	var seen pathCounts
	for seed := uint64(0); seed < 12 && !t.Failed(); seed++ {
		testwait.Call(t, fmt.Sprint("seed ", seed), func() {
			synctest.Test(t, func(t *testing.T) {
				runStress(t, seed, &seen, func() { time.Sleep(50 * time.Microsecond) })
				time.Sleep(time.Second) // lets the pool's timers fire before the bubble ends
			})
		})
	}
	for p, name := range pathNames {
		if seen.paths[p].Load() == 0 {
			t.Errorf("%s = 0, expected at least 1", name)
		}
	}
}

// A stressRun is one pool under stress.
type stressRun struct {
	*testing.T
	name       string
	pool       *Pool
	seen       *pathCounts
	pauseTask  func() // called in every fourth task
	reduces    bool
	maxWorkers int
	running    atomic.Int64
	closing    atomic.Bool
	inTask     sync.Map                          // the Workers that are inside a task
	balance    [callers * callsEach]atomic.Int32 // by task: runs, less acceptances
}

const callers, callsEach = 4, 150

func runStress(t *testing.T, seed uint64, seen *pathCounts, pauseTask func()) {
	random := rand.New(rand.NewPCG(seed, 1))
	cfg := impls.Config{Workers: 1 + random.IntN(6), Queue: []int{impls.Unbuffered, 1, 3, 16, 200, 3000}[random.IntN(6)]}
	if seed%4 == 2 {
		cfg.MaxWait = 200 * time.Microsecond
	}
	pool, _ := New(cfg)
	pool.OnPanic(func(p *PanicError) {
		if p.Value != errPlanted { //nolint:errorlint // nothing wraps it
			t.Errorf("seed %d: %v", seed, p)
		}
	})
	r := &stressRun{T: t, name: fmt.Sprintf("seed %d, %+v", seed, cfg), pool: pool, seen: seen, pauseTask: pauseTask, reduces: seed%2 == 1, maxWorkers: cfg.Workers}
	nests := seed%3 != 0 // a pool whose tasks nest is seldom contended

	var busy sync.WaitGroup
	closeAt := random.IntN(2 * len(r.balance)) // half the pools close early
	grace := []time.Duration{0, 100 * time.Microsecond, time.Hour}[random.IntN(3)]
	for c := range callers {
		busy.Go(func() {
			for i := c * callsEach; i < (c+1)*callsEach; i++ {
				if i == closeAt {
					r.shutDown(grace)
				}
				if seed%5 == 3 && i%16 == 0 {
					r.checkError(pool.Resize(1 + i/16%cfg.Workers))
				}
				r.submit(i, nests)
			}
		})
		busy.Go(func() {
			for i := range 4 {
				r.runRequest(c+2*i, 5+c, nests)
			}
		})
	}
	if cfg.Queue > 1000 {
		busy.Go(r.runBacklog)
	}
	busy.Wait()
	r.closing.Store(true)
	pool.Close()
	for i := range r.balance {
		if n := r.balance[i].Load(); n != 0 {
			t.Errorf("%s: task %d ran %+d times more than it was accepted", r.name, i, n)
		}
	}
	if stats := pool.Stats(); stats.Running+stats.Queued+stats.Blocked != 0 || pool.state.Load() != int64(pool.getWorkerCount()) || pool.blockedTasks.Load() != 0 || pool.waitingTasks.Load() != 0 || pool.arrivedRequests != pool.startedRequests.Load() {
		t.Errorf("%s: closed with %+v and state %#x, expected an idle pool", r.name, stats, pool.state.Load())
	}
}

var errPlanted = errors.New("planted")

// checkError accepts no error, any of allowed, and ErrClosed once the pool is closing.
func (r *stressRun) checkError(err error, allowed ...error) {
	switch {
	case err == nil:
	case errors.Is(err, impls.ErrClosed) && r.closing.Load():
		r.seen.paths[refusedAsClosed].Add(1)
	case errors.Is(err, ErrFull) && r.pool.maxWait > 0:
	case !slices.ContainsFunc(allowed, func(e error) bool { return errors.Is(err, e) }):
		r.Errorf("%s: got %v", r.name, err)
	case errors.Is(err, context.DeadlineExceeded):
		r.seen.paths[timedOut].Add(1)
	case errors.Is(err, ErrFull):
		r.seen.paths[rejected].Add(1)
	}
}

// runTask is the body of every task. It checks the limit, and notes what is going on.
func (r *stressRun) runTask() {
	p := r.pool
	if n := r.running.Add(1); n > int64(r.maxWorkers) {
		r.Errorf("%s: %d running", r.name, n)
	}
	if r.seen.tasks.Add(1)%4 == 0 {
		r.pauseTask()
	}
	if p.submitters.hasAny() {
		r.seen.paths[blockedSubmitter].Add(1)
	}
	if p.blockedTasks.Load() > 0 {
		r.seen.paths[blockedTask].Add(1)
	}
	r.running.Add(-1)
}

func (r *stressRun) shutDown(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	r.closing.Store(true)
	err := r.pool.Shutdown(ctx)
	r.checkError(err, context.DeadlineExceeded)
	if late, ok := errors.AsType[*ShutdownError](err); ok {
		r.pool.Close() // so that the tasks have the limit to themselves
		for _, task := range late.Unstarted {
			r.seen.paths[returnedUnstarted].Add(1)
			var one sync.WaitGroup
			one.Add(1)
			go func() {
				defer one.Done()
				defer func() { _ = recover() }() // some panic on purpose
				task()
			}()
			one.Wait()
		}
	}
}

// submit submits task i in one of the three ways.
func (r *stressRun) submit(i int, nests bool) {
	task := func() {
		r.balance[i].Add(1)
		r.runTask()
		switch {
		case i%37 == 0:
			runtime.Goexit()
		case i%41 == 0:
			panic(errPlanted)
		case i%43 == 0 && nests:
			r.runRequest(i/43, 3, false)
		case i%7 == 0 && nests:
			r.checkError(r.pool.Submit(r.runTask))
		}
	}
	var err error
	switch i % 5 {
	case 0:
		err = r.pool.TrySubmit(task)
		r.checkError(err, ErrFull)
	case 1:
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Microsecond)
		defer cancel()
		err = r.pool.SubmitContext(ctx, task)
		r.checkError(err, context.DeadlineExceeded)
	default:
		err = r.pool.Submit(task)
		r.checkError(err)
	}
	if err == nil {
		r.balance[i].Add(-1)
	}
}

// runBacklog makes the queue long enough for the workers to spread over it, and then a group long enough for Go to block.
func (r *stressRun) runBacklog() {
	for range 4000 {
		r.checkError(r.pool.Submit(func() {}))
	}
	group, _ := r.pool.Group(context.Background())
	calls := make([]int, 4000)
	for i := range calls {
		group.Go(func() error { calls[i]++; return nil })
	}
	err := group.Wait()
	r.checkError(err)
	r.checkCalls(calls, err)
}

func (r *stressRun) checkCalls(calls []int, err error) {
	if slices.Max(calls) > 1 || err == nil && slices.Min(calls) == 0 {
		r.Errorf("%s: from %d to %d calls of each, with error %v", r.name, slices.Min(calls), slices.Max(calls), err)
	}
}

// runRequest does 2^depth pieces of work in the given one of several ways.
func (r *stressRun) runRequest(api, depth int, nests bool) {
	if r.pool.waitingTasks.Load() > 0 {
		r.seen.paths[waitingLoop].Add(1)
	}

	ctx := context.Background()
	calls := make([]int, 1<<depth)
	body := func(i int) error {
		calls[i]++
		r.runTask()
		if nests && i%29 == 0 {
			r.runRequest(api+i, 2, false)
		}
		return ctx.Err()
	}
	indexes := func(yield func(int) bool) {
		for i := 0; i < len(calls) && yield(i); i++ {
		}
	}
	var err error
	switch api % 9 {
	case 7:
		err = ForSeq(ctx, r.pool, indexes, func(_ context.Context, i int) error { return body(i) })
		r.checkError(err)
	case 8:
		expected := 0
		for actual, resultErr := range MapSeq(ctx, r.pool, indexes, func(_ context.Context, i int) (int, error) { return i, body(i) }) {
			if err = resultErr; err == nil && actual != expected {
				r.Errorf("%s: MapSeq yielded %d, expected %d", r.name, actual, expected)
			}
			expected++
		}
		r.checkError(err)
	case 5:
		ctx, cancel := context.WithTimeout(ctx, time.Duration(depth)*20*time.Microsecond)
		defer cancel()
		err = r.runAdmittedGroup(ctx, len(calls), body)
		r.checkError(err, ErrFull, context.DeadlineExceeded)
	case 0, 6:
		group, _ := r.pool.Group(ctx)
		if api%9 == 6 {
			group.SetLimit(1 + depth%2)
		}
		for i := range calls {
			group.Go(func() error { return body(i) })
		}
		err = group.Wait()
		r.checkError(err)
	case 1:
		err = For(ctx, r.pool, len(calls), body)
		r.checkError(err)
	case 2:
		ctx, cancel := context.WithTimeout(ctx, time.Duration(depth)*100*time.Microsecond)
		defer cancel()
		_, err = Map(ctx, r.pool, make([]int, 2*len(calls)), r.failAfter(len(calls)))
		r.checkError(err, context.DeadlineExceeded, errPlanted)
		if err == nil {
			r.Errorf("%s: Map lost its error", r.name)
		}
	default:
		got, err := Run(r.pool, r.visitTree, stressNode{depth: depth, nests: nests})
		r.checkError(err)
		if err == nil && got != len(calls) {
			r.Errorf("%s: a tree of %d leaves gave %d", r.name, len(calls), got)
		}
		return
	}
	r.checkCalls(calls, err)
}

func (r *stressRun) runAdmittedGroup(ctx context.Context, count int, body func(int) error) error {
	group, _, err := r.pool.TryGroup(ctx)
	if err != nil {
		return err
	}
	for i := range count {
		if task := func() error { return body(i) }; i%3 != 0 || !group.TryGo(task) {
			group.Go(task)
		}
	}
	return group.Wait()
}

func (r *stressRun) failAfter(calls int) func(int) (int, error) {
	var made atomic.Int64
	return func(int) (int, error) {
		r.runTask()
		if made.Add(1) > int64(calls) {
			return 0, errPlanted
		}
		return 0, nil
	}
}

type stressNode struct {
	depth  int
	nests  bool
	forker *Worker[stressNode, int]
}

func (r *stressRun) visitTree(w *Worker[stressNode, int], n stressNode) int {
	if _, inside := r.inTask.LoadOrStore(w, true); !inside {
		defer r.inTask.Delete(w)
		if n.forker != nil {
			r.seen.paths[idleSteal].Add(1)
		}
	} else if n.forker != w {
		r.seen.paths[joinSteal].Add(1)
	}
	r.runTask()
	if n.depth == 0 {
		return 1
	}
	if n.nests && n.depth == 5 {
		r.runRequest(int(r.seen.tasks.Load()), 2, false)
	}
	child := stressNode{n.depth - 1, n.nests, w}
	if r.reduces && n.depth%4 == 3 {
		child.depth = n.depth - 3
		return w.Reduce(&Loop[stressNode, int]{
			Body:    func(w *Worker[stressNode, int], n stressNode, _ int) int { return r.visitTree(w, n) },
			Combine: func(a, b int) int { return a + b },
		}, child, 8)
	}
	if n.depth == 2 && !w.ShouldFork() {
		return r.visitTree(w, child) + r.visitTree(w, child)
	}
	a, b := w.Fork(r.visitTree, child), w.Fork(r.visitTree, child)
	if n.depth%3 == 0 {
		return w.Join(a) + w.Join(b)
	}
	return w.Join(b) + w.Join(a)
}
