//go:build !poolbench_no_gopkgz

package libs

import (
	"fmt"
	"sync"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestPkgzRunsOneTaskBeforeClose(t *testing.T) {
	pool, err := GoPkgz.New(impls.Config{Workers: 2})
	if err != nil {
		t.Fatal(err)
	}
	finished := make(chan struct{})
	if err := pool.Submit(func() { close(finished) }); err != nil {
		t.Fatalf("Submit returned %v, expected nil", err)
	}
	testwait.Receive(t, "the only task", finished)
	testwait.Call(t, "Close", pool.Close)
}

func TestBatchingPkgzRunsEachTaskOnceForConcurrentSubmitters(t *testing.T) {
	const workers, submitters, taskCount = 3, 8, 5003
	for _, queue := range []int{1, 18, impls.DefaultQueue} {
		t.Run(fmt.Sprint("queue=", queue), func(t *testing.T) {
			pool, err := Batching[GoPkgz.Name].New(impls.Config{Workers: workers, Queue: queue})
			if err != nil {
				t.Fatal(err)
			}
			recorder := newCallRecorder(workers, taskCount)
			var submitting sync.WaitGroup
			for first := range submitters {
				submitting.Go(func() {
					for index := first; index < taskCount; index += submitters {
						if err := pool.Submit(func() { recorder.recordCall(index) }); err != nil {
							t.Errorf("Submit returned %v, expected nil", err)
						}
					}
				})
			}
			testwait.Call(t, "Submit", submitting.Wait)
			testwait.Call(t, "Close", pool.Close)
			recorder.assertCalls(t)
		})
	}
}
