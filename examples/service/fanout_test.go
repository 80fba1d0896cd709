package main

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

// countStatuses sends requestCount requests, one every interval, and closes the pool while the last are in progress.
func countStatuses(t *testing.T, queryTime, interval time.Duration, requestCount int) map[int]int {
	pool, err := stealing.New(impls.Config{Workers: 20, MaxWait: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	handler := newSearchHandler(pool, 200*time.Millisecond, func(ctx context.Context, _ int) (int, error) {
		select {
		case <-time.After(queryTime):
			return 1, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
	var mu sync.Mutex
	var requests sync.WaitGroup
	counts := map[int]int{}
	for range requestCount {
		requests.Go(func() {
			response := httptest.NewRecorder()
			handler(response, httptest.NewRequest(http.MethodGet, "/search", nil))
			mu.Lock()
			defer mu.Unlock()
			counts[response.Code]++
		})
		time.Sleep(interval)
	}
	pool.Close()
	requests.Wait()
	return counts
}

func TestSearchAnswersShedsAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if actual, expected := countStatuses(t, 10*time.Millisecond, 6*time.Millisecond, 100), map[int]int{200: 100}; !maps.Equal(actual, expected) {
			t.Errorf("below capacity: statuses = %v, expected %v", actual, expected)
		}
		if actual := countStatuses(t, 10*time.Millisecond, 2500*time.Microsecond, 400); actual[200] < 200 || actual[200]+actual[503] != 400 {
			t.Errorf("at twice the capacity: statuses = %v, expected 200 for at least half and 503 for the rest", actual)
		}
		if actual, expected := countStatuses(t, time.Second, time.Millisecond, 1), map[int]int{504: 1}; !maps.Equal(actual, expected) {
			t.Errorf("with a slow database: statuses = %v, expected %v", actual, expected)
		}
	})
}
