// This is a service and its load generator, for service-experiment.sh. It is
// compiled together with the code that advise generates, or with nopool.go.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

var (
	shape    = flag.String("shape", "", "io, cpu, backend, fan-out or tail")
	slowdown = flag.Float64("slowdown", 1, "multiplies how long each call takes")
	url      = flag.String("url", "", "if set, send requests there and serve nothing")
	rate     = flag.Float64("rate", 100, "requests a second")
	deadline = flag.Duration("deadline", time.Second, "for a response to count as goodput")
)

func main() {
	if flag.Parse(); *url != "" {
		generateLoad()
		return
	}
	call, pool := newCall(), NewPool()
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, count := time.Now(), 1
		if *shape == "fan-out" {
			count = 5 + rand.N(16)
		}
		if _, err := DoAll(r.Context(), pool, count, func(context.Context, int) (int, error) { call(); return 0, nil }); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		logger.Info("request", "duration", time.Since(start))
	})))
}

func newCall() func() {
	sleep := func(shortest, longest time.Duration) {
		time.Sleep(time.Duration(*slowdown * float64(shortest+rand.N(longest-shortest+1))))
	}
	newBackend := func(connectionCount int, shortest, longest time.Duration) func() {
		connections := make(chan struct{}, connectionCount)
		return func() {
			connections <- struct{}{}
			sleep(shortest, longest)
			<-connections
		}
	}
	const ms = time.Millisecond
	switch *shape {
	case "cpu":
		data := make([]byte, 64<<20)
		sha256.Sum256(data)
		start := time.Now()
		sha256.Sum256(data)
		data = data[:int(*slowdown*float64(len(data))*float64(2*ms)/float64(time.Since(start)))]
		return func() { sha256.Sum256(data) }
	case "backend":
		return newBackend(20, 15*ms, 35*ms)
	case "fan-out":
		return newBackend(40, 10*ms, 30*ms)
	case "tail":
		return func() {
			if sleep(10*ms, 10*ms); rand.N(33) == 0 {
				sleep(200*ms, 200*ms)
			}
		}
	}
	return func() { sleep(10*ms, 30*ms) }
}

// generateLoad sends Poisson arrivals, and prints the goodput and the p99 response time in milliseconds.
func generateLoad() {
	const warmUp, length = 2 * time.Second, 8 * time.Second
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10000}}
	var mu sync.Mutex
	var responses []time.Duration
	var requests sync.WaitGroup
	start := time.Now()
	for due := time.Duration(0); due < warmUp+length; due += time.Duration(rand.ExpFloat64() / *rate * float64(time.Second)) {
		time.Sleep(due - time.Since(start))
		requests.Go(func() {
			sent := time.Now()
			response, err := client.Get(*url)
			if err != nil {
				log.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK && due >= warmUp {
				mu.Lock()
				defer mu.Unlock()
				responses = append(responses, time.Since(sent))
			}
		})
	}
	requests.Wait()
	slices.Sort(responses)
	onTimeCount, _ := slices.BinarySearch(responses, *deadline)
	fmt.Printf("%.0f %.1f\n", float64(onTimeCount)/length.Seconds(), responses[len(responses)*99/100].Seconds()*1000)
}
