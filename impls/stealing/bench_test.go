package stealing_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/sync/errgroup"

	"github.com/poolbench/poolbench/impls/stealing"
)

// compareSpeed times ours and theirs in turns, so that both meet the same machine. It reports
// our time for each of n items, and their time over ours.
func compareSpeed(b *testing.B, n int, ours, theirs func()) {
	var ourTime, theirTime time.Duration
	for b.Loop() {
		ourTime += measureTime(ours)
		theirTime += measureTime(theirs)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ourTime)/float64(b.N)/float64(n), "ns/item")
	b.ReportMetric(float64(theirTime)/float64(ourTime), "speedup")
}

func plainFib(n int) int {
	if n <= 2 {
		return 1
	}
	return plainFib(n-1) + plainFib(n-2)
}

// BenchmarkFib sets fork-join beside the recursion that one would write by hand.
func BenchmarkFib(b *testing.B) {
	const n, answer = 38, 39_088_169
	pool := newPool(b, runtime.GOMAXPROCS(0), 0)
	for _, c := range []struct {
		name string
		fib  stealing.Func[int, int]
	}{{"ShouldFork", lazyFib}, {"Fork", fib}} {
		b.Run(c.name, func(b *testing.B) {
			var got, plain int
			compareSpeed(b, 2*answer-1, func() { got, _ = stealing.Run(pool, c.fib, n) }, func() { plain = plainFib(n) })
			if got != answer || plain != answer {
				b.Fatal(got, plain)
			}
		})
	}
}

// tiny is a variable, so that no loop can inline it.
var tiny = func(i int) error {
	if i < 0 {
		return errPlanted
	}
	return nil
}

func runStaticChunks(n int, body func(int) error) {
	var parts sync.WaitGroup
	for part, procs := 0, runtime.GOMAXPROCS(0); part < procs; part++ {
		parts.Go(func() {
			for i, end := n/procs*part, n/procs*(part+1); i < end; i++ {
				if body(i) != nil {
					return
				}
			}
		})
	}
	parts.Wait()
}

// BenchmarkFor sets For beside a loop split by hand, and beside the ideal time.
func BenchmarkFor(b *testing.B) {
	b.Run("tiny", func(b *testing.B) {
		const n = 100_000_000
		pool := newPool(b, runtime.GOMAXPROCS(0), 0)
		compareSpeed(b, n, func() { requireNoError(b, stealing.For(b.Context(), pool, n, tiny)) }, func() { runStaticChunks(n, tiny) })
	})
	const workers, slow = 100, 10 * time.Millisecond
	for _, c := range []struct {
		name        string
		n, from, to int
	}{{"sleep", 1000, 0, 1000}, {"stretch", 1_000_000, 400_000, 400_500}} {
		b.Run(c.name, func(b *testing.B) {
			pool := newPool(b, workers, 0)
			body := func(i int) error {
				if i >= c.from && i < c.to {
					time.Sleep(slow)
				}
				return tiny(i)
			}
			ideal := sleep(time.Duration(c.to-c.from) * slow / workers)
			compareSpeed(b, c.n, func() { requireNoError(b, stealing.For(b.Context(), pool, c.n, body)) }, ideal)
		})
	}
}

// newMicrosecondTask returns a function that computes for about that long.
func newMicrosecondTask() func(uint64) uint64 {
	steps := 10_000_000
	burn := func(x uint64) uint64 {
		for range steps {
			x = x*6364136223846793005 + 1
			x ^= x >> 29
		}
		return x
	}
	took := measureTime(func() { runtime.KeepAlive(burn(1)) })
	steps = int(float64(steps) * float64(time.Microsecond) / float64(took))
	return burn
}

const benchTasks = 50_000

// BenchmarkGroup sets Group beside errgroup with the same limit.
func BenchmarkGroup(b *testing.B) {
	burn := newMicrosecondTask()
	task := func() error { runtime.KeepAlive(burn(1)); return tiny(0) }
	submitAll := func(group interface {
		Go(func() error)
		Wait() error
	},
	) {
		for range benchTasks {
			group.Go(task)
		}
		requireNoError(b, group.Wait())
	}
	for _, c := range []struct {
		name    string
		workers int
	}{{"procs", runtime.GOMAXPROCS(0)}, {"100", 100}} {
		b.Run("workers="+c.name, func(b *testing.B) {
			pool := newPool(b, c.workers, 0)
			compareSpeed(b, benchTasks, func() {
				group, _ := pool.Group(b.Context())
				submitAll(group)
			}, func() {
				group, _ := errgroup.WithContext(b.Context())
				group.SetLimit(c.workers)
				submitAll(group)
			})
		})
	}
}

// BenchmarkMap sets Map beside conc's iter.Map, and beside errgroup with a limit.
func BenchmarkMap(b *testing.B) {
	burn, in := newMicrosecondTask(), make([]uint64, benchTasks)
	pool := newPool(b, runtime.GOMAXPROCS(0), 0)
	ours := func() {
		_, err := stealing.Map(b.Context(), pool, in, func(x uint64) (uint64, error) { return burn(x), nil })
		requireNoError(b, err)
	}
	b.Run("conc", func(b *testing.B) {
		compareSpeed(b, benchTasks, ours, func() { iter.Map(in, func(x *uint64) uint64 { return burn(*x) }) })
	})
	b.Run("errgroup", func(b *testing.B) {
		compareSpeed(b, benchTasks, ours, func() {
			out := make([]uint64, len(in))
			var group errgroup.Group
			group.SetLimit(runtime.GOMAXPROCS(0))
			for i, x := range in {
				group.Go(func() error { out[i] = burn(x); return nil })
			}
			requireNoError(b, group.Wait())
		})
	})
}

type treeNode struct{ left, right *treeNode }

// newTree splits its nodes at random, and gives the left subtree at most maxLeftShare of them.
func newTree(random *rand.Rand, nodeCount int, maxLeftShare float64) *treeNode {
	if nodeCount == 0 {
		return nil
	}
	node := new(treeNode)
	leftCount := int(float64(nodeCount) * maxLeftShare * random.Float64())
	node.left, node.right = newTree(random, leftCount, maxLeftShare), newTree(random, nodeCount-1-leftCount, maxLeftShare)
	return node
}

func countNodes(node *treeNode) int {
	if node == nil {
		return 0
	}
	return 1 + countNodes(node.left) + countNodes(node.right)
}

func countNodesInPool(w *stealing.Worker[*treeNode, int], node *treeNode) int {
	if node == nil {
		return 0
	}
	if !w.ShouldFork() {
		return 1 + countNodesInPool(w, node.left) + countNodesInPool(w, node.right)
	}
	right := w.Fork(countNodesInPool, node.right)
	return 1 + countNodesInPool(w, node.left) + w.Join(right)
}

// BenchmarkPointerTree compares ShouldFork with plain recursion on unbalanced trees.
func BenchmarkPointerTree(b *testing.B) {
	nodeCount := scaleCount(3_000_000)
	pool := newPool(b, runtime.GOMAXPROCS(0), 0)
	for _, maxLeftShare := range []float64{1, 0.2, 0.02} {
		b.Run(fmt.Sprint("left=", maxLeftShare), func(b *testing.B) {
			root := newTree(rand.New(rand.NewPCG(1, 1)), nodeCount, maxLeftShare)
			var actual, expected int
			compareSpeed(b, nodeCount, func() { actual, _ = stealing.Run(pool, countNodesInPool, root) }, func() { expected = countNodes(root) })
			if actual != expected {
				b.Fatalf("nodes = %d, expected %d", actual, expected)
			}
		})
	}
}
