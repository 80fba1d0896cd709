package trace

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
)

// Summarize returns the summary of sorted requests, without its Format, Spread and ClassCount.
// Their classes are part of its hash only if hasOwnClasses is set.
func Summarize(requests []Request, hasOwnClasses bool) schema.TraceSummary {
	n := len(requests)
	durations := make([]time.Duration, n)
	total := 0.0
	for i, r := range requests {
		durations[i] = r.Duration
		total += float64(r.Duration)
	}
	slices.Sort(durations)
	s := schema.TraceSummary{
		Hash:     hashRequests(requests, hasOwnClasses),
		Requests: n,
		Seconds:  requests[n-1].Arrival.Seconds(),
		PeakRate: findPeakRate(requests),
		Mean:     time.Duration(math.Round(total / float64(n))),
		P50:      getPercentile(durations, 50),
		P99:      getPercentile(durations, 99),
		Max:      durations[n-1],
	}
	if s.Seconds > 0 {
		s.Rate = float64(n-1) / s.Seconds // n arrivals have n-1 intervals
	}
	for _, r := range requests {
		s.FanOut.Min, s.FanOut.Max = min(cmp.Or(s.FanOut.Min, int64(r.FanOut)), int64(r.FanOut)), max(s.FanOut.Max, int64(r.FanOut))
		s.TaskCount += int64(r.FanOut)
	}
	return s
}

// getPercentile returns a percentile of sorted by the nearest-rank method.
func getPercentile(sorted []time.Duration, percent int) time.Duration {
	rank := (len(sorted)*percent + 99) / 100
	return sorted[rank-1]
}

// findPeakRate returns the largest number of arrivals in a sliding window of one second.
func findPeakRate(requests []Request) int {
	peak, first := 0, 0
	for last, r := range requests {
		for r.Arrival-requests[first].Arrival >= time.Second {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}

// hashRequests returns the SHA-256 of every arrival and duration, each encoded as
// little-endian 64-bit nanoseconds, and if hasOwnClasses of every fan-out and class.
func hashRequests(requests []Request, hasOwnClasses bool) string {
	h := sha256.New()
	var buffer []byte
	for chunk := range slices.Chunk(requests, 1024) {
		buffer = buffer[:0]
		for _, r := range chunk {
			buffer = binary.LittleEndian.AppendUint64(buffer, uint64(r.Arrival))
			buffer = binary.LittleEndian.AppendUint64(buffer, uint64(r.Duration))
			if hasOwnClasses {
				buffer = append(binary.LittleEndian.AppendUint16(buffer, r.FanOut), r.Class)
			}
			if r.CallReduction > 0 {
				buffer = append(buffer, r.CallReduction)
			}
		}
		h.Write(buffer)
	}
	return hex.EncodeToString(h.Sum(nil))
}
