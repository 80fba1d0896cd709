package impls

// A ForkJoiner is a Pool whose tasks can start other tasks and wait for them.
type ForkJoiner interface {
	// Walk visits every node of tree, each as a task of its own.
	Walk(tree Tree) (Sum, error)
}

// A Tree computes the i'th child of parent, that child's share of the answer
// and its number of children. The root is child 0 of the zero Node.
type Tree func(parent Node, i int) (node Node, value int64, children int)

// A Node is state that only its Tree interprets. It is a small value so that a
// pool can pass it on without allocating.
type Node struct{ A, B, C uint64 }

// Sum is the total of a subtree.
type Sum struct{ Value, Nodes int64 }

// Plus returns the total of two subtrees.
func (s Sum) Plus(t Sum) Sum { return Sum{s.Value + t.Value, s.Nodes + t.Nodes} }
