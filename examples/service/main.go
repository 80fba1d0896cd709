// Service is a small server with two routes. / makes one query, and docs/sizing.md sizes a
// pool for it. /search fans out on the stealing pool, with a deadline and load shedding.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/stealing"
)

// drawQueryLatency returns 5 to 15 ms, or 100 ms for one call in 50.
func drawQueryLatency() time.Duration {
	if rand.N(50) == 0 {
		return 100 * time.Millisecond
	}
	return 5*time.Millisecond + rand.N(10*time.Millisecond)
}

// queryDatabase simulates a database call.
func queryDatabase() { time.Sleep(drawQueryLatency()) }

// newPooledHandler runs each query on a pool of workers, and responds with 503 if the queue is full.
func newPooledHandler(workers, queue int) http.HandlerFunc {
	tasks := make(chan func(), queue)
	for range workers {
		go func() {
			for task := range tasks {
				task()
			}
		}()
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		done := make(chan struct{})
		select {
		case tasks <- func() { queryDatabase(); close(done) }:
			<-done
		default:
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	}
}

func main() {
	port := flag.Int("port", 8080, "on loopback; 0 takes a free one")
	workers := flag.Int("workers", 0, "in the pool of /; 0 for no pool")
	queue := flag.Int("queue", 0, "requests to / that may wait for a worker")
	flag.Parse()
	if err := serve(*port, *workers, *queue); err != nil {
		log.Fatal(err)
	}
}

// serve returns after SIGINT or SIGTERM, when the requests in progress have been answered.
func serve(port, workers, queue int) error {
	searchPool, err := stealing.New(impls.Config{Workers: 64, MaxWait: 50 * time.Millisecond})
	if err != nil {
		return err
	}
	handler := func(http.ResponseWriter, *http.Request) { queryDatabase() }
	if workers > 0 {
		handler = newPooledHandler(workers, queue)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", handler)
	mux.Handle("/search", newSearchHandler(searchPool, 200*time.Millisecond, queryShard))

	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	server, failed := &http.Server{Handler: mux}, make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-signalled.Done():
	}

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err = errors.Join(server.Shutdown(ctx), searchPool.Shutdown(ctx))
	stats := searchPool.Stats()
	log.Printf("/search completed %d queries and rejected %d requests", stats.Completed, stats.Rejected)
	return err
}
