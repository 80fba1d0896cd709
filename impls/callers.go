package impls

import "sync"

// Callers makes a Pool of a synchronous pool, one whose only call blocks until
// the task has run. Such a pool runs no more tasks at once than it has callers,
// so Callers gives it one for each worker, fed from a queue of the usual size.
type Callers struct {
	gate    Gate
	tasks   chan func()
	callers sync.WaitGroup
	call    func(task func())
	stop    func()
}

// NewCallers starts the callers for a valid cfg. call runs one task in the
// synchronous pool, and stop closes that pool after the last call has returned.
func NewCallers(cfg Config, call func(task func()), stop func()) *Callers {
	c := &Callers{tasks: make(chan func(), cfg.QueueSize()), call: call, stop: stop}
	for range cfg.Workers {
		c.callers.Go(func() {
			for task := range c.tasks {
				call(task)
			}
		})
	}
	return c
}

// Submit queues task for the next free caller, and blocks while the queue is full.
func (c *Callers) Submit(task func()) error {
	return c.submitWith(task, func(task func()) { c.tasks <- task })
}

// SubmitWait calls the synchronous pool directly.
func (c *Callers) SubmitWait(task func()) error { return c.submitWith(task, c.call) }

func (c *Callers) submitWith(task func(), deliver func(func())) error {
	pass, err := c.gate.Admit(task)
	if err != nil {
		return err
	}
	defer pass.Leave()
	deliver(task)
	return nil
}

// Close drains the queue and stops the synchronous pool.
func (c *Callers) Close() {
	c.gate.Shut(func() {
		close(c.tasks)
		c.callers.Wait()
		c.stop()
	})
}
