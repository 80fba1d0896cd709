// Package testwait provides waits with a timeout, so that a deadlock fails a test
// with a message.
package testwait

import (
	"testing"
	"time"
)

// Timeout is long enough that only a deadlock or starvation reaches it, even on a
// loaded machine under the race detector.
const Timeout = time.Minute

// Receive returns the next value from channel, or fails the test after Timeout.
func Receive[T comparable](t testing.TB, description string, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(Timeout):
		t.Fatalf("%s: still waiting after %v, expected it to complete", description, Timeout)
	}
	return value
}

// Call runs f on a new goroutine, and fails the test unless f ends within Timeout.
func Call(t testing.TB, description string, f func()) {
	t.Helper()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		f()
	}()
	Receive(t, description, ended)
}

// Until polls getActual until it returns expected, or fails the test after Timeout.
func Until[T comparable](t testing.TB, description string, getActual func() T, expected T) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for actual := getActual(); actual != expected; actual = getActual() {
		if time.Now().After(deadline) {
			t.Fatalf("%s = %v after %v, expected %v", description, actual, Timeout, expected)
		}
		time.Sleep(time.Millisecond)
	}
}
