package runner

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/schema"
)

// A httpServer is a server whose handler uses the pool, and its client. A request's
// body is the task's number, and the response is that ID after BurnCPU.
type httpServer struct {
	url              string
	client           *http.Client
	server           *http.Server
	slope, intercept uint64 // BurnCPU is affine, so the client checks it without repeating it
}

// startHTTPServer starts a service. Its handler calls run to have the pool compute.
func startHTTPServer(steps int64, clients int, run func(id uint64, compute func()) error) (*httpServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /work", func(w http.ResponseWriter, r *http.Request) {
		var body [8]byte
		if _, err := io.ReadFull(r.Body, body[:]); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		id, result := binary.BigEndian.Uint64(body[:]), uint64(0)
		switch err := run(id, func() { result = arith.BurnCPU(id, steps) }); {
		case errors.Is(err, impls.ErrFull):
			w.WriteHeader(http.StatusTooManyRequests)
			return
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write(binary.BigEndian.AppendUint64(body[:0], result)) // the client checks what arrives
	})
	s := &httpServer{
		url:       "http://" + listener.Addr().String() + "/work",
		client:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients, MaxConnsPerHost: clients}},
		server:    &http.Server{Handler: mux},
		intercept: arith.BurnCPU(0, steps),
	}
	s.slope = arith.BurnCPU(1, steps) - s.intercept
	go func() { _ = s.server.Serve(listener) }() // a failure reaches the clients
	return s, nil
}

// submitWait uses the pool's own submit-and-wait where it has one.
func (f *submitter) submitWait(task func()) error {
	if waiter, ok := f.pool.(impls.Waiter); ok && f.OnFull != schema.Reject {
		return waiter.SubmitWait(task)
	}
	done := make(chan struct{}, 1)
	if err := f.submitByPolicy(func() { task(); done <- struct{}{} }); err != nil {
		return err
	}
	<-done
	return nil
}

func (s *httpServer) sendRequest(id uint64) error {
	response, err := s.client.Post(s.url, "application/octet-stream", bytes.NewReader(binary.BigEndian.AppendUint64(nil, id)))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return fmt.Errorf("%w: request %d: %w", ErrWrong, id, impls.ErrFull) // unless it may be rejected
	}
	if len(body) != 8 || binary.BigEndian.Uint64(body) != s.slope*id+s.intercept {
		return fmt.Errorf("%w: request %d got %s, %q", ErrWrong, id, response.Status, body)
	}
	return nil
}

func (s *httpServer) close() {
	s.client.CloseIdleConnections()
	_ = s.server.Close()
}
