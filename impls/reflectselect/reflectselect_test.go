package reflectselect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/reflectselect"
	"github.com/poolbench/poolbench/internal/testwait"
)

func ExampleNewWorkers() {
	pool, _ := reflectselect.NewWorkers(1, func(int) reflectselect.Worker[string, string] {
		jobs := 0
		return reflectselect.Worker[string, string]{
			Initialize: func() { fmt.Println("connecting") },
			Process:    func(s string) string { jobs++; return strings.ToUpper(s) },
			Terminate:  func() { fmt.Println("disconnecting after", jobs, "job") },
		}
	})
	fmt.Println(pool.Process("hello"))
	pool.Close()
	fmt.Println(pool.Process("late"))
	// Output:
	// connecting
	// HELLO <nil>
	// disconnecting after 1 job
	//  pool is closed
}

func TestProcessSkipsWorkerThatIsNotReady(t *testing.T) {
	pool, err := reflectselect.NewWorkers(2, func(i int) reflectselect.Worker[int, int] {
		return reflectselect.Worker[int, int]{
			Process: func(int) int { return i },
			Ready: func(ctx context.Context) {
				if i == 0 {
					<-ctx.Done()
				}
			},
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer testwait.Call(t, "Close", pool.Close)
	testwait.Call(t, "100 calls of Process", func() {
		for range 100 {
			if worker, err := pool.Process(0); worker != 1 || err != nil {
				t.Errorf("Process returned worker %d and error %v, expected 1 and nil", worker, err)
				return
			}
		}
	})
}

func TestConstructorsRejectInvalidArguments(t *testing.T) {
	if _, err := reflectselect.New(impls.Config{Workers: reflectselect.MaxWorkers + 1}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("New with MaxWorkers+1 returned %v, expected ErrUnsupported", err)
	}
	if _, err := reflectselect.NewFunc[int, int](2, nil); err == nil {
		t.Error("NewFunc with a nil function returned nil, expected an error")
	}
}

func TestCloseRejectsCallerWaitingForReadyWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := reflectselect.NewWorkers(1, func(int) reflectselect.Worker[int, int] {
			return reflectselect.Worker[int, int]{Process: func(int) int { return 1 }, Ready: func(ctx context.Context) { <-ctx.Done() }}
		})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, err = pool.Process(0) }()
		synctest.Wait()
		testwait.Call(t, "Close with a waiting caller", pool.Close)
		synctest.Wait()
		if !errors.Is(err, impls.ErrClosed) {
			t.Errorf("Process returned %v, expected ErrClosed", err)
		}
	})
}
