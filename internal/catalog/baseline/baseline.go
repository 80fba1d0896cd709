// Package baseline has the code that a programmer would write without a pool. These
// baselines bypass the Pool interface, so they show what that interface costs.
package baseline

import (
	"errors"
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// The baselines.
var (
	RecursionImpl = impls.Impl{
		Name: "recursion", About: "no pool: a recursive function on one goroutine, written for each tree",
		Baseline: true, NoWorkerLimit: true, Queue: impls.NoQueue,
		New: func(impls.Config) (impls.Pool, error) { return Recursion{}, nil },
	}
	LoopImpl = impls.Impl{
		Name: "loop", About: "no pool: a plain for loop on one goroutine",
		Baseline: true, NoWorkerLimit: true, Queue: impls.NoQueue,
		New:     func(impls.Config) (impls.Pool, error) { return Loop{}, nil },
		RunLoop: func(_ impls.Config, loop impls.Loop) error { return runChunks(impls.Config{Workers: 1}, loop) }, Loops: "for",
		RunStream: func(_ impls.Config, stream impls.Stream) error {
			for value := range stream.Values {
				stream.Body(value)
			}
			return nil
		}, Streams: "for",
	}
	ChunksImpl = impls.Impl{
		Name: "chunks", About: "no pool: a loop split into one contiguous range for each worker",
		Baseline: true, Queue: impls.NoQueue,
		New:     func(impls.Config) (impls.Pool, error) { return noPool{}, nil },
		RunLoop: runChunks, Loops: "a range for each worker",
	}
)

// Recursion stands for a tree's own recursive function.
type Recursion struct{ noPool }

// Loop stands for calling each task from a for loop, with no closure.
type Loop struct{ noPool }

type noPool struct{}

func (noPool) Submit(func()) error { return errors.ErrUnsupported }
func (noPool) Close()              {}

// runChunks splits the indexes into equal contiguous ranges, and runs each in a goroutine.
func runChunks(cfg impls.Config, loop impls.Loop) error {
	var workers sync.WaitGroup
	chunkSize := (loop.Count + cfg.Workers - 1) / cfg.Workers
	for start := 0; start < loop.Count; start += chunkSize {
		workers.Go(func() {
			for index := start; index < min(start+chunkSize, loop.Count); index++ {
				loop.Body(index)
			}
		})
	}
	workers.Wait()
	return nil
}
