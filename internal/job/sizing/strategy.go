package sizing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// An overflowStrategy is a kind of queue, and a policy for when it is full. The pools of one strategy need
// the same size.
type overflowStrategy struct {
	onFull      schema.OverflowPolicy
	queue       int64 // 0 if the search chooses it
	isEligible  func(impls.Impl) bool
	requirement string // what the excluded pools lack, for a note
	isFallback  bool   // the user did not ask to block, but no pool can reject tasks
}

// listStrategies returns the strategies that the goal allows, safest under overload first.
func (s *pacedSearch) listStrategies() (strategies []overflowStrategy) {
	limited := func(p impls.Impl) bool { return !p.NoWorkerLimit }
	if s.OnFull != schema.Block && s.Queue != impls.Unbuffered {
		strategies = append(strategies, overflowStrategy{
			onFull: schema.Reject, queue: s.Queue,
			isEligible: func(p impls.Impl) bool {
				return limited(p) && p.Queue != impls.NoQueue && p.Queue != impls.UnboundedQueue
			},
			requirement: "a bounded queue, or a call that rejects tasks; --queue none or --on-full block includes more pools",
		})
	}
	if s.OnFull != schema.Block && s.Queue <= 0 {
		strategies = append(strategies, overflowStrategy{
			onFull: schema.Reject, queue: impls.Unbuffered,
			isEligible:  func(p impls.Impl) bool { return limited(p) && p.Queue != impls.UnboundedQueue },
			requirement: "a way to reject a task when every worker is busy; --on-full block includes more pools",
		})
	}
	if s.OnFull != schema.Reject {
		blocking := overflowStrategy{onFull: schema.Block, queue: s.Queue, isEligible: limited, requirement: "a worker limit, or that size of queue"}
		anyPool := blocking
		anyPool.isEligible = func(impls.Impl) bool { return true }
		strategies = append(strategies, blocking, anyPool)
	}
	return strategies
}

// selectStrategy selects the first strategy that any pool supports, and makes those pools the candidates.
func (s *pacedSearch) selectStrategy(ctx context.Context) error {
	for _, strategy := range s.listStrategies() {
		var err error
		if s.candidates, err = s.filterSupportedPools(ctx, strategy); err != nil {
			return err
		}
		if len(s.candidates) > 0 {
			if s.MaxWait > 0 {
				strategy.requirement = "a queue that is bounded in time"
			}
			strategy.isFallback = s.OnFull == "" && strategy.onFull == schema.Block
			s.strategy, s.OnFull, s.Queue = strategy, strategy.onFull, strategy.queue
			return nil
		}
	}
	queue := cmp.Or(map[int64]string{0: "of any size", impls.Unbuffered: "none"}[s.Queue], units.FormatCount(s.Queue))
	return fmt.Errorf("no selected pool supports queue %s with on-full %s; poolbench run shows each pool's reason", queue, cmp.Or(s.OnFull, "block or reject"))
}

// noteExcludedPools notes the pools that the strategy excludes, and a fallback to blocking.
func (s *pacedSearch) noteExcludedPools() {
	var others []string
	for _, p := range s.Pools {
		if !slices.ContainsFunc(s.candidates, func(candidate Setup) bool { return candidate.Pool == p.Name }) {
			others = append(others, p.Name)
		}
	}
	if others != nil {
		s.addNote("Excluded: %s. Each lacks %s.", strings.Join(others, ", "), s.strategy.requirement)
	}
	if s.strategy.isFallback {
		s.addNote("None of these pools can reject a task, so under overload memory has no bound.")
	}
}

// filterSupportedPools runs one empty task on each eligible pool, and returns those that support strategy,
// standard-library pools first.
func (s *pacedSearch) filterSupportedPools(ctx context.Context, strategy overflowStrategy) (candidates []Setup, err error) {
	request := roundsRequest{rounds: 1, required: true, discard: true}
	for _, pool := range s.Pools {
		if !strategy.isEligible(pool) || s.MaxWait > 0 && !pool.HasMaxWait {
			continue
		}
		setup := newSetup(pool)
		setup.OnFull = strategy.onFull
		candidates = append(candidates, setup)
		request.entries = append(request.entries, schema.Entry{Timeout: time.Minute, Case: schema.Case{Pool: pool.Name, Scenario: schema.Scenario{
			Workload: bench.Nothing, Tasks: 1, Workers: 1, Submitters: 1, Queue: strategy.queue, Procs: s.Procs,
			Rate: 1000, OnFull: strategy.onFull,
		}}})
	}
	samples, err := s.takeRounds(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, sample := range slices.Concat(samples...) {
		if sample.Status == schema.Unsupported {
			candidates = slices.DeleteFunc(candidates, func(c Setup) bool { return c.Pool == sample.Pool })
		}
	}
	slices.SortStableFunc(candidates, func(a, b Setup) int { return cmp.Compare(a.getDependencyRank(), b.getDependencyRank()) })
	return candidates, nil
}
