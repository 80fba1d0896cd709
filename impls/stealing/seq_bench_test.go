package stealing_test

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/destel/rill"
	"github.com/sourcegraph/conc/stream"

	"github.com/poolbench/poolbench/impls/stealing"
)

// BenchmarkForSeq compares ForSeq with workers that range over a buffered channel of values.
func BenchmarkForSeq(b *testing.B) {
	const count = 1_000_000
	workers := runtime.GOMAXPROCS(0)
	pool := newPool(b, workers, 0)
	compareSpeed(b, count, func() {
		requireNoError(b, stealing.ForSeq(b.Context(), pool, countTo(count), func(_ context.Context, i int) error { return tiny(i) }))
	}, func() {
		values := make(chan int, 8192)
		var group sync.WaitGroup
		for range workers {
			group.Go(func() {
				for value := range values {
					_ = tiny(value)
				}
			})
		}
		for value := range countTo(count) {
			values <- value
		}
		close(values)
		group.Wait()
	})
}

// BenchmarkMapSeq compares MapSeq with conc's stream and rill's OrderedMap.
func BenchmarkMapSeq(b *testing.B) {
	const count = 100_000
	workers, burn := runtime.GOMAXPROCS(0), newMicrosecondTask()
	for name, f := range map[string]func(int) (int, error){
		"empty": func(i int) (int, error) { return i, nil },
		"1us":   func(i int) (int, error) { runtime.KeepAlive(burn(1)); return i, nil },
	} {
		pool, nextIndex := newPool(b, workers, 0), 0
		consume := func(result int, err error) {
			if result != nextIndex%count || err != nil {
				b.Errorf("result = %d, %v; expected %d", result, err, nextIndex%count)
			}
			nextIndex++
		}
		ours := func() {
			for result, err := range stealing.MapSeq(b.Context(), pool, countTo(count), func(_ context.Context, i int) (int, error) { return f(i) }) {
				consume(result, err)
			}
		}
		b.Run(name+"/conc", func(b *testing.B) {
			compareSpeed(b, count, ours, func() {
				s := stream.New().WithMaxGoroutines(workers)
				for value := range countTo(count) {
					s.Go(func() stream.Callback {
						result, err := f(value)
						return func() { consume(result, err) }
					})
				}
				s.Wait()
			})
		})
		b.Run(name+"/rill", func(b *testing.B) {
			compareSpeed(b, count, ours, func() { // a buffered input makes rill faster than its own FromSeq does
				values := make(chan rill.Try[int], 8192)
				go func() {
					defer close(values)
					for value := range countTo(count) {
						values <- rill.Try[int]{Value: value}
					}
				}()
				for result := range rill.OrderedMap(values, workers, f) {
					consume(result.Value, result.Error)
				}
			})
		})
	}
}

// BenchmarkShortFor is mostly the fixed cost of a For.
func BenchmarkShortFor(b *testing.B) {
	pool := newPool(b, runtime.GOMAXPROCS(0), 0)
	for b.Loop() {
		requireNoError(b, stealing.For(context.Background(), pool, 1000, tiny))
	}
}
