// Package channel is the pool that Go programmers write by hand: a fixed number
// of workers that range over one buffered channel. Tasks start in order, and
// every submitter and worker takes that channel's lock once for each task.
package channel

import (
	"sync"

	"github.com/poolbench/poolbench/impls"
)

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "channel", New: impls.Constructor(New), About: "fixed workers read one buffered channel, so every task takes that channel's lock twice",
	Design: "A fixed set of goroutines reads tasks from one buffered channel. " +
		"That buffer is the queue, and its lock is the one that everybody takes.",
	RunStream: runStream, Streams: "a channel of values",
	Usage: impls.Usage{Imports: []string{"sync"}, Code: `
		tasks := make(chan func(), queue)
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() { for task := range tasks { task() } })
		}

		tasks <- task

		close(tasks)
		wg.Wait()`, Rejecting: `
		tasks := make(chan func(), queue)
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() { for task := range tasks { task() } })
		}

		select {
		case tasks <- task:
		default:
			reject()
		}

		close(tasks)
		wg.Wait()`},
}

// Pool keeps all its workers from New to Close.
type Pool struct {
	tasks   chan func()
	workers sync.WaitGroup
	gate    impls.Gate
}

// New starts cfg.Workers workers.
func New(cfg impls.Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	p := &Pool{tasks: make(chan func(), cfg.QueueSize())}
	for range cfg.Workers {
		p.workers.Go(p.runWorker)
	}
	return p, nil
}

func (p *Pool) runWorker() {
	for task := range p.tasks {
		task()
	}
}

// Submit blocks while the channel is full. A panic in task ends the program.
//
// It detects Close by the panic of the send, since any guard around the send would
// make this pool a fifth slower than the bare channel that it stands for. The
// race detector reports a close that is concurrent with a send, though the
// language defines it, so under the detector senders also enter the Gate.
func (p *Pool) Submit(task func()) (err error) {
	if task == nil {
		return impls.ErrNilTask
	}
	if raceEnabled {
		pass, err := p.gate.Enter()
		if err != nil {
			return err
		}
		defer pass.Leave()
	}
	err = impls.ErrClosed
	defer func() {
		if err != nil {
			_ = recover() // "send on closed channel"
		}
	}()
	p.tasks <- task
	return nil
}

// TrySubmit is Submit with a send that does not wait.
func (p *Pool) TrySubmit(task func()) (err error) {
	if task == nil {
		return impls.ErrNilTask
	}
	if raceEnabled {
		pass, err := p.gate.Enter()
		if err != nil {
			return err
		}
		defer pass.Leave()
	}
	defer func() {
		if recover() != nil { // "send on closed channel"
			err = impls.ErrClosed
		}
	}()
	select {
	case p.tasks <- task:
		return nil
	default:
		return impls.ErrFull
	}
}

// Close waits for the workers to drain the channel.
func (p *Pool) Close() {
	p.gate.Shut(func() {
		close(p.tasks)
		p.workers.Wait()
	})
}

// runStream sends the values themselves, as a programmer would, with no closure for each.
func runStream(cfg impls.Config, stream impls.Stream) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	values := make(chan int, cfg.QueueSize())
	var workers sync.WaitGroup
	for range cfg.Workers {
		workers.Go(func() {
			for value := range values {
				stream.Body(value)
			}
		})
	}
	for value := range stream.Values {
		values <- value
	}
	close(values)
	workers.Wait()
	return nil
}
