package bench

import (
	"strconv"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

var fib = Workload{
	Name: "fib", Example: "30", About: "a node of a fork-join tree that computes the Nth Fibonacci number",
	Parse: func(arg string) (Work, error) {
		n, err := units.ParseCount(arg, 55)
		return Work{Spec: strconv.FormatInt(n, 10), CPU: 5 * time.Nanosecond, Tree: newFibTree(n)}, err
	},
}

// newFibTree returns a tree in which a node's A is its argument.
func newFibTree(n int64) *Tree {
	answer := impls.Sum{Value: computeFibonacci(n), Nodes: 2*computeFibonacci(n) - 1}
	progressArgument := min(n, 20)
	nodesPerReport := answer.Nodes / computeFibonacci(n-progressArgument+1)
	recurse := func() int64 { return recurseFib(n) }
	return &Tree{Answer: answer, Recurse: recurse, Build: func(progress func(int64)) impls.Tree {
		return func(parent impls.Node, i int) (impls.Node, int64, int) {
			node := impls.Node{A: parent.A - 1 - uint64(i)}
			if parent.A == 0 {
				node.A = uint64(n)
			}
			if node.A <= 2 {
				return node, 1, 0
			}
			if node.A == uint64(progressArgument) {
				progress(nodesPerReport)
			}
			return node, 0, 2
		}
	}}
}

func recurseFib(n int64) int64 {
	if n <= 2 {
		return 1
	}
	return recurseFib(n-1) + recurseFib(n-2)
}

func computeFibonacci(n int64) int64 {
	a, b := int64(1), int64(1)
	for range n - 1 {
		a, b = b, a+b
	}
	return a
}
