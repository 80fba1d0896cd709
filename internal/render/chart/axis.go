package chart

import (
	"math"

	"gonum.org/v1/plot"
)

// An Axis describes the scale and the tick labels of one dimension of a chart.
type Axis struct {
	Label  string
	Log    bool    // use a logarithmic scale
	Base   float64 // 2 selects powers of two as ticks; otherwise they are decimal
	Format func(float64) string
	Ticks  []float64 // the tick values; nil selects round numbers
}

const maxTickCount = 5

func (a Axis) canPlot(value float64) bool {
	return !math.IsNaN(value) && !math.IsInf(value, 0) && (value > 0 || !a.Log)
}

// applyTo configures axis, whose Min and Max must be the range of the data.
func (a Axis) applyTo(axis *plot.Axis) {
	axis.Label.Text, axis.Label.TextStyle.Font, axis.Tick.Label.Font = a.Label, labelFont, labelFont
	axis.Tick.Label.Font.Size = fontSize - 1
	if axis.Min > axis.Max { // the chart has no points
		axis.Min, axis.Max = 1, 10
	}
	switch {
	case a.Log:
		axis.Scale, axis.Min, axis.Max = plot.LogScale{}, axis.Min/1.12, axis.Max*1.12
	case a.Ticks == nil:
		axis.Min, axis.Max = 0, max(axis.Max*1.03, 1e-9)
	default:
		axis.Min, axis.Max = min(axis.Min, a.Ticks[0]), max(axis.Max, a.Ticks[len(a.Ticks)-1])
	}
	axis.Tick.Marker = plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for _, value := range a.selectTicks(low, high) {
			ticks = append(ticks, plot.Tick{Value: value, Label: a.Format(value)})
		}
		return ticks
	})
}

// selectTicks returns a.Ticks if it is set, and otherwise at most maxTickCount round
// numbers from low to high.
func (a Axis) selectTicks(low, high float64) []float64 {
	if a.Ticks != nil {
		return a.Ticks
	}
	base, mantissas := 10.0, []float64{1, 2, 5}
	if a.Base == 2 {
		base, mantissas = 2, []float64{1}
	}
	var roundNumbers []float64 // in ascending order, from about high/1e15
	for power := math.Pow(base, math.Floor(math.Log(high/1e15)/math.Log(base))); power <= high; power *= base {
		for _, mantissa := range mantissas {
			roundNumbers = append(roundNumbers, mantissa*power)
		}
	}
	if !a.Log || high/low < 5 {
		return selectLinearTicks(low, high, roundNumbers)
	}
	// Try every round number, then every power of base, every second power, and so on.
	for stride := 1; ; stride += len(mantissas) - stride%len(mantissas) {
		var ticks []float64
		for i := 0; i < len(roundNumbers); i += stride {
			if low <= roundNumbers[i] && roundNumbers[i] <= high {
				ticks = append(ticks, roundNumbers[i])
			}
		}
		if len(ticks) == 0 {
			return []float64{low, high}
		}
		if len(ticks) <= maxTickCount {
			return ticks
		}
	}
}

// selectLinearTicks returns the multiples, from low to high, of the first of steps
// that yields fewer than maxTickCount.
func selectLinearTicks(low, high float64, steps []float64) (ticks []float64) {
	for _, step := range steps {
		if (high-low)/step < maxTickCount-1.5 {
			for i := math.Ceil(low / step); i*step <= high; i++ {
				ticks = append(ticks, i*step)
			}
			break
		}
	}
	return ticks
}
