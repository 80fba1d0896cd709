//go:build !poolbench_no_juniper

package libs

import (
	"errors"
	"fmt"
	"math"

	"github.com/bradenaw/juniper/parallel"

	"github.com/poolbench/poolbench/impls"
)

func init() { BulkOnly = append(BulkOnly, Juniper) }

// Juniper is juniper's parallel.Do, whose workers take indexes from one atomic counter.
var Juniper = impls.Impl{
	Name: "juniper", Module: "github.com/bradenaw/juniper", Queue: impls.NoQueue, About: "bradenaw/juniper's parallel.Do, for loops only: workers take indexes from an atomic counter",
	Loops: "parallel.Do",
	New: withValidation(func(impls.Config) (impls.Pool, error) {
		return nil, fmt.Errorf("%w: it runs only loops, with --feed loop", errors.ErrUnsupported)
	}),
	RunLoop: withBulkValidation(func(cfg impls.Config, loop impls.Loop) error {
		// The counter is an int32, and each worker increments it once past the end.
		if maxCount := math.MaxInt32 - cfg.Workers; loop.Count > maxCount {
			return fmt.Errorf("%w: its 32-bit counter allows at most %d indexes, got %d", errors.ErrUnsupported, maxCount, loop.Count)
		}
		parallel.Do(cfg.Workers, loop.Count, loop.Body)
		return nil
	}),
}
