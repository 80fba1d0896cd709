package explain

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/poolbench/poolbench/impls"
)

// The parameters of the run that a Timeline shows.
const (
	timelineWorkers = 3
	timelineQueue   = 3                    // small, so that the queue fills
	submitInterval  = 2 * time.Millisecond // from the return of one Submit to the next call
	timelineTimeout = 10 * time.Second
)

// taskMilliseconds is the duration of each task. The durations differ so that the
// workers do not finish simultaneously.
var taskMilliseconds = [...]time.Duration{40, 60, 50, 30, 55, 35, 45, 30, 50, 40, 30, 35}

// A Timeline is the record of one submitter running a few tasks on a pool.
type Timeline struct {
	pool    impls.Impl
	tasks   []taskRecord  // in order of submission
	elapsed time.Duration // until the last task ended
}

// A taskRecord holds the times of one task, as offsets from the first Submit call.
type taskRecord struct {
	submitCalled, submitReturned time.Duration
	started, ended               time.Duration
	goroutine                    int // 0 is the submitter; the others are numbered in order of first use
}

// RecordTimeline runs the tasks on pool and returns their timeline. It returns an error if
// the pool rejects, loses or repeats a task, or exceeds timelineTimeout.
func RecordTimeline(ctx context.Context, pool impls.Impl) (Timeline, error) {
	r := &timelineRecorder{
		timeline:         Timeline{pool: pool, tasks: make([]taskRecord, len(taskMilliseconds))},
		goroutineNumbers: map[string]int{},
	}
	done := make(chan error, 1)
	go func() { done <- r.submitTasks() }()
	select {
	case <-ctx.Done():
		return Timeline{}, context.Cause(ctx)
	case <-time.After(timelineTimeout):
		return Timeline{}, fmt.Errorf("%s did not run %d short tasks and close within the timeout of %v", pool.Name, len(taskMilliseconds), timelineTimeout)
	case err := <-done:
		if err != nil {
			return Timeline{}, fmt.Errorf("%s: %w", pool.Name, err)
		}
	}
	return r.timeline, nil
}

type timelineRecorder struct {
	mu               sync.Mutex
	timeline         Timeline
	startTime        time.Time
	goroutineNumbers map[string]int // by goroutine ID
	startedCount     int            // includes repeated runs of a task
}

func (r *timelineRecorder) submitTasks() error {
	pool, err := r.timeline.pool.New(impls.Config{Workers: timelineWorkers, Queue: timelineQueue})
	if err != nil {
		return err
	}
	tasks := r.timeline.tasks
	r.goroutineNumbers[getGoroutineID()] = 0
	r.startTime = time.Now()
	for i := range tasks {
		r.recordTime(&tasks[i].submitCalled)
		if err := pool.Submit(func() { r.runTask(&tasks[i], taskMilliseconds[i]*time.Millisecond) }); err != nil {
			return fmt.Errorf("task %d was rejected: %w", i+1, err)
		}
		r.recordTime(&tasks[i].submitReturned)
		time.Sleep(submitInterval)
	}
	pool.Close()

	r.mu.Lock()
	defer r.mu.Unlock()
	endedCount := 0
	for _, task := range tasks {
		if task.ended > 0 {
			endedCount++
		}
		r.timeline.elapsed = max(r.timeline.elapsed, task.ended)
	}
	if r.startedCount != len(tasks) || endedCount != len(tasks) {
		return fmt.Errorf("each of %d tasks must run exactly once before Close returns, got %d started and %d ended", len(tasks), r.startedCount, endedCount)
	}
	return nil
}

func (r *timelineRecorder) recordTime(field *time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*field = time.Since(r.startTime)
}

func (r *timelineRecorder) runTask(task *taskRecord, duration time.Duration) {
	id := getGoroutineID()
	r.mu.Lock()
	if _, ok := r.goroutineNumbers[id]; !ok {
		r.goroutineNumbers[id] = len(r.goroutineNumbers)
	}
	task.goroutine, task.started = r.goroutineNumbers[id], time.Since(r.startTime)
	r.startedCount++
	r.mu.Unlock()
	time.Sleep(duration)
	r.recordTime(&task.ended)
}

// getGoroutineID parses the first line of the caller's stack trace: "goroutine 7 [running]:".
func getGoroutineID() string {
	var stack [64]byte
	return strings.Fields(string(stack[:runtime.Stack(stack[:], false)]))[1]
}
