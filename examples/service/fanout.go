package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/poolbench/poolbench/impls/stealing"
)

const shardCount = 10

// A queryFunc returns the number of matches in one shard of the database.
type queryFunc func(ctx context.Context, shard int) (int, error)

// newSearchHandler queries every shard within the timeout. The pool admits or refuses a request
// as a whole, so under overload the database spends no time on requests that would fail anyway.
func newSearchHandler(pool *stealing.Pool, timeout time.Duration, query queryFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		group, ctx, err := pool.TryGroup(ctx)
		if err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		matches := make([]int, shardCount)
		for shard := range shardCount {
			group.Go(func() (err error) {
				matches[shard], err = query(ctx, shard)
				return err
			})
		}
		switch err := group.Wait(); {
		case errors.Is(err, context.DeadlineExceeded):
			http.Error(w, err.Error(), http.StatusGatewayTimeout)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadGateway)
		default:
			_, _ = fmt.Fprintln(w, matches) // the client may have gone
		}
	}
}

// queryShard simulates a database call that stops when ctx ends.
func queryShard(ctx context.Context, shard int) (int, error) {
	select {
	case <-time.After(drawQueryLatency()):
		return shard, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
