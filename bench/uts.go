package bench

import (
	"crypto/sha1"
	"encoding/binary"
	"math"
	"time"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/units"
)

var uts = Workload{
	Name: "uts", Example: "T1", About: "a node of an irregular fork-join tree: T1, T3, T1L or T3L of Unbalanced Tree Search",
	Parse: func(arg string) (Work, error) {
		t, err := units.FindByName("tree", arg, utsTrees, func(t utsTree) string { return t.name })
		return Work{Spec: t.name, CPU: 100 * time.Nanosecond, Tree: &Tree{Answer: t.answer, Build: t.buildTree, Recurse: t.countLeaves}}, err
	},
}

// utsTrees are the Unbalanced Tree Search benchmark's sample trees, with its
// published totals of leaves and nodes.
var utsTrees = []utsTree{
	{"T1", 19, newGeometricShape(4, 10), impls.Sum{Value: 3_305_118, Nodes: 4_130_071}},
	{"T3", 42, newBinomialShape(2000, 0.124875, 8), impls.Sum{Value: 3_599_034, Nodes: 4_112_897}},
	{"T1L", 29, newGeometricShape(4, 13), impls.Sum{Value: 81_746_377, Nodes: 102_181_082}},
	{"T3L", 7, newBinomialShape(2000, 0.200014, 5), impls.Sum{Value: 89_076_904, Nodes: 111_345_631}},
}

type utsTree struct {
	name     string
	seed     uint32
	children func(depth uint32, u float64) int // u is uniform in [0, 1)
	answer   impls.Sum
}

func newGeometricShape(mean float64, maxDepth uint32) func(uint32, float64) int {
	scale := math.Log(1 - 1/(1+mean))
	return func(depth uint32, u float64) int {
		if depth >= maxDepth {
			return 0
		}
		return min(int(math.Log(1-u)/scale), 100)
	}
}

func newBinomialShape(atRoot int, q float64, m int) func(uint32, float64) int {
	return func(depth uint32, u float64) int {
		switch {
		case depth == 0:
			return atRoot
		case u < q:
			return m
		}
		return 0
	}
}

// buildTree packs a node's 20 bytes of state into A, B and the top of C, and its
// depth into the bottom of C.
func (t utsTree) buildTree(progress func(int64)) impls.Tree {
	order := binary.BigEndian
	return func(parent impls.Node, i int) (impls.Node, int64, int) {
		var in [24]byte
		order.PutUint64(in[0:], parent.A)
		order.PutUint64(in[8:], parent.B)
		order.PutUint64(in[16:], parent.C&^math.MaxUint32|uint64(i))
		input, depth := in[:], uint32(parent.C)+1
		if parent == (impls.Node{}) {
			input, depth = order.AppendUint32(in[:16], t.seed), 0
		}
		state := sha1.Sum(input)
		last := order.Uint32(state[16:])
		node := impls.Node{A: order.Uint64(state[0:]), B: order.Uint64(state[8:]), C: uint64(last)<<32 | uint64(depth)}
		if node.A%4096 == 0 {
			progress(4096)
		}
		if children := t.children(depth, float64(last&math.MaxInt32)/(1<<31)); children > 0 {
			return node, 0, children
		}
		return node, 1, 0
	}
}

func (t utsTree) countLeaves() int64 {
	var seed [sha1.Size]byte
	binary.BigEndian.PutUint32(seed[16:], t.seed)
	root := sha1.Sum(seed[:])
	return recurseUTS(t.children, &root, 0)
}

func recurseUTS(shape func(uint32, float64) int, state *[sha1.Size]byte, depth uint32) (leaves int64) {
	children := shape(depth, float64(binary.BigEndian.Uint32(state[16:])&math.MaxInt32)/(1<<31))
	if children == 0 {
		return 1
	}
	var in [sha1.Size + 4]byte
	copy(in[:], state[:])
	for i := range uint32(children) {
		binary.BigEndian.PutUint32(in[sha1.Size:], i)
		child := sha1.Sum(in[:])
		leaves += recurseUTS(shape, &child, depth+1)
	}
	return leaves
}
