package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/job/gate/source"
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

// A goBenchmark is the part of a trial that only a Go benchmark has.
type goBenchmark struct {
	importPath, relativeDir string
	benchmarkName           string // with the prefix Benchmark
	program                 *benchmarkProgram
	calibrations            [2]*outcome
	reached                 []*source.Declaration // the changed functions that it runs

	iterations, referenceIterations [2]int // by side; 0 if the first iteration is the sample
	// promotionReason is set if a shared core, which has far less noise, screens a benchmark that it
	// cannot measure. It shows more work, and the benchmark then alternates for that reason.
	promotionReason string
	hasReference    bool // the budget allows a reference pair
}

// calibrate chooses the iterations that take about sampleTime and referenceTime.
// Sides of about the same speed run the same number, so that what a run costs once is spread alike.
func (t *trial) calibrate(sampleTime, referenceTime time.Duration) {
	const (
		untimedWeight    = 0.2 // of the time for which the benchmark stops its timer
		fixedCostFactor  = 100 // a sample is this many times as long as what it costs once
		collectionFactor = 25  // and as one garbage collection, if it allocates
		maxIterations    = 1e9
		maxSimilarRatio  = 2
	)
	var secondsPerOp [2]float64
	var fixedSeconds, setUpSeconds float64
	for side, o := range t.calibrations {
		if len(o.Runs) == 1 {
			t.sampleCost = o.Runs[0].Elapsed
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
	t.iterations, t.referenceIterations = getIterations(seconds), getIterations(referenceTime.Seconds())
	t.sampleCost = time.Duration(1e9 * (max(seconds, slowest) + 2*setUpSeconds))
}

func (t *trial) chooseMethod() {
	t.usesOneCore, t.method = true, "shared core"
	if t.session.cores == nil {
		t.alternate("sharing a core needs Linux")
	}
	t.canTakeTurns = t.session.cores != nil
	for _, o := range t.calibrations {
		t.canTakeTurns = t.canTakeTurns && len(o.Runs) > 1 && o.MemoryBytes <= maxSharedMemory
		if reason := findAlternationReason(o); reason != "" && t.isScreened && t.usesOneCore && isComputing(o) {
			t.promotionReason = reason
		} else if reason != "" {
			t.alternate(reason)
		}
	}
}

// isComputing reports whether the CPU time of a calibrated benchmark accounts for its time.
func isComputing(o *outcome) bool {
	probe := o.Runs[len(o.Runs)-1]
	return len(o.Runs) > 1 && len(o.Metrics) == 0 && o.MemoryBytes <= maxSharedMemory && probe.TimerStarts <= testhook.HookMaxTimerStarts &&
		probe.ProcessCPU.Seconds() >= minGoroutineShare*probe.Time.Seconds()
}

// findAlternationReason returns why a calibrated benchmark would measure something else on a shared core, or "".
func findAlternationReason(o *outcome) string {
	probe := o.Runs[len(o.Runs)-1]
	switch seconds := probe.Time.Seconds(); {
	case len(o.Runs) == 1:
		return "one iteration is a whole run"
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
func (t *trial) alternate(reason string) {
	t.usesOneCore, t.method, t.promotionReason = false, "alternating: "+reason, ""
	t.pairs, t.shortPairs, t.referencePairs, t.changes = nil, nil, nil, nil
	t.needsLongRuns, t.blockCount, t.priority = false, 0, 1
}

// selectPairs chooses the pairs that count, after new ones were added.
func (t *trial) selectPairs() {
	if !t.hasNewPairs {
		return
	}
	t.pairs = slices.Concat(t.shortPairs, t.referencePairs)
	if reason := findSharingFault(t.pairs); t.isScreened && t.usesOneCore && reason != "" && reason != blocksReason {
		t.promotionReason = reason
	} else if t.usesOneCore && reason != "" {
		t.alternate(reason)
		return
	}
	tolerance := stats.AlternatingTolerance
	if t.usesOneCore {
		tolerance = stats.SharedCoreTolerance
	}
	t.needsLongRuns = t.shortPairs != nil && t.referencePairs != nil && slices.ContainsFunc(t.gatedUnits, func(unit string) bool {
		return t.newCase(t.shortPairs).DisagreesWith(t.newCase(t.referencePairs), unit, tolerance)
	})
	t.method = strings.TrimSuffix(t.method, longRunsSuffix)
	if t.needsLongRuns {
		t.pairs, t.method = t.referencePairs, t.method+longRunsSuffix
	}
	layouts := map[int]bool{}
	for _, p := range t.pairs {
		layouts[p[head].Block] = true
	}
	t.blockCount, t.timeLogRatios = len(layouts), t.newCase(t.pairs).ListTimeLogRatios()
}

const longRunsSuffix, blocksReason, stopsTimerReason = ", long runs", "it blocks", "it stops its timer in its loop"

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
			return blocksReason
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

// describeStarvation returns a note if t needs several cores, and its threads waited for them much of the time.
func (t *trial) describeStarvation() string {
	const maxWaitShare = 0.4 // the garbage collector alone causes some waiting
	var waitShares []float64
	for _, p := range t.pairs {
		if run := p[head].run; !t.usesOneCore && run.Elapsed > 0 {
			waitShares = append(waitShares, run.CoreWaitTime.Seconds()/run.Elapsed.Seconds()/float64(t.calibrations[head].Procs))
		}
	}
	if waitShares == nil || stats.Median(waitShares) < maxWaitShare {
		return ""
	}
	return fmt.Sprintf("it did not get its cores %.0f%% of the time, so a larger budget will not help", 100*stats.Median(waitShares))
}
