// This is a service and its load generator, for service-experiment.sh. It is
// compiled together with postgres.go, and with the code that advise generates or nopool.go.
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
	shape    = flag.String("shape", "", "io, cpu, backend, fan-out, tail or postgres")
	slowdown = flag.Float64("slowdown", 1, "multiplies how long each call takes")
	url      = flag.String("url", "", "if set, send requests there and serve nothing")
	rate     = flag.Float64("rate", 100, "requests a second")
	deadline = flag.Duration("deadline", time.Second, "for a response to count as goodput")
	length   = flag.Duration("length", 8*time.Second, "of the load that is measured")
)

// A route makes from minCalls to maxCalls calls at once, for its share of the requests.
type route struct {
	path               string
	share              float64
	minCalls, maxCalls int
	queryTime          time.Duration // of the shape postgres
}

func listRoutes() []route {
	switch *shape {
	case "postgres":
		return []route{{"/item", 0.75, 1, 1, 4 * time.Millisecond}, {"/search", 0.15, 2, 2, 10 * time.Millisecond}, {"/report", 0.1, 8, 8, 25 * time.Millisecond}}
	case "fan-out":
		return []route{{"/", 1, 5, 20, 0}}
	}
	return []route{{"/", 1, 1, 1, 0}}
}

// doAllByPath has the paths that advise has limited.
var doAllByPath = map[string]func(context.Context, *Pool, int, func(context.Context, int) (int, error)) ([]int, error){}

func main() {
	if flag.Parse(); *url != "" {
		generateLoad()
		return
	}
	pool := NewPool()
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	for _, route := range listRoutes() {
		call, doAll := newCall(route), doAllByPath[route.path]
		if doAll == nil {
			doAll = DoAll[int]
		}
		http.HandleFunc(route.path, func(w http.ResponseWriter, r *http.Request) {
			start, count := time.Now(), route.minCalls+rand.N(route.maxCalls-route.minCalls+1)
			if _, err := doAll(r.Context(), pool, count, func(context.Context, int) (int, error) { call(); return 0, nil }); err != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			logger.Info("request", "path", r.URL.Path, "duration", time.Since(start))
		})
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}

func newCall(r route) func() {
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
	case "postgres":
		return newQuery(time.Duration(*slowdown * float64(r.queryTime)))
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

// generateLoad sends Poisson arrivals, and prints for each route its path, its goodput and its p99 response time in milliseconds.
func generateLoad() {
	const warmUp = 2 * time.Second
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10000}}
	var mu sync.Mutex
	routes := listRoutes()
	responses := make([][]time.Duration, len(routes))
	var requests sync.WaitGroup
	start := time.Now()
	for due := time.Duration(0); due < warmUp+*length; due += time.Duration(rand.ExpFloat64() / *rate * float64(time.Second)) {
		time.Sleep(due - time.Since(start))
		index := 0
		for draw := rand.Float64(); draw > routes[index].share; index++ {
			draw -= routes[index].share
		}
		requests.Go(func() {
			sent := time.Now()
			response, err := client.Get(*url + routes[index].path)
			if err != nil {
				log.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK && due >= warmUp {
				mu.Lock()
				defer mu.Unlock()
				responses[index] = append(responses[index], time.Since(sent))
			}
		})
	}
	requests.Wait()
	for index, times := range responses {
		slices.Sort(times)
		onTimeCount, _ := slices.BinarySearch(times, *deadline)
		fmt.Printf("%s %.1f %.1f\n", routes[index].path, float64(onTimeCount)/length.Seconds(), append(times, 0)[len(times)*99/100].Seconds()*1000)
	}
}
