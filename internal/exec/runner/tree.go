package runner

import (
	"errors"
	"fmt"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog/baseline"
)

// runTree runs a tree.
func (r Benchmark) runTree(startClock func()) error {
	tree, expected := r.Work.Tree.Build(r.Ledger.addNodes), r.Work.Tree.Answer
	startClock()
	pool, err := r.buildPool()
	if err != nil {
		return err
	}
	defer pool.Close()
	var actual impls.Sum
	switch pool := pool.(type) {
	case impls.ForkJoiner:
		actual, err = pool.Walk(tree)
	case baseline.Recursion:
		if r.Work.Tree.Recurse == nil {
			return fmt.Errorf("%w: this tree has no Recurse function", errors.ErrUnsupported)
		}
		actual = impls.Sum{Value: r.Work.Tree.Recurse(), Nodes: expected.Nodes} // it does not count them
	default:
		return fmt.Errorf("%w: it is no impls.ForkJoiner, and tasks that Submit their children and wait can deadlock a pool", errors.ErrUnsupported)
	}
	active.finish()
	if err == nil && actual != expected {
		return fmt.Errorf("%w: the answer was %d in %d nodes, not %d in %d", ErrWrong, actual.Value, actual.Nodes, expected.Value, expected.Nodes)
	}
	return err
}
