package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

var skynet = Workload{
	Name: "skynet", Example: "1e6", About: "a node of a ten-way fork-join tree that sums the numbers of its N leaves",
	Parse: func(arg string) (Work, error) {
		leaves, err := units.ParseCount(arg, 1e9)
		if err != nil {
			return Work{}, err
		}
		spec := strconv.FormatInt(leaves, 10)
		if strings.TrimRight(spec, "0") != "1" {
			return Work{}, fmt.Errorf("leaf count must be a power of ten, got %q", arg)
		}
		return Work{Spec: spec, CPU: 5 * time.Nanosecond, Tree: newSkynetTree(leaves)}, nil
	},
}

// newSkynetTree returns a tree in which a node's A is its first leaf, and B its number of leaves.
func newSkynetTree(leaves int64) *Tree {
	answer := impls.Sum{Value: leaves * (leaves - 1) / 2, Nodes: (10*leaves - 1) / 9}
	recurse := func() int64 { return recurseSkynet(0, leaves) }
	return &Tree{Answer: answer, Recurse: recurse, Build: func(progress func(int64)) impls.Tree {
		return func(parent impls.Node, i int) (impls.Node, int64, int) {
			size := parent.B / 10
			if parent.B == 0 {
				size = uint64(leaves)
			}
			node := impls.Node{A: parent.A + uint64(i)*size, B: size}
			switch size {
			case 1:
				return node, int64(node.A), 0
			case 10_000:
				progress(11_111)
			}
			return node, 0, 10
		}
	}}
}

func recurseSkynet(first, leaves int64) (sum int64) {
	if leaves == 1 {
		return first
	}
	leavesPerChild := leaves / 10
	for i := range int64(10) {
		sum += recurseSkynet(first+i*leavesPerChild, leavesPerChild)
	}
	return sum
}
