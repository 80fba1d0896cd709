//go:build !poolbench_no_pond

package libs

import (
	"errors"
	"strings"
	"testing"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/testwait"
)

// It cannot use synctest: Stop runs on pond's global pool, which would outlive the bubble.
func TestPondRejectsBlockedSubmittersWithErrClosed(t *testing.T) {
	pool, err := Pond.New(impls.Config{Workers: 1, Queue: 1})
	if err != nil {
		t.Fatal(err)
	}
	const capacity, submitters = 2, 18
	// The pool stays full until it has stopped, so it can accept none of the submitters.
	release := make(chan struct{})
	testwait.Call(t, "filling the pool", func() {
		for range capacity {
			if err := pool.Submit(func() { <-release }); err != nil {
				t.Errorf("Submit below capacity returned %v, expected nil", err)
			}
		}
	})
	results := make(chan error, submitters)
	for range submitters {
		go func() { results <- pool.Submit(func() {}) }()
	}
	testwait.Until(t, "blocked submitters", countBlockedSubmitters, submitters)
	go pool.Close()
	testwait.Until(t, "Stopped()", pool.(pondPool).pool.Stopped, true)
	close(release)
	for range submitters {
		if err := testwait.Receive(t, "blocked Submit", results); !errors.Is(err, impls.ErrClosed) {
			t.Errorf("blocked Submit returned %v, expected ErrClosed", err)
		}
	}
}

// countBlockedSubmitters reads the goroutines' stacks, because pond does not report that count.
func countBlockedSubmitters() int64 {
	return countGoroutines(func(stack string) bool {
		return strings.Contains(stack, "[select") && strings.Contains(stack, "pondPool.Submit")
	})
}
