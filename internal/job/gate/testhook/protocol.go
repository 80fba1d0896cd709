package testhook

import "time"

// This file is also compiled into package testing, by every toolchain from Go 1.16 on.

// HookPlanVariable is the environment variable that has the path of a HookPlan in JSON.
const HookPlanVariable = "POOLBENCH_PLAN"

// HookUnpinned is the HookPlan.Core of a process that may use every core.
const HookUnpinned = -1

// HookUntimedLabel marks the samples of a CPU profile for which the benchmark's timer was stopped.
const HookUntimedLabel = "untimed"

// HookAddress stands for a hexadecimal number of six or more digits in a name.
const HookAddress = "0x…"

// A HookPlan tells a test binary what to measure. Every other benchmark runs for one
// iteration, because a later one may need the state that it leaves.
type HookPlan struct {
	EventFile string   // receives a HookEvent in JSON on each line
	Skip      string   // a regular expression for the benchmarks that must not run
	Excluded  []string // more of those, by name

	// If Calibration is set, a benchmark that IsReached is run with more and more iterations until a run takes
	// about that long, and any other until it takes ShortCalibration. One whose first iteration takes BenchTime is not run again.
	Calibration, ShortCalibration time.Duration
	// A benchmark IsTooSlow if its first run takes longer than MaxRunTime, or than MaxShortRunTime unless it IsReached.
	MaxRunTime, MaxShortRunTime time.Duration
	ProbeCount, ChangedCount    int // see source.Instrument
	ReachesAll                  bool
	BenchTime                   time.Duration // the length of a run under go test
	// Iterations has the length of each benchmark's sample, or 0 if its first iteration is
	// the sample. No benchmark runs after the last of these.
	// With Calibration, it only names more benchmarks that count as reached.
	Iterations map[string]int
	// Profiles has the file for a profile of each benchmark's sample.
	Profiles            map[string]string
	ProfilesAllocations bool // in place of CPU time

	// A process that HasPeer runs beside one of the other side. The two wait for each other by writing a byte to file
	// descriptor 3 and reading one from 4. They take each sample together on Core or, if that is HookUnpinned, in turn.
	HasPeer, HasFirstTurn bool
	Core                  int
}

// A HookEvent says that a benchmark has started a run or, if IsFinal, that it has ended.
type HookEvent struct {
	Name    string // with HookAddress in place of each address, so that it is the same in every process
	Parent  string // "" for a top-level benchmark
	IsFinal bool

	Probes        []int // that were called by the benchmark, by its parents, or before any benchmark
	IsReached     bool  // one of its Probes is in a changed function, or the plan says so
	IsTooSlow     bool
	SingleRunTime time.Duration // that it and its sub-benchmarks take with one iteration each

	MissedPeer      bool // the peer did not reach a sample in time, so the process has stopped waiting for it
	MatchesSkip     bool // so it did not run
	Failed, Skipped bool
	Output          string             // from b.Log, b.Fatal and the like
	Runs            []HookRun          // in order; empty unless it succeeded and has no sub-benchmarks
	UsesLoop        bool               // all runs were parts of one loop over b.Loop
	Procs           int                // GOMAXPROCS, outside a shared core
	BytesPerOp      int64              // from b.SetBytes
	Metrics         map[string]float64 // from b.ReportMetric

	// After a calibration:
	CollectionTime time.Duration // of one garbage collection
	MemoryBytes    uint64        // that the runtime has obtained
}

// A HookRun has the totals of a run, for the time that the benchmark's timer was on.
type HookRun struct {
	Iterations    int
	Time          time.Duration
	Allocs, Bytes uint64
	TimerStarts   int
	ProcessCPU    time.Duration // on Linux, if TimerStarts is at most HookMaxTimerStarts
	GoroutineCPU  time.Duration // of the benchmark's own goroutine, in the last run of a calibration
	RunQueueTime  time.Duration // for which that goroutine's thread waited for a core, likewise

	CoreWaitTime time.Duration // for which all threads waited for a core, in a sample that has no shared core

	Elapsed time.Duration // with the time that the timer was off
	// On a shared core, the fractions of Elapsed in which the process had nothing to run and
	// in which it collected garbage. The first is 1 if the runtime does not say.
	IdleShare, GCShare float64
}

// HookMaxTimerStarts is how often a run may start its timer and still have CPU times.
// Reading them takes system calls, which would disturb a loop that stops its timer.
const HookMaxTimerStarts = 8
