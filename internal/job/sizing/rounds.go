package sizing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
)

// A roundsRequest asks the scheduler for a fixed number of rounds of its entries.
type roundsRequest struct {
	entries  []schema.Entry
	rounds   int
	required bool // the rounds are taken even if the user's budget is exhausted
	discard  bool // the samples are not stored
	// stopEarly, if set, reports that an entry needs no more samples.
	stopEarly func([]schema.Sample) bool
}

// takeRounds returns the samples of each entry. One failure ends an entry's rounds.
func (s *search) takeRounds(ctx context.Context, request roundsRequest) ([][]schema.Sample, error) {
	store := s.environment.Store
	if request.discard {
		store = func(schema.Sample) error { return nil }
	}
	series := sampling.NewSeries(request.entries, s.environment.Sampler, store)
	series.Describe = option.DescribeCaseBriefly
	return series.Samples, s.runFixedRounds(ctx, series, request)
}

func (s *search) runFixedRounds(ctx context.Context, series *sampling.Series, request roundsRequest) error {
	experiment := sampling.FixedRounds{
		Series: series, Count: request.rounds, RoundOffset: s.roundCount, Urgency: sampling.Normal,
		StopEarly: func(samples []schema.Sample) bool {
			return slices.ContainsFunc(samples, schema.Sample.Failed) || request.stopEarly != nil && request.stopEarly(samples)
		},
	}
	if request.required || s.Budget == 0 {
		experiment.Urgency = sampling.Required
	}
	s.roundCount += request.rounds
	finished, err := sampling.Run(ctx, s.scheduler, experiment)
	if err == nil && !finished {
		err = errBudgetExhausted
	}
	return err
}

// takeRequiredSample takes one sample, even if the budget is exhausted. A fault of the pool is an error.
func (s *search) takeRequiredSample(ctx context.Context, e schema.Entry) (schema.Sample, error) {
	samples, err := s.takeRounds(ctx, roundsRequest{entries: []schema.Entry{e}, rounds: 1, required: true})
	if err != nil {
		return schema.Sample{}, err
	}
	sample := samples[0][0]
	if sample.IsFault() {
		return sample, fmt.Errorf("workload %s cannot be run: %s", e.Workload, sample.Failure())
	}
	return sample, nil
}

// measureChoice returns c with new samples of the scenario in e.
func (s *search) measureChoice(ctx context.Context, e schema.Entry, request roundsRequest, c advice.Choice) (advice.Choice, error) {
	e.Pool, e.Workers = c.Pool, c.Workers
	request.entries = []schema.Entry{e}
	samples, err := s.takeRounds(ctx, request)
	if err != nil {
		return c, err
	}
	return c.WithSamples(samples[0]), nil
}

// A contest says how choices are ranked: in a number of rounds or, if that is 0, until they are decided or a duration has passed.
type contest struct {
	entry    schema.Entry // every pool gets its queue size
	rankedBy schema.Metric
	rounds   int
	duration time.Duration
}

// rankChoices samples choices and returns them best first, with their board. A board has a row for
// each pool, so until a sample is stored its pool's name includes the worker count.
func (s *search) rankChoices(ctx context.Context, c contest, choices []advice.Choice) (ranked []advice.Choice, _ ranking.Board, err error) {
	header, setups, firstRound := schema.Header{Rounds: c.rounds}, map[string]advice.Setup{}, s.roundCount
	var entries []schema.Entry
	for _, choice := range choices {
		e := c.entry
		e.Pool, e.Workers = fmt.Sprint(choice.Pool, "/", choice.Workers), choice.Workers
		isBaseline := choice.Pool == inline.Impl.Name
		if isBaseline {
			e.Submitters = 1 // more would run the loop in parallel
		}
		setups[e.Pool], entries, header.Pools = choice.Setup, append(entries, e), append(header.Pools, schema.PoolInfo{Name: e.Pool, Baseline: isBaseline})
	}
	series := sampling.NewSeries(entries, func(ctx context.Context, e schema.Entry, onProgress func(int64)) (schema.Sample, error) {
		name := e.Pool
		e.Pool = setups[name].Pool
		sample, err := s.environment.Sampler(ctx, e, onProgress)
		sample.Pool = name
		return sample, err
	}, func(sample schema.Sample) error {
		if sample.Pool = setups[sample.Pool].Pool; c.rounds == 0 {
			sample.Round += firstRound
			s.roundCount = max(s.roundCount, sample.Round)
		}
		return s.environment.Store(sample)
	})
	series.Describe = func(c schema.Case) string { c.Pool = setups[c.Pool].Pool; return option.DescribeCaseBriefly(c) }
	if c.rounds > 0 {
		err = s.runFixedRounds(ctx, series, roundsRequest{rounds: c.rounds})
	} else {
		budget := s.scheduler.Budget
		s.scheduler.Budget = s.scheduler.Used + c.duration
		_, err = sampling.Run(ctx, s.scheduler, suite.NewAdaptiveRounds(series, header))
		s.scheduler.Budget = budget
	}
	if err != nil {
		return nil, ranking.Board{}, err
	}
	samples := slices.Concat(series.Samples...)
	ranker := ranking.NewRanker(header, stats.FindStates(samples))
	ranker.RankedBy = c.rankedBy
	board := ranker.RankScenario(samples)
	for _, row := range board.Rows {
		ranked = append(ranked, setups[row.Name].WithRow(row))
	}
	return ranked, board, nil
}
