package gate

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/testhook"
	"github.com/poolbench/poolbench/internal/stats"
)

// The limits within which both sides of a benchmark can share a core.
const (
	minGoroutineShare = 0.6       // of the time, in which the benchmark's own goroutine runs
	maxBusyCores      = 1.6       // with the garbage collector's
	maxSharedMemory   = 512 << 20 // of one process, since two run on each core
	maxIdleShare      = 0.01
	// go test leaves most garbage collection to other cores, so on one core it must be
	// a small part of the time, and about the same part on both sides.
	maxGCShare, maxGCShareChange = 0.3, 0.03
)

// A benchmark is the trial of a Go benchmark that has no sub-benchmarks.
//
// Its samples are short, so that it runs in many code layouts. It also gets a reference
// pair, as long as go test's run. If the two disagree, only reference pairs count.
type benchmark struct {
	*trial
	group        *group
	fullName     string // with the prefix Benchmark
	calibrations [2]*outcome

	iterations, referenceIterations [2]int        // by side; 0 if the first iteration is the sample
	sampleCost                      time.Duration // of one side

	shortPairs, referencePairs []*pair
	needsLongRuns              bool
}

// calibrate chooses the iterations that take about sampleTime and referenceTime.
// Sides of about the same speed run the same number, so that what a run costs once is spread alike.
func (b *benchmark) calibrate(sampleTime, referenceTime time.Duration) {
	const (
		untimedWeight    = 0.2 // of the time for which the benchmark stops its timer
		fixedCostFactor  = 100 // a sample is this many times as long as what it costs once
		collectionFactor = 25  // and as one garbage collection, if it allocates
		maxIterations    = 1e9
		maxSimilarRatio  = 2
	)
	var secondsPerOp [2]float64
	var fixedSeconds, setUpSeconds float64
	for side, o := range b.calibrations {
		if len(o.Runs) == 1 {
			b.sampleCost = o.Runs[0].Elapsed
			return
		}
		cold, warm, long := o.Runs[0], o.Runs[1], o.Runs[len(o.Runs)-2]
		iterations := float64(long.Iterations)
		perOp := long.Time.Seconds() / iterations
		if long.Time > 3*warm.Time/2 {
			perOp = (long.Time - warm.Time).Seconds() / max(iterations-1, 1)
		}
		once := min(cold.Time, warm.Time)
		if o.UsesLoop { // go test times its first iteration, with any lazy set-up
			once = cold.Time
		}
		fixedSeconds = max(fixedSeconds, fixedCostFactor*(once.Seconds()-2*perOp))
		if long.Bytes >= uint64(long.Iterations) {
			fixedSeconds = max(fixedSeconds, collectionFactor*o.CollectionTime.Seconds())
		}
		secondsPerOp[side] = max(perOp, untimedWeight*(long.Elapsed-warm.Elapsed).Seconds()/iterations)
		setUpSeconds = max(setUpSeconds, (warm.Elapsed - warm.Time).Seconds())
	}
	slowest := max(secondsPerOp[base], secondsPerOp[head])
	getIterations := func(seconds float64) (counts [2]int) {
		for side, perOp := range secondsPerOp {
			if slowest < maxSimilarRatio*perOp {
				perOp = slowest
			}
			counts[side] = int(min(max(math.Round(seconds/max(perOp, 1e-12)), 1), maxIterations))
		}
		return counts
	}
	seconds := min(max(sampleTime.Seconds(), fixedSeconds, setUpSeconds), referenceTime.Seconds())
	b.iterations, b.referenceIterations = getIterations(seconds), getIterations(referenceTime.Seconds())
	b.sampleCost = time.Duration(1e9 * (max(seconds, slowest) + 2*setUpSeconds))
}

func (b *benchmark) chooseMethod() {
	b.usesOneCore, b.method = true, "shared core"
	for _, o := range b.calibrations {
		if reason := findAlternationReason(o); reason != "" {
			b.alternate(reason)
		}
	}
}

// findAlternationReason returns why a calibrated benchmark would measure something else on a shared core, or "".
func findAlternationReason(o *outcome) string {
	probe := o.Runs[len(o.Runs)-1]
	switch seconds := probe.Time.Seconds(); {
	case len(o.Runs) == 1:
		return "one iteration is a whole run"
	case listCores() == nil:
		return "sharing a core needs Linux"
	case len(o.Metrics) > 0:
		return "it reports its own metrics"
	case probe.TimerStarts > testhook.HookMaxTimerStarts:
		return stopsTimerReason
	case o.MemoryBytes > maxSharedMemory:
		return "it needs much memory"
	case probe.ProcessCPU.Seconds() > maxBusyCores*seconds:
		return "it uses several cores"
	case probe.GoroutineCPU.Seconds() < minGoroutineShare*(seconds-probe.RunQueueTime.Seconds()):
		return "it blocks or waits for goroutines"
	}
	return ""
}

// alternate makes the sides run one after the other, and discards any samples from a shared core.
func (b *benchmark) alternate(reason string) {
	b.usesOneCore, b.method = false, "alternating: "+reason
	b.pairs, b.shortPairs, b.referencePairs, b.changes = nil, nil, nil, nil
	b.needsLongRuns, b.blockCount, b.priority = false, 0, 1
}

func (b *benchmark) addPair(samples *pair, isReference bool) {
	if isReference {
		b.referencePairs = append(b.referencePairs, samples)
	} else {
		b.shortPairs = append(b.shortPairs, samples)
	}
	b.hasNewPairs = true
}

// selectPairs chooses the pairs that count, after new ones were added.
func (b *benchmark) selectPairs() {
	b.pairs = slices.Concat(b.shortPairs, b.referencePairs)
	if reason := findSharingFault(b.pairs); b.usesOneCore && reason != "" {
		b.alternate(reason)
		return
	}
	tolerance := stats.AlternatingTolerance
	if b.usesOneCore {
		tolerance = stats.SharedCoreTolerance
	}
	b.needsLongRuns = b.shortPairs != nil && b.referencePairs != nil && slices.ContainsFunc(b.gatedUnits, func(unit string) bool {
		return b.newCase(b.shortPairs).DisagreesWith(b.newCase(b.referencePairs), unit, tolerance)
	})
	b.method = strings.TrimSuffix(b.method, longRunsSuffix)
	if b.needsLongRuns {
		b.pairs, b.method = b.referencePairs, b.method+longRunsSuffix
	}
	layouts := map[int]bool{}
	for _, p := range b.pairs {
		layouts[p[head].Block] = true
	}
	b.blockCount = len(layouts)
}

const longRunsSuffix, stopsTimerReason = ", long runs", "it stops its timer in its loop"

// findSharingFault returns what pairs from a shared core show that the calibration did not, or "".
func findSharingFault(pairs []*pair) string {
	if len(pairs) < stats.MinSamples {
		return ""
	}
	gcChanges := make([]float64, len(pairs))
	for side := range 2 {
		var idleSeconds, gcSeconds, totalSeconds float64
		for i, p := range pairs {
			run := p[side].run
			idleSeconds += run.IdleShare * run.Elapsed.Seconds()
			gcSeconds += run.GCShare * run.Elapsed.Seconds()
			totalSeconds += run.Elapsed.Seconds()
			gcChanges[i] = p[head].run.GCShare - p[base].run.GCShare
		}
		if idleSeconds > maxIdleShare*totalSeconds {
			return "it blocks"
		}
		if gcSeconds > maxGCShare*totalSeconds {
			return "much of its time is garbage collection"
		}
	}
	if change := (stats.Rule{Alpha: stats.Alpha}).Interval(stats.EstimateLocation(gcChanges)); change.IsAbove(maxGCShareChange) || change.IsBelow(-maxGCShareChange) {
		return "its garbage collection changed"
	}
	return ""
}

// getFunctionName returns the name of the benchmark's top-level function.
func (b *benchmark) getFunctionName() string {
	name, _, _ := strings.Cut(b.fullName, "/")
	return name
}
