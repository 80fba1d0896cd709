package bench

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/arith"
	"github.com/poolbench/poolbench/internal/units"
)

const maxDuration = time.Hour

// A distribution gives a duration that may differ from task to task.
type distribution struct {
	mean, longest time.Duration
	// drawDuration depends only on the task's id, so every pool gets the same tasks.
	drawDuration func(id uint64) time.Duration
}

func (dist distribution) isConstant() bool { return dist.mean == dist.longest }

func (dist distribution) scale(factor float64) distribution {
	return distribution{
		mean: scaleDuration(dist.mean, factor), longest: scaleDuration(dist.longest, factor),
		drawDuration: func(id uint64) time.Duration { return scaleDuration(dist.drawDuration(id), factor) },
	}
}

func scaleDuration(d time.Duration, factor float64) time.Duration {
	return time.Duration(float64(d) * factor)
}

func newConstantDistribution(d time.Duration) distribution {
	return distribution{mean: d, longest: d, drawDuration: func(uint64) time.Duration { return d }}
}

func newUniformDistribution(low, high time.Duration) distribution {
	return distribution{mean: (low + high) / 2, longest: high, drawDuration: func(id uint64) time.Duration {
		return low + time.Duration(arith.DrawUniform(id)*float64(high-low))
	}}
}

// newLogNormalDistribution truncates the longest one in a million durations.
func newLogNormalDistribution(median, p99 time.Duration) distribution {
	const deviationsAtP99, deviationsAtCutoff = 2.3263478740, 4.75
	sigma := math.Log(float64(p99)/float64(median)) / deviationsAtP99
	longest := min(float64(median)*math.Exp(sigma*deviationsAtCutoff), float64(maxDuration))
	mean := min(float64(median)*math.Exp(sigma*sigma/2), longest/2+float64(median)/2)
	return distribution{mean: time.Duration(mean), longest: time.Duration(longest), drawDuration: func(id uint64) time.Duration {
		normal := math.Sqrt2 * math.Erfinv(2*arith.DrawUniform(id)-1)
		return time.Duration(min(float64(median)*math.Exp(sigma*normal), longest))
	}}
}

// parseDistribution reads "5ms", "2ms-20ms" or "5ms@p99=200ms".
func parseDistribution(arg string) (distribution, error) {
	arg = strings.ToLower(arg)
	if median, p99, found := strings.Cut(arg, "@p99="); found {
		return parseDurationPair(median, p99, newLogNormalDistribution)
	}
	if strings.Contains(arg, "@") {
		return distribution{}, fmt.Errorf("duration must be a median and a p99, as in 5ms@p99=200ms, got %q", arg)
	}
	if low, high, found := strings.Cut(arg, "-"); found && low != "" {
		return parseDurationPair(low, high, newUniformDistribution)
	}
	d, err := parseDuration(arg)
	return newConstantDistribution(d), err
}

func parseDurationPair(first, second string, build func(low, high time.Duration) distribution) (distribution, error) {
	low, err := parseDuration(first)
	if err != nil {
		return distribution{}, err
	}
	high, err := parseDuration(second)
	if err != nil {
		return distribution{}, err
	}
	if high < low {
		return distribution{}, fmt.Errorf("second duration must be at least the first, %q, got %q", first, second)
	}
	return build(low, high), nil
}

func parseDuration(arg string) (time.Duration, error) {
	d, err := units.ParseDuration(arg)
	if d > maxDuration {
		return 0, fmt.Errorf("duration must be at most 1h, got %q", arg)
	}
	return d, err
}

// newDurationParser returns the Parse of a workload whose argument is a duration.
func newDurationParser(build func(time.Duration) Work) func(string) (Work, error) {
	return newArgumentParser(parseDuration, scaleDuration, build)
}

// newDistributionParser returns the Parse of a workload whose argument is a distribution.
func newDistributionParser(build func(distribution) Work) func(string) (Work, error) {
	return newArgumentParser(parseDistribution, distribution.scale, build)
}

// newArgumentParser returns a Parse that stores the argument in Spec, in lower case and with "u" for "µ".
func newArgumentParser[T any](parse func(string) (T, error), scale func(T, float64) T, build func(T) Work) func(string) (Work, error) {
	return func(arg string) (Work, error) {
		value, err := parse(arg)
		if err != nil {
			return Work{}, err
		}
		work := build(value)
		work.scale = func(factor float64) (Work, error) { return build(scale(value, factor)), nil }
		work.Spec = strings.NewReplacer("µ", "u", "μ", "u").Replace(strings.ToLower(arg))
		return work, nil
	}
}
