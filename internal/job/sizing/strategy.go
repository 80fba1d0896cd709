package sizing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// An overflowStrategy is a kind of queue, and a policy for when it is full. The pools of one strategy need
// the same size.
type overflowStrategy struct {
	onFull     schema.OverflowPolicy
	queue      int64 // 0 if the search chooses it
	isEligible func(impls.Impl) bool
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
		})
	}
	if s.OnFull != schema.Block && s.Queue <= 0 {
		strategies = append(strategies, overflowStrategy{
			onFull: schema.Reject, queue: impls.Unbuffered,
			isEligible: func(p impls.Impl) bool { return limited(p) && p.Queue != impls.UnboundedQueue },
		})
	}
	if s.OnFull != schema.Reject {
		blocking := overflowStrategy{onFull: schema.Block, queue: s.Queue, isEligible: limited}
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
			s.evidence.CannotReject = s.OnFull == "" && strategy.onFull == schema.Block
			s.OnFull, s.Queue = strategy.onFull, strategy.queue
			return nil
		}
	}
	queue := cmp.Or(map[int64]string{0: "of any size", impls.Unbuffered: "none"}[s.Queue], units.FormatCount(s.Queue))
	return fmt.Errorf("no selected pool supports queue %s with on-full %s; poolbench run shows each pool's reason", queue, cmp.Or(s.OnFull, "block or reject"))
}

// filterSupportedPools runs one empty task on each eligible pool, and returns those that support strategy,
// standard-library pools first.
func (s *pacedSearch) filterSupportedPools(ctx context.Context, strategy overflowStrategy) (candidates []impls.Impl, err error) {
	request := roundsRequest{rounds: 1, required: true, discard: true}
	for _, pool := range s.Pools {
		if !strategy.isEligible(pool) || s.MaxWait > 0 && !pool.HasMaxWait {
			continue
		}
		candidates = append(candidates, pool)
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
			candidates = slices.DeleteFunc(candidates, func(c impls.Impl) bool { return c.Name == sample.Pool })
		}
	}
	slices.SortStableFunc(candidates, func(a, b impls.Impl) int { return getDependencyRank(a) - getDependencyRank(b) })
	return candidates, nil
}
