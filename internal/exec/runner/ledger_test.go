package runner

import (
	"testing"
	"unsafe"
)

// A line that one processor writes for each task, and another reads, would slow
// every pool that uses two of them.
func TestEachShardHasItsCacheLinesToItself(t *testing.T) {
	const line = 128
	l := new(Ledger)
	first, size := unsafe.Offsetof(l.shards), unsafe.Sizeof(l.shards[0])
	if first < line || first%line != 0 || size%line != 0 {
		t.Errorf("got shards of %d bytes from byte %d, expected positive multiples of 128", size, first)
	}
	if unsafe.Offsetof(l.nearEnd) >= line {
		t.Errorf("got nearEnd at byte %d, expected it in the first, read-mostly cache line", unsafe.Offsetof(l.nearEnd))
	}
}
