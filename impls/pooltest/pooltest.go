// Package pooltest tests how a pool behaves under load, after faults and during Close.
//
// [Conform] checks the contract of impls.Pool. The probes go further, and report
// behaviour that the contract leaves open; [Each] runs them from a test.
package pooltest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/impls"
)

// A Finding is the result of one probe on one pool.
type Finding struct {
	Pool     string `json:"pool"`
	Probe    string `json:"probe"`
	Outcome  string `json:"outcome"` // a word or two
	Hazard   bool   `json:"hazard"`  // it can hang, crash, lose work or exhaust a resource
	Evidence string `json:"evidence"`
	Bytes    *int64 `json:"bytes,omitempty"` // for a probe of memory
}

func newFinding(outcome, format string, args ...any) Finding {
	return Finding{Outcome: outcome, Evidence: fmt.Sprintf(format, args...)}
}

func newHazard(outcome, format string, args ...any) Finding {
	f := newFinding(outcome, format, args...)
	f.Hazard = true
	return f
}

// A Probe tests one behaviour of a pool.
type Probe struct {
	Name string
	// Racy probes search for a race condition, so no other probe should run at the same time.
	Racy bool
	run  func(impls.Impl) Finding
}

// Probes lists the probes.
var Probes = []Probe{
	{"limit", true, probeLimit},
	{"saturation", false, probeSaturation},
	{"stranding", false, probeStranding},
	{"backpressure", false, probeBackpressure},
	{"nested", false, probeNested},
	{"panic", false, probePanic},
	{"goexit", false, probeGoexit},
	{"close", false, probeClose},
	{"leak", false, probeLeak},
	{"retention", false, probeRetention},
	{"idle", false, probeIdle},
	{"order", false, probeOrder},
	{"overtaking", false, probeOvertaking},
	{"burst", false, probeBurst},
	{PerWorker, false, probePerWorker},
	{PerQueued, false, probePerQueued},
	{AfterBurst, false, probeAfterBurst},
}

func findProbe(name string) (Probe, error) {
	for _, probe := range Probes {
		if probe.Name == name {
			return probe, nil
		}
	}
	return Probe{}, fmt.Errorf("probe must be one of %s, got %q", strings.Join(listProbeNames(), ", "), name)
}

func listProbeNames() []string {
	var names []string
	for _, probe := range Probes {
		names = append(names, probe.Name)
	}
	return names
}

// Run runs a probe in this process, which should be doing nothing else. The pool
// may crash the process, hang it, or leave goroutines behind.
func Run(pool impls.Impl, probe string) (f Finding, err error) {
	found, err := findProbe(probe)
	if err != nil {
		return f, err
	}
	f = found.run(pool)
	f.Pool, f.Probe = pool.Name, probe
	if pool.Queue == impls.CallerQueue && slices.Contains([]string{"backpressure", "close", "order", "overtaking"}, probe) {
		f.Evidence += " (the pool is synchronous, so the queue and its draining are its callers')"
	}
	return f, nil
}

// Died is the finding for a probe whose process crashed or, if hung, was stopped.
func Died(pool, probe string, hung bool, evidence string) Finding {
	f := Finding{Pool: pool, Probe: probe, Outcome: "crashes", Hazard: true, Evidence: evidence}
	if hung {
		f.Outcome = "hangs"
	}
	return f
}
