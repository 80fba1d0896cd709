package subprocess

import (
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// maxPoints is the longest timeline.
const maxPoints = 64

// A timeline stays evenly spaced and bounded: when it fills, it drops every other
// point and doubles its step.
type timeline struct {
	points []schema.TimelinePoint
	step   time.Duration
}

func (t *timeline) add(p schema.TimelinePoint) {
	const firstStep = 10 * time.Millisecond
	if t.step = max(t.step, firstStep); len(t.points) > 0 && p.At < t.points[len(t.points)-1].At+t.step {
		return
	}
	if t.points = append(t.points, p); len(t.points) == maxPoints {
		for i := range maxPoints / 2 {
			t.points[i] = t.points[2*i+1]
		}
		t.points, t.step = t.points[:maxPoints/2], 2*t.step
	}
}

// finish returns the points, with p as the last.
func (t *timeline) finish(p schema.TimelinePoint) []schema.TimelinePoint {
	if n := len(t.points); n > 0 && t.points[n-1].At == p.At {
		t.points = t.points[:n-1]
	}
	return append(t.points, p)
}
