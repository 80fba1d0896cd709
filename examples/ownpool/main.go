// Ownpool benchmarks a pool of its own against the built-in ones.
package main

import (
	"sync"

	"github.com/poolbench/poolbench/harness"
	"github.com/poolbench/poolbench/impls"
)

type pool struct {
	slots chan struct{}
	tasks sync.WaitGroup
}

func (p *pool) Submit(task func()) error {
	p.slots <- struct{}{}
	p.tasks.Go(func() { task(); <-p.slots })
	return nil
}

func (p *pool) Close() { p.tasks.Wait() }

func main() {
	harness.Main(harness.WithPool(impls.Impl{Name: "mine", Queue: impls.NoQueue, New: func(c impls.Config) (impls.Pool, error) {
		return &pool{slots: make(chan struct{}, c.Workers)}, nil
	}}))
}
