package ranking

import (
	"cmp"
	"slices"

	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/schema"
)

// A ScalingSweep is a set of scenarios that differ only in one numeric axis.
type ScalingSweep struct {
	Axis   option.Option
	Common schema.Scenario // with that axis cleared
	Boards []Board         // in one state of the machine, sorted by that axis
}

// FindScalingSweeps returns the sweeps of boards, the longest first.
func FindScalingSweeps(boards []Board) (sweeps []ScalingSweep) {
	for _, axis := range option.Axes {
		field := axis.Axis.Count
		if field == nil {
			continue
		}
		getKey := func(b Board) schema.Scenario {
			*field(&b.Scenario), b.Warmup = 0, 0 // the warm-up follows from the rate
			return b.Scenario
		}
		withValue := slices.DeleteFunc(slices.Clone(boards), func(b Board) bool { return *field(&b.Scenario) <= 0 })
		for _, group := range schema.GroupBy(withValue, getKey) {
			if len(group) < 2 {
				continue
			}
			sweep := ScalingSweep{Axis: axis, Common: getKey(group[0]), Boards: InOneState(group)}
			slices.SortFunc(sweep.Boards, func(a, b Board) int {
				return cmp.Compare(sweep.GetAxisValue(a.Scenario), sweep.GetAxisValue(b.Scenario))
			})
			sweeps = append(sweeps, sweep)
		}
	}
	slices.SortStableFunc(sweeps, func(a, b ScalingSweep) int { return cmp.Compare(len(b.Boards), len(a.Boards)) })
	return sweeps
}

// GetAxisValue returns the value that scenario has on the axis of s.
func (s ScalingSweep) GetAxisValue(scenario schema.Scenario) float64 {
	return float64(*s.Axis.Axis.Count(&scenario))
}
