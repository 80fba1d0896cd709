package main

import (
	"context"
	"sync"
)

// Pool has no limit. The service uses it while it writes the log that advise reads.
type Pool struct{}

func NewPool() *Pool { return nil }

func DoAll[T any](ctx context.Context, _ *Pool, count int, work func(context.Context, int) (T, error)) ([]T, error) {
	var tasks sync.WaitGroup
	for index := range count {
		tasks.Go(func() { _, _ = work(ctx, index) })
	}
	tasks.Wait()
	return nil, nil
}
