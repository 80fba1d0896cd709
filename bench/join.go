package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Join makes one task that runs the parts in sequence. Their random durations are independent.
func Join(parts ...Work) (joined Work, err error) {
	unshifted := parts
	joined.scale = func(factor float64) (_ Work, err error) {
		slowed := make([]Work, len(unshifted))
		for i, part := range unshifted {
			if slowed[i], err = part.Slowed(factor); err != nil {
				return Work{}, err
			}
		}
		return Join(slowed...)
	}
	parts = slices.Clone(parts)
	var specs []string
	for i, part := range parts {
		if part.Tree != nil {
			return Work{}, fmt.Errorf("%s is a tree and cannot be joined with +", part.Spec)
		}
		parts[i] = part.From(uint64(i) << 48) // greater than any task id
		specs = append(specs, part.Spec)
		joined.CPU += part.CPU
		joined.Wait += part.Wait
		joined.Longest += max(part.Longest, part.CPU+part.Wait)
		joined.Served += part.Served
		joined.Unknown = joined.Unknown || part.Unknown
		joined.Steps = append(joined.Steps, parts[i].Steps...)
	}
	if slices.ContainsFunc(parts, Work.Opaque) {
		joined.Steps = nil
	}
	joined.Spec = strings.Join(specs, "+")
	allParts := slices.Clone(parts)
	joined.SetTaskCount = func(count int64) {
		for _, part := range allParts {
			if part.SetTaskCount != nil {
				part.SetTaskCount(count)
			}
		}
	}
	joined.GetError = func() error {
		for _, part := range allParts {
			if part.GetError != nil && part.GetError() != nil {
				return part.GetError()
			}
		}
		return nil
	}
	parts = slices.DeleteFunc(parts, func(part Work) bool { return part.Prepare == nil })
	if len(parts) > 0 {
		joined.Prepare = func(speed Speed) (func(uint64), error) { return prepareParts(parts, speed) }
	}
	return joined, nil
}

func prepareParts(parts []Work, speed Speed) (_ func(uint64), err error) {
	tasks := make([]func(uint64), len(parts))
	for i, part := range parts {
		if tasks[i], err = part.Prepare(speed); err != nil {
			return nil, err
		}
	}
	return func(id uint64) {
		for _, task := range tasks {
			task(id)
		}
	}, nil
}

// From returns the work whose task 0 is w's task first. Work without Steps has
// no random durations to shift, and is returned as it is.
func (w Work) From(first uint64) Work {
	if first == 0 || w.Steps == nil {
		return w
	}
	shifted := w
	shifted.scale = func(factor float64) (Work, error) {
		slowed, err := w.Slowed(factor)
		return slowed.From(first), err
	}
	shifted.Steps = slices.Clone(w.Steps)
	for i, step := range w.Steps {
		shifted.Steps[i].Duration = func(id uint64) time.Duration { return step.Duration(first + id) }
	}
	shifted.Prepare = func(speed Speed) (func(uint64), error) {
		task, err := w.Prepare(speed)
		return func(id uint64) { task(first + id) }, err
	}
	return shifted
}
