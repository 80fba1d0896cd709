// Package inline is no pool at all: whoever submits a task runs it. It is the
// baseline that shows the harness's own cost and the serial time.
package inline

import "github.com/poolbench/poolbench/impls"

// Impl describes this strategy to the harness.
var Impl = impls.Impl{
	Name: "inline", New: impls.Constructor(New), About: "no pool: the submitter runs the task",
	Design:   "Submit calls the task, so the submitter is busy for all of it.",
	Baseline: true, NoWorkerLimit: true, Queue: impls.NoQueue,
}

// Pool runs as many tasks at once as it has submitters.
type Pool struct{ gate impls.Gate }

// New checks cfg and otherwise ignores it.
func New(cfg impls.Config) (*Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &Pool{}, nil
}

// Submit calls task. A panic in it reaches the caller.
func (p *Pool) Submit(task func()) error {
	pass, err := p.gate.Admit(task)
	if err != nil {
		return err
	}
	defer pass.Leave()
	task()
	return nil
}

// SubmitWait is Submit.
func (p *Pool) SubmitWait(task func()) error { return p.Submit(task) }

// Close waits for the calls in progress.
func (p *Pool) Close() { p.gate.Shut(nil) }

// Walk visits tree by plain recursion.
func (p *Pool) Walk(tree impls.Tree) (sum impls.Sum, err error) {
	err = p.Submit(func() { sum = visitSubtree(tree, impls.Node{}, 0) })
	return sum, err
}

func visitSubtree(tree impls.Tree, parent impls.Node, i int) impls.Sum {
	node, value, children := tree(parent, i)
	sum := impls.Sum{Value: value, Nodes: 1}
	if children == 0 {
		return sum
	}
	for child := range children {
		sum = sum.Plus(visitSubtree(tree, node, child))
	}
	return sum
}
