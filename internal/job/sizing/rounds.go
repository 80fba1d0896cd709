package sizing

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/schema"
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
	experiment := sampling.FixedRounds{
		Series: sampling.NewSeries(request.entries, s.environment.Sampler, store),
		Count:  request.rounds, RoundOffset: s.roundCount, Urgency: sampling.Normal,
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
	return experiment.Samples, err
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

// measureChoices returns the choices with new samples of the scenario in e.
func (s *search) measureChoices(ctx context.Context, e schema.Entry, request roundsRequest, choices ...Choice) (measured []Choice, err error) {
	for _, c := range choices {
		e.Pool, e.Workers = c.Pool, c.Workers // every pool gets e's queue size
		request.entries = append(request.entries, e)
	}
	samples, err := s.takeRounds(ctx, request)
	if err != nil {
		return nil, err
	}
	for i, c := range choices {
		measured = append(measured, c.withSamples(samples[i]))
	}
	return measured, nil
}
