// Package unbounded starts a goroutine for every task. Nothing waits and nothing
// is reused, and memory grows for as long as tasks arrive faster than they end.
package unbounded

import "github.com/poolbench/poolbench/impls"

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "unbounded", New: impls.Constructor(New), About: "a new goroutine for each task, so memory grows while tasks arrive faster than they finish",
	Design: "Submit starts a goroutine and returns. " +
		"Nothing waits and nothing is reused, so every task runs at once, and memory grows for as long as tasks arrive faster than they end.",
	NoWorkerLimit: true, Queue: impls.NoQueue,
	Usage: impls.Usage{Imports: []string{"sync"}, Code: `
		var wg sync.WaitGroup

		wg.Go(task)

		wg.Wait()`},
}

// Pool only counts its goroutines, for Close.
type Pool struct{ gate impls.Gate }

// New checks cfg and otherwise ignores it.
func New(cfg impls.Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &Pool{}, nil
}

// Submit never blocks. A panic in task ends the program.
func (p *Pool) Submit(task func()) error {
	pass, err := p.gate.Admit(task)
	if err != nil {
		return err
	}
	go func() {
		defer pass.LeaveOrCrash()
		task()
	}()
	return nil
}

// Close waits for every task.
func (p *Pool) Close() { p.gate.Shut(nil) }

// Walk visits tree with a goroutine and a result channel for each node.
func (p *Pool) Walk(tree impls.Tree) (impls.Sum, error) {
	pass, err := p.gate.Enter()
	if err != nil {
		return impls.Sum{}, err
	}
	defer pass.Leave()
	return <-forkSubtree(tree, impls.Node{}, 0), nil
}

func forkSubtree(tree impls.Tree, parent impls.Node, i int) <-chan impls.Sum {
	result := make(chan impls.Sum, 1)
	go func() {
		node, value, children := tree(parent, i)
		forks := make([]<-chan impls.Sum, 0, 10) // on the stack for all but wide nodes
		for child := range children {
			forks = append(forks, forkSubtree(tree, node, child))
		}
		sum := impls.Sum{Value: value, Nodes: 1}
		for _, f := range forks {
			sum = sum.Plus(<-f)
		}
		result <- sum
	}()
	return result
}
