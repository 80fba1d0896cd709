package runner

import (
	"math"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

const binsPerDoubling = 4

// durationHistogram is a histogram that keeps the total, and so the mean, exactly.
type durationHistogram [48 * binsPerDoubling]struct {
	total float64
	count int64
}

func (h *durationHistogram) add(d time.Duration) {
	bin := &h[min(int(binsPerDoubling*math.Log2(float64(max(d, 1)))), len(h)-1)]
	bin.total += float64(d)
	bin.count++
}

// merge adds other to h, either of which may be nil.
func (h *durationHistogram) merge(other *durationHistogram) *durationHistogram {
	if other == nil {
		return h
	}
	if h == nil {
		h = new(durationHistogram)
	}
	for i, bin := range other {
		h[i].total += bin.total
		h[i].count += bin.count
	}
	return h
}

// listBins returns those that are not empty, shortest first.
func (h *durationHistogram) listBins() (listBins []schema.DurationBin) {
	if h == nil {
		return nil
	}
	for _, bin := range h {
		if bin.count > 0 {
			listBins = append(listBins, schema.DurationBin{Mean: time.Duration(bin.total / float64(bin.count)), Count: bin.count})
		}
	}
	return listBins
}
