package libs

import "github.com/poolbench/poolbench/impls"

// A fork is a subtree that is offered to a pool.
type fork struct {
	walker
	parent impls.Node
	index  int
	sum    chan impls.Sum
	// Its task, in each form that a library asks for.
	run          func()
	runWithError func() error
}

// A walker is one task's walk over part of a tree.
type walker struct {
	tree     impls.Tree
	tryStart func(*fork) bool
	spare    *fork // kept until the pool takes it, so that a rejection allocates nothing
}

// walkTree visits tree on an idle pool that has no fork-join of its own. tryStart
// must start a fork at once or reject it, and the parent visits a rejected child
// itself. No task then waits for one that is not running, so none can deadlock.
// A parent keeps its worker while it waits.
func walkTree(tree impls.Tree, tryStart func(*fork) bool) (impls.Sum, error) {
	w := walker{tree: tree, tryStart: tryStart}
	root := w.tryFork(impls.Node{}, 0)
	if root == nil {
		return impls.Sum{}, impls.ErrFull
	}
	return <-root.sum, nil
}

func (w *walker) visitSubtree(parent impls.Node, i int) impls.Sum {
	node, value, children := w.tree(parent, i)
	sum := impls.Sum{Value: value, Nodes: 1}
	var forks []*fork
	for child := range children {
		if child < children-1 { // for the last child, its parent would only wait
			if f := w.tryFork(node, child); f != nil {
				forks = append(forks, f)
				continue
			}
		}
		sum = sum.Plus(w.visitSubtree(node, child))
	}
	for _, f := range forks {
		sum = sum.Plus(<-f.sum)
	}
	return sum
}

// tryFork returns nil if the pool has no free worker.
func (w *walker) tryFork(parent impls.Node, i int) *fork {
	if w.spare == nil {
		w.spare = w.newFork()
	}
	f := w.spare
	f.parent, f.index = parent, i
	if !w.tryStart(f) {
		return nil
	}
	w.spare = nil
	return f
}

func (w *walker) newFork() *fork {
	f := &fork{walker: walker{tree: w.tree, tryStart: w.tryStart}, sum: make(chan impls.Sum, 1)}
	f.run = func() { f.sum <- f.visitSubtree(f.parent, f.index) }
	f.runWithError = func() error {
		f.run()
		return nil
	}
	return f
}
