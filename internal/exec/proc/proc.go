// Package proc starts processes, and asks the operating system what they have used.
package proc

import "time"

// Usage is a process's totals so far.
type Usage struct {
	User, System           time.Duration
	Voluntary, Involuntary int64 // context switches; zero on Windows
}

// Memory is this process's resident bytes.
type Memory struct {
	Peak, Now int64
	FromFiles int64 // of Now; 0 if the system does not tell
}
