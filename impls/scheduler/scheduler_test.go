package scheduler_test

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/scheduler"
	"github.com/poolbench/poolbench/internal/testwait"
)

func ExamplePool_SubmitSlot() {
	pool, _ := scheduler.New(impls.Config{Workers: 2})
	defer pool.Close()
	slots, release := make(chan int), make(chan struct{})
	_ = pool.SubmitSlot(func(slot int) { slots <- slot; <-release })
	fmt.Println("a long task holds slot", <-slots, "with", pool.InUse(), "in use")
	for range 2 {
		_ = pool.SubmitSlot(func(slot int) { slots <- slot })
		fmt.Println("a short one runs on slot", <-slots)
	}
	close(release)
	// Output:
	// a long task holds slot 0 with 1 in use
	// a short one runs on slot 1
	// a short one runs on slot 1
}

func TestNoTwoTasksShareASlot(t *testing.T) {
	pool, err := scheduler.New(impls.Config{Workers: 4})
	if err != nil {
		t.Fatal(err)
	}
	const tasks = 5000
	var tasksInSlot [4]atomic.Int64
	var finished atomic.Int64
	task := func(slot int) {
		if actual := tasksInSlot[slot].Add(1); actual != 1 {
			t.Errorf("tasks in slot %d = %d, expected 1", slot, actual)
		}
		runtime.Gosched()
		tasksInSlot[slot].Add(-1)
		finished.Add(1)
	}
	for range tasks { // fewer than the default queue holds, so SubmitSlot does not block
		if err := pool.SubmitSlot(task); err != nil {
			t.Fatal(err)
		}
	}
	testwait.Until(t, "finished tasks", finished.Load, tasks)
	testwait.Call(t, "Close", pool.Close)
	if actual := pool.InUse(); actual != 0 {
		t.Errorf("InUse() after Close = %d, expected 0", actual)
	}
}
