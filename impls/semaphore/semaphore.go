// Package semaphore starts a goroutine for every task, once it has taken one of
// Workers slots. There is no queue: the submitters block until a slot is free.
package semaphore

import "github.com/poolbench/poolbench/impls"

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "semaphore", New: impls.Constructor(New), Queue: impls.NoQueue,
	Design: "Submit takes one of the workers' slots, and starts a goroutine that gives it back. " +
		"There is no queue: the submitters themselves wait in line.",
	About: "a new goroutine for each task, behind a semaphore that blocks the submitter",
	Usage: impls.Usage{Imports: []string{"sync"}, Code: `
		slots := make(chan struct{}, workers)
		var wg sync.WaitGroup

		slots <- struct{}{}
		wg.Go(func() { task(); <-slots })

		wg.Wait()`, Rejecting: `
		slots := make(chan struct{}, workers)
		var wg sync.WaitGroup

		select {
		case slots <- struct{}{}:
			wg.Go(func() { task(); <-slots })
		default:
			reject()
		}

		wg.Wait()`},
}

// Pool keeps no goroutine while it is idle.
type Pool struct {
	gate  impls.Gate
	slots chan struct{} // holds a value for each running task
}

// New returns a pool of cfg.Workers slots.
func New(cfg impls.Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &Pool{slots: make(chan struct{}, cfg.Workers)}, nil
}

// Submit blocks until a slot is free. A panic in task ends the program.
func (p *Pool) Submit(task func()) error {
	pass, err := p.gate.Admit(task)
	if err != nil {
		return err
	}
	p.acquireSlot()
	go p.runTask(task, pass)
	return nil
}

// TrySubmit is Submit that returns impls.ErrFull if no slot is free.
func (p *Pool) TrySubmit(task func()) error {
	pass, err := p.gate.Admit(task)
	if err != nil {
		return err
	}
	if !p.tryAcquireSlot() {
		pass.Leave()
		return impls.ErrFull
	}
	go p.runTask(task, pass)
	return nil
}

func (p *Pool) runTask(task func(), pass *impls.Pass) {
	defer pass.LeaveOrCrash()
	defer p.releaseSlot()
	task()
}

func (p *Pool) acquireSlot() { p.slots <- struct{}{} }
func (p *Pool) releaseSlot() { <-p.slots }

// Close waits for every task.
func (p *Pool) Close() { p.gate.Shut(nil) }

// Walk visits tree, forking a child if a slot is free and otherwise visiting it
// on the calling goroutine.
func (p *Pool) Walk(tree impls.Tree) (impls.Sum, error) {
	pass, err := p.gate.Enter()
	if err != nil {
		return impls.Sum{}, err
	}
	defer pass.Leave()
	p.acquireSlot()
	defer p.releaseSlot()
	return p.visitSubtree(tree, impls.Node{}, 0), nil
}

func (p *Pool) visitSubtree(tree impls.Tree, parent impls.Node, i int) impls.Sum {
	node, value, children := tree(parent, i)
	sum := impls.Sum{Value: value, Nodes: 1}
	var forks []chan impls.Sum
	for child := range children {
		// The last child is never forked: its parent would only wait.
		if child < children-1 && p.tryAcquireSlot() {
			result := make(chan impls.Sum, 1)
			forks = append(forks, result)
			go func() {
				defer p.releaseSlot()
				result <- p.visitSubtree(tree, node, child)
			}()
		} else {
			sum = sum.Plus(p.visitSubtree(tree, node, child))
		}
	}
	if forks != nil {
		p.releaseSlot() // the forks can use this slot while their parent waits
		for _, result := range forks {
			sum = sum.Plus(<-result)
		}
		p.acquireSlot()
	}
	return sum
}

func (p *Pool) tryAcquireSlot() bool {
	select {
	case p.slots <- struct{}{}:
		return true
	default:
		return false
	}
}
