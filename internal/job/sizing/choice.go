package sizing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

// newChoice returns pool with the given size. It ignores queue if the pool's queue is not configurable.
func newChoice(pool impls.Impl, workers, queue int64) advice.Choice {
	setup := advice.Setup{Pool: pool.Name, Unlimited: pool.NoWorkerLimit, Workers: workers, Queue: cmp.Or(queue, impls.DefaultQueue)}
	switch pool.Queue {
	case impls.NoQueue:
		setup.Queue = impls.Unbuffered
	case impls.UnboundedQueue:
		setup.Queue = 0
	}
	return advice.Choice{Setup: setup}
}

func (s *search) getPool(name string) impls.Impl {
	return s.Pools[slices.IndexFunc(s.Pools, func(pool impls.Impl) bool { return pool.Name == name })]
}

// getDependencyRank sorts the pools that need only the standard library first.
func getDependencyRank(pool impls.Impl) int {
	if pool.Usage.Code == "" || slices.ContainsFunc(pool.Usage.Imports, func(path string) bool { return strings.Contains(path, ".") }) {
		return 1
	}
	return 0
}

func getConcurrency(c advice.Choice) float64 {
	if c.Unlimited && c.Samples > 0 {
		return max(c.Row.GetMedian(schema.Goroutines), 1)
	}
	return float64(c.Workers)
}

// preferSimplest moves to the front of ranked the smallest of the choices that are as good as the
// leader, and among those one that needs no library. Without any, it is the first that meets the goal.
func (s *search) preferSimplest(ranked []advice.Choice, isAsGood func(advice.Choice) bool) {
	getGroup := func(c advice.Choice) int {
		switch {
		case c.MissesGoal():
			return 2
		case !isAsGood(c):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(ranked, func(a, b advice.Choice) int {
		if getGroup(a) > 0 || getGroup(b) > 0 {
			return getGroup(a) - getGroup(b)
		}
		return cmp.Or(cmp.Compare(getConcurrency(a), getConcurrency(b)), getDependencyRank(s.getPool(a.Pool))-getDependencyRank(s.getPool(b.Pool)))
	})
}
