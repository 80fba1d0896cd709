package explain

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/impls/semaphore"
	"github.com/poolbench/poolbench/impls/unbounded"
	"github.com/poolbench/poolbench/internal/render/explaintext"
)

func TestTimelineDistinguishesPoolDesigns(t *testing.T) {
	for _, test := range []struct {
		pool     impls.Impl
		expected string
	}{
		{channel.Impl, "on 3 goroutines, at most 3 at once. At most 3 waited inside the pool, and 0 started after"},
		{semaphore.Impl, "on 12 goroutines, at most 3 at once. At most 0 waited"},
		{unbounded.Impl, "at most 12 at once. At most 0 waited inside the pool, and 0 started after a later one. The submitter was blocked for 0 ms"},
		{inline.Impl, "on the submitter's own goroutine, at most 1 at once"},
	} {
		synctest.Test(t, func(t *testing.T) {
			record, err := RecordTimeline(t.Context(), test.pool)
			timeline := explaintext.Timeline{Timeline: record}
			if err != nil {
				t.Fatal(err)
			}
			if actual := timeline.SummarizeRun(); !strings.Contains(actual, test.expected) {
				t.Errorf("%s: summary = %q, expected it to contain %q", test.pool.Name, actual, test.expected)
			}
			if actual := strings.Count(timeline.RenderText(), "#\n"); actual != 12 {
				t.Errorf("%s: %d bars, expected 12:\n%s", test.pool.Name, actual, timeline.RenderText())
			}
			checkWellFormedXML(t, timeline.RenderSVG([]string{"<a & b"}))
		})
	}
}

// A discardingPool accepts tasks and never runs them.
type discardingPool struct{}

func (discardingPool) Submit(func()) error { return nil }
func (discardingPool) Close()              {}

func TestWatchFailsIfThePoolLosesTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := RecordTimeline(t.Context(), impls.Impl{New: func(impls.Config) (impls.Pool, error) { return discardingPool{}, nil }})
		const expected = "exactly once before Close returns, got 0 started and 0 ended"
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected it to contain %q", err, expected)
		}
	})
}
