package bench

import (
	"math/bits"
	"strconv"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

var nqueens = Workload{
	Name: "nqueens", Example: "12", About: "a node of a fork-join tree that counts the ways to place N queens",
	Parse: func(arg string) (Work, error) {
		n, err := units.ParseCount(arg, int64(len(queenAnswers)))
		if err != nil {
			return Work{}, err
		}
		return Work{Spec: strconv.FormatInt(n, 10), CPU: 15 * time.Nanosecond, Tree: newQueensTree(n)}, nil
	},
}

// queenAnswers holds the solutions and the legal placements for 1 queen and up.
var queenAnswers = [][2]int64{
	{1, 2}, {0, 3}, {0, 6}, {2, 17}, {10, 54}, {4, 153}, {40, 552}, {92, 2057}, {352, 8394}, {724, 35539},
	{2680, 166926}, {14200, 856189}, {73712, 4674890}, {365596, 27358553}, {2279184, 171129072},
}

// newQueensTree returns a tree in which a node's A, B and C are the squares of the next
// row that are attacked along columns and the two diagonals. The columns beyond the
// board count as attacked, so no real node is zero.
func newQueensTree(n int64) *Tree {
	answer := impls.Sum{Value: queenAnswers[n-1][0], Nodes: queenAnswers[n-1][1]}
	recurse := func() int64 { return recurseQueens(^uint64(0)<<n, 0, 0) }
	return &Tree{Answer: answer, Recurse: recurse, Build: func(progress func(int64)) impls.Tree {
		return func(parent impls.Node, i int) (impls.Node, int64, int) {
			if parent.A == 0 {
				return impls.Node{A: ^uint64(0) << n}, 0, int(n)
			}
			free := ^(parent.A | parent.B | parent.C)
			for range i {
				free &= free - 1
			}
			queen := free & -free
			node := impls.Node{A: parent.A | queen, B: (parent.B | queen) << 1, C: (parent.C | queen) >> 1}
			if node.A == ^uint64(0) {
				progress(answer.Nodes / answer.Value)
				return node, 1, 0
			}
			return node, 0, bits.OnesCount64(^(node.A | node.B | node.C))
		}
	}}
}

func recurseQueens(columns, left, right uint64) (solutions int64) {
	if columns == ^uint64(0) {
		return 1
	}
	for free := ^(columns | left | right); free != 0; free &= free - 1 {
		queen := free & -free
		solutions += recurseQueens(columns|queen, (left|queen)<<1, (right|queen)>>1)
	}
	return solutions
}
