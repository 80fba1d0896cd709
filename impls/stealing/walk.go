package stealing

import "github.com/poolbench/poolbench/impls"

type treeWorker = Worker[impls.Node, impls.Sum]

// Walk visits tree by plain recursion, and hands a node's children to Reduce
// whenever ShouldFork is true.
func (p *Pool) Walk(tree impls.Tree) (impls.Sum, error) {
	children := &Loop[impls.Node, impls.Sum]{Combine: impls.Sum.Plus}
	children.Body = func(w *treeWorker, parent impls.Node, i int) impls.Sum {
		v := visitor{w, tree, children}
		return v.visit(parent, i)
	}
	return Run(p, func(w *treeWorker, root impls.Node) impls.Sum { return children.Body(w, root, 0) }, impls.Node{})
}

// A visitor lets the recursion carry one pointer, as it would without a pool.
type visitor struct {
	w        *treeWorker
	tree     impls.Tree
	children *Loop[impls.Node, impls.Sum]
}

func (v *visitor) visit(parent impls.Node, i int) impls.Sum {
	node, value, children := v.tree(parent, i)
	sum := impls.Sum{Value: value, Nodes: 1}
	if children == 0 {
		return sum
	}
	if v.w.ShouldFork() {
		return sum.Plus(v.w.Reduce(v.children, node, children))
	}
	for child := range children {
		sum = sum.Plus(v.visit(node, child))
	}
	return sum
}
