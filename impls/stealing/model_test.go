package stealing

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/poolbench/poolbench/impls"
)

// skipIfShort keeps a test of one goroutine out of the runs under the race detector,
// which use -short. It has no data race to find, and takes many times as long there.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("the test is not concurrent")
	}
}

// The deque is driven from one goroutine, as its owner and as thieves, beside a
// slice of the forks that nobody has taken.
func TestDequeMatchesItsModel(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pool, _ := New(impls.Config{Workers: 1})
		var ran, untaken []int
		task := func(_ *Worker[int, int], id int) int {
			ran = append(ran, id)
			return -id
		}
		check := func(what string, expected ...int) {
			t.Helper()
			if !slices.Equal(ran, expected) {
				t.Fatalf("seed %d: %s ran %v, expected %v", seed, what, ran, expected)
			}
			ran = nil
		}
		_, _ = Run(pool, func(w *Worker[int, int], _ int) int {
			forks, unjoined := map[int]Fork[int, int]{}, []int{}
			pushes := 3 + random.IntN(5) // in ten; the higher, the deeper it grows
			for id := 1; id < 300 || len(unjoined) > 0; id++ {
				switch op := random.IntN(10); {
				case op < pushes && id < 300:
					forks[id], untaken, unjoined = w.Fork(task, id), append(untaken, id), append(unjoined, id)
				case op == 9:
					if s := w.claim(); s != nil {
						s.run()
					}
					n := min(len(untaken), 1)
					check("a steal", untaken[:n]...)
					untaken = untaken[n:]
				case len(unjoined) > 0:
					i := len(unjoined) - 1
					if op == 8 {
						i = random.IntN(len(unjoined))
					}
					joined := unjoined[i]
					if got := w.Join(forks[joined]); got != -joined {
						t.Fatalf("seed %d: fork %d gave %d", seed, joined, got)
					}
					var expected []int // from the tail, down to the fork if it is still there
					for slices.Contains(untaken, joined) {
						expected, untaken = append(expected, untaken[len(untaken)-1]), untaken[:len(untaken)-1]
					}
					check("a join", expected...)
					unjoined = slices.Delete(unjoined, i, i+1)
				}
			}
			return 0
		}, 0)
		check("the end of Run")
		pool.Close()
	}
}

// The queue is driven from one goroutine, as several workers that move ahead
// whenever they may, beside a list of the tasks that it should hold.
func TestQueueMatchesItsModel(t *testing.T) {
	skipIfShort(t)
	const workers = 4
	reordered := 0
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		capacity := workers + []int{0, 7, 300, 3000}[seed%4]
		var q queue
		q.init(workers, capacity-workers, workers)
		type modelTask struct{ id, found, overtaken int }
		var model []modelTask
		var cursors [workers]uint64
		var got, running int
		for id := range 20_000 {
			pushes := 7 // in ten, so that it fills and then drains
			if id >= 10_000 {
				pushes = 2
			}
			switch op := random.IntN(10); {
			case op < pushes:
				j := func() { got = id }
				pushed := q.pushFast(j) || q.push(j, pushNormal) == accepted
				if pushed != (len(model)+running < capacity) {
					t.Fatalf("seed %d: push = %v with %d+%d of %d", seed, pushed, len(model), running, capacity)
				}
				if pushed {
					model = append(model, modelTask{id: id, found: len(model)})
				}
			default:
				if running == workers || running > 0 && op%3 != 0 {
					q.release(uint64(id))
					running--
				}
				cursor := &cursors[random.IntN(len(cursors))]
				j, n := q.take(*cursor)
				if (j != nil) != (len(model) > 0) {
					t.Fatalf("seed %d: take disagrees with %d tasks", seed, len(model))
				}
				if j == nil {
					break
				}
				j()
				running++
				i := slices.IndexFunc(model, func(e modelTask) bool { return e.id == got })
				for k := range model[:i] {
					reordered++
					model[k].overtaken++
					if model[k].overtaken > model[k].found/overtakingRatio {
						t.Fatalf("seed %d: %+v", seed, model[k])
					}
				}
				model = slices.Delete(model, i, i+1)
				*cursor = n / blockSize
				if index, ok := q.findUnstartedBlock(); ok && cursor != &cursors[0] {
					*cursor = index
				}
			}
			if q.isReady() != (len(model) > 0) || q.isEmpty() == q.isReady() || q.countUsed() != len(model)+running {
				t.Fatalf("seed %d: ready = %v, empty = %v and load = %d with %d+%d", seed, q.isReady(), q.isEmpty(), q.countUsed(), len(model), running)
			}
		}
		q.seal()
		if q.pushFast(nil) || q.push(nil, pushUnbounded) != closed {
			t.Fatal("a sealed queue took a task")
		}
	}
	if reordered == 0 {
		t.Error("no worker ever moved ahead")
	}
}
