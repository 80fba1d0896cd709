package stealing_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

func Example() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	var sum atomic.Int64
	for i := range int64(100) {
		_ = pool.Submit(func() { sum.Add(i) })
	}
	pool.Close()
	fmt.Println(sum.Load())
	// Output: 4950
}

// Tasks may submit and wait for tasks of their own pool, however small it is.
func Example_nested() {
	pool, _ := stealing.New(impls.Config{Workers: 1, Queue: 1})
	defer pool.Close()
	group, ctx := pool.Group(context.Background())
	var pages atomic.Int64
	var crawl func(depth int) error
	crawl = func(depth int) error {
		pages.Add(1)
		for link := 0; depth > 0 && link < 3; link++ {
			group.Go(func() error { return crawl(depth - 1) })
		}
		return ctx.Err()
	}
	group.Go(func() error { return crawl(4) })
	fmt.Println(group.Wait(), pages.Load())
	// Output: <nil> 121
}

func ExamplePool_Group() {
	pool, _ := stealing.New(impls.Config{Workers: 4}) // one limit for all requests
	defer pool.Close()
	group, ctx := pool.Group(context.Background())
	group.Go(func() error { return errors.New("no such user") })
	group.Go(func() error { <-ctx.Done(); return ctx.Err() })
	fmt.Println(group.Wait())
	// Output: no such user
}

func ExampleMap() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	defer pool.Close()
	fmt.Println(stealing.Map(context.Background(), pool, []string{"3", "1", "4"}, strconv.Atoi))
	// Output: [3 1 4] <nil>
}

func ExamplePool_Shutdown() {
	pool, _ := stealing.New(impls.Config{Workers: 1})
	started, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	_ = pool.Submit(func() { close(started); <-release })
	_ = pool.Submit(func() { fmt.Println("handed back") })
	<-started

	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	if late, ok := errors.AsType[*stealing.ShutdownError](pool.Shutdown(ctx)); ok {
		fmt.Println(late)
		late.Unstarted[0]()
	}
	// Output:
	// pool did not drain (tasks never started: 1): context deadline exceeded
	// handed back
}

func fib(w *stealing.Worker[int, int], n int) int {
	if n <= 2 {
		return 1
	}
	left := w.Fork(fib, n-1)
	right := fib(w, n-2)
	return w.Join(left) + right
}

func ExampleRun() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	defer pool.Close()
	fmt.Println(stealing.Run(pool, fib, 20))
	// Output: 6765 <nil>
}

func lazyFib(w *stealing.Worker[int, int], n int) int {
	if n <= 2 {
		return 1
	}
	if !w.ShouldFork() {
		return lazyFib(w, n-1) + lazyFib(w, n-2)
	}
	left := w.Fork(lazyFib, n-1)
	right := lazyFib(w, n-2)
	return w.Join(left) + right
}

func ExampleWorker_ShouldFork() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	defer pool.Close()
	fmt.Println(stealing.Run(pool, lazyFib, 30))
	// Output: 832040 <nil>
}

func ExampleWorker_Reduce() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	defer pool.Close()
	type worker = stealing.Worker[[]string, int]
	letters := &stealing.Loop[[]string, int]{
		Body:    func(_ *worker, words []string, i int) int { return len(words[i]) },
		Combine: func(a, b int) int { return a + b },
	}
	count := func(w *worker, words []string) int { return w.Reduce(letters, words, len(words)) }
	fmt.Println(stealing.Run(pool, count, []string{"fork", "and", "join"}))
	// Output: 11 <nil>
}

func ExampleMapSeq() {
	pool, _ := stealing.New(impls.Config{Workers: 4})
	defer pool.Close()
	// A stage that stops waits for its input. To interrupt the calls of an earlier stage,
	// call cancel before a later one returns an error, or before a break.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	// A stage's errors must go somewhere before its results can be the next stage's input.
	var parseErr error
	numbers := func(yield func(int) bool) {
		parse := func(_ context.Context, word string) (int, error) { return strconv.Atoi(word) }
		for number, err := range stealing.MapSeq(ctx, pool, strings.FieldsSeq("1 2 3"), parse) {
			if parseErr = err; err != nil || !yield(number) {
				return
			}
		}
	}
	for square, err := range stealing.MapSeq(ctx, pool, numbers, func(_ context.Context, n int) (int, error) { return n * n, nil }) {
		fmt.Println(square, err)
	}
	fmt.Println(parseErr)
	// Output:
	// 1 <nil>
	// 4 <nil>
	// 9 <nil>
	// <nil>
}

func ExamplePool_OnPanic() {
	pool, _ := stealing.New(impls.Config{Workers: 1})
	pool.OnPanic(func(p *stealing.PanicError) { fmt.Println("recovered:", p.Value) })
	_ = pool.Submit(func() { panic(errors.New("bad input")) })
	_ = pool.Submit(func() { fmt.Println("the next task runs") })
	pool.Close()
	// Output:
	// recovered: bad input
	// the next task runs
}
