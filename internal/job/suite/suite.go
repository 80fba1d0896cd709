// Package suite is the run command: it benchmarks the pools of a plan against each other.
package suite

import (
	"context"

	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/sampling"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// TakeSamples takes the samples of p that recorder does not have yet: p.Rounds of
// every case or, if that is 0, as many as decide the standings within p.Budget.
func TakeSamples(ctx context.Context, p plan.Plan, recorder *store.Recorder, sampler sampling.Sampler, status *progress.Status) error {
	scheduler := sampling.NewScheduler(p.Budget, recorder.Seed+uint64(len(recorder.Samples)), status)
	scheduler.Resume(recorder.Samples)
	stored := map[schema.Case][]schema.Sample{}
	for _, sample := range recorder.Samples {
		planned := schema.Case{Pool: sample.Pool, Scenario: sample.AsPlanned()}
		stored[planned] = append(stored[planned], sample)
	}
	var experiments []sampling.Experiment
	for _, entries := range schema.GroupBy(p.Entries, func(entry schema.Entry) schema.Scenario { return entry.Scenario }) {
		series := sampling.NewSeries(entries, sampler, recorder.Append)
		for i, entry := range entries {
			series.Samples[i] = stored[entry.Case]
		}
		if p.Rounds > 0 {
			experiments = append(experiments, sampling.FixedRounds{Series: series, Count: p.Rounds, Urgency: sampling.Required})
		} else {
			experiments = append(experiments, NewAdaptiveRounds(series, recorder.Header))
		}
	}
	decided, err := sampling.Run(ctx, scheduler, experiments...)
	switch {
	case err != nil || p.Rounds > 0:
		return err
	case decided:
		return recorder.SetStopReason(schema.Decided)
	}
	return recorder.SetStopReason(schema.BudgetExhausted)
}
