//go:build !poolbench_no_ants

package libs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/testwait"
)

func TestAntsMultiSplitsWorkersEvenly(t *testing.T) {
	for workers, expected := range map[int]int{1: 1, 2: 1, 9: 1, 10: 2, 20: 4, 64: 8, 100: 10, 101: 1, 10_000: 10} {
		if actual := countAntsPools(workers, antsMinPoolSize); actual != expected {
			t.Errorf("pool count for %d workers = %d, expected %d", workers, actual, expected)
		}
	}
}

func TestAntsMultiRejectsOnlyWhenEveryWorkerIsBusy(t *testing.T) {
	for _, workers := range []int{2, 20, 100} {
		t.Run(fmt.Sprint("workers=", workers), func(t *testing.T) {
			built, err := Rejecting[AntsMulti.Name].New(impls.Config{Workers: workers})
			if err != nil {
				t.Fatal(err)
			}
			pool := built.(antsRetryingPool)
			release := make(chan struct{})
			defer testwait.Call(t, "Close", pool.Close)
			defer close(release)
			blockingTask := func() { <-release }

			// One worker in each pool runs a task that ends on demand.
			releaseOne := make([]chan struct{}, pool.poolCount)
			for index := range workers {
				task := blockingTask
				if index < pool.poolCount {
					releaseOne[index] = make(chan struct{})
					task = func() {
						select {
						case <-releaseOne[index]:
						case <-release:
						}
					}
				}
				if err := pool.TrySubmit(task); err != nil {
					t.Fatalf("TrySubmit with %d busy workers returned %v, expected nil", index, err)
				}
			}
			// Descending order, so that the idle worker is not in the round robin's next pool.
			for index := pool.poolCount - 1; index >= 0; index-- {
				if err := pool.TrySubmit(blockingTask); !errors.Is(err, impls.ErrFull) {
					t.Fatalf("TrySubmit with every worker busy returned %v, expected ErrFull", err)
				}
				close(releaseOne[index])
				testwait.Until(t, "idle workers", countIdleAntsWorkers, 1)
				if err := pool.TrySubmit(blockingTask); err != nil {
					t.Fatalf("TrySubmit with an idle worker in pool %d returned %v, expected nil", index, err)
				}
			}
		})
	}
}

// countIdleAntsWorkers reads the goroutines' stacks, because ants does not report that count.
func countIdleAntsWorkers() int64 {
	return countGoroutines(func(stack string) bool {
		return strings.Contains(stack, "[chan receive") && strings.Contains(stack, "(*goWorker).run") && !strings.Contains(stack, "_test.go")
	})
}
