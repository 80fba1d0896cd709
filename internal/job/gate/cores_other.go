//go:build !linux

package gate

// listCores returns nil, since a test binary can be pinned to a core only on Linux.
func listCores() []int { return nil }
