package explain

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/explanation"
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

// RecordTimeline runs the tasks on pool and returns their timeline. It returns an error if
// the pool rejects, loses or repeats a task, or exceeds timelineTimeout.
func RecordTimeline(ctx context.Context, pool impls.Impl) (explanation.Timeline, error) {
	r := &timelineRecorder{
		timeline: explanation.Timeline{
			Name: pool.Name, About: pool.About, Design: cmp.Or(pool.Design, queueDescriptions[pool.Queue]),
			Workers: timelineWorkers, Queue: timelineQueue, SubmitInterval: submitInterval, Tasks: make([]explanation.TaskRecord, len(taskMilliseconds)),
		},
		goroutineNumbers: map[string]int{},
	}
	done := make(chan error, 1)
	go func() { done <- r.submitTasks(pool) }()
	select {
	case <-ctx.Done():
		return explanation.Timeline{}, context.Cause(ctx)
	case <-time.After(timelineTimeout):
		return explanation.Timeline{}, fmt.Errorf("%s did not run %d short tasks and close within the timeout of %v", pool.Name, len(taskMilliseconds), timelineTimeout)
	case err := <-done:
		if err != nil {
			return explanation.Timeline{}, fmt.Errorf("%s: %w", pool.Name, err)
		}
	}
	return r.timeline, nil
}

type timelineRecorder struct {
	mu               sync.Mutex
	timeline         explanation.Timeline
	startTime        time.Time
	goroutineNumbers map[string]int // by goroutine ID
	startedCount     int            // includes repeated runs of a task
}

func (r *timelineRecorder) submitTasks(impl impls.Impl) error {
	pool, err := impl.New(impls.Config{Workers: timelineWorkers, Queue: timelineQueue})
	if err != nil {
		return err
	}
	tasks := r.timeline.Tasks
	r.goroutineNumbers[getGoroutineID()] = 0
	r.startTime = time.Now()
	for i := range tasks {
		r.recordTime(&tasks[i].SubmitCalled)
		if err := pool.Submit(func() { r.runTask(&tasks[i], taskMilliseconds[i]*time.Millisecond) }); err != nil {
			return fmt.Errorf("task %d was rejected: %w", i+1, err)
		}
		r.recordTime(&tasks[i].SubmitReturned)
		time.Sleep(submitInterval)
	}
	pool.Close()

	r.mu.Lock()
	defer r.mu.Unlock()
	endedCount := 0
	for _, task := range tasks {
		if task.Ended > 0 {
			endedCount++
		}
		r.timeline.Elapsed = max(r.timeline.Elapsed, task.Ended)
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

func (r *timelineRecorder) runTask(task *explanation.TaskRecord, duration time.Duration) {
	id := getGoroutineID()
	r.mu.Lock()
	if _, ok := r.goroutineNumbers[id]; !ok {
		r.goroutineNumbers[id] = len(r.goroutineNumbers)
	}
	task.Goroutine, task.Started = r.goroutineNumbers[id], time.Since(r.startTime)
	r.startedCount++
	r.mu.Unlock()
	time.Sleep(duration)
	r.recordTime(&task.Ended)
}

// getGoroutineID parses the first line of the caller's stack trace: "goroutine 7 [running]:".
func getGoroutineID() string {
	var stack [64]byte
	return strings.Fields(string(stack[:runtime.Stack(stack[:], false)]))[1]
}

// queueDescriptions are for a pool that has no Design.
var queueDescriptions = map[impls.QueueKind]string{
	impls.BoundedQueue:   "Tasks wait in a bounded queue, and once that is full, Submit does.",
	impls.NoQueue:        "It has no queue: if no worker is free, Submit waits for one.",
	impls.UnboundedQueue: "Its queue has no bound, so Submit never waits, and memory grows with the backlog.",
	impls.CallerQueue:    "Its call waits until the task has run, so it is given a caller for each worker, and they are fed from a queue.",
}
