package subprocess

import (
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

func TestATimelineStaysBoundedAndEven(t *testing.T) {
	var line timeline
	for at := time.Duration(0); at < 10*time.Hour; at += 100 * time.Millisecond {
		line.add(schema.TimelinePoint{At: at})
	}
	points := line.finish(schema.TimelinePoint{At: 10 * time.Hour})
	if len(points) > maxPoints || len(points) < maxPoints/2 {
		t.Fatalf("got %d points, expected %d to %d", len(points), maxPoints/2, maxPoints)
	}
	for i := 1; i < len(points); i++ {
		if gap := points[i].At - points[i-1].At; gap <= 0 || gap > time.Hour/2 {
			t.Errorf("got a gap of %v before point %d, expected up to 30m", gap, i)
		}
	}
}
