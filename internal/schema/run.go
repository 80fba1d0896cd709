package schema

import (
	"cmp"
	"slices"
	"time"
)

// Format is the version of every stored file. Adding a field does not change it.
const Format = 1

// MaxSamples is the most samples in one run.
const MaxSamples = 1_000_000

// A Run is a header and its samples.
type Run struct {
	Header
	Samples   []Sample
	Directory string // empty for merged shards
}

// SamplesInPlanOrder returns the samples sorted by Entry.Order.
func (r Run) SamplesInPlanOrder() []Sample {
	return slices.SortedStableFunc(slices.Values(r.Samples), func(a, b Sample) int { return cmp.Compare(a.Order, b.Order) })
}

// TotalElapsed returns the part of the budget that the samples used.
func (r Run) TotalElapsed() (total time.Duration) {
	for _, sample := range r.Samples {
		total += sample.Elapsed
	}
	return total
}

// IsFinished reports whether the run ended without being interrupted.
func (r Run) IsFinished() bool {
	return len(r.Samples) >= r.Rounds*r.CaseCount && (r.Budget == 0 || r.StopReason != "")
}

// A Header records how and where a run's samples were taken. It is the file run.json.
type Header struct {
	Format     int            `json:"format"`
	Started    time.Time      `json:"started"`
	Command    []string       `json:"command"` // repeats the run
	Suite      string         `json:"suite,omitempty"`
	Rounds     int            `json:"rounds"`              // 0 if sampling was adaptive
	Budget     time.Duration  `json:"budget_ns,omitempty"` // if sampling was adaptive
	Precision  float64        `json:"precision,omitempty"` // the half-width that every ratio's interval must reach
	StopReason StopReason     `json:"ended,omitempty"`     // if sampling was adaptive
	CaseCount  int            `json:"cases"`               // in this shard
	Shard      Shard          `json:"shard,omitzero"`
	PlanHash   string         `json:"plan"` // of the cases and limits of all shards
	Seed       uint64         `json:"seed"`
	CPUSpeed   float64        `json:"cpu_steps_per_ns"`
	Machine    Machine        `json:"machine"`
	Go         string         `json:"go"`
	Commit     string         `json:"commit"`
	BinaryHash string         `json:"binary"`
	RuntimeEnv []string       `json:"runtime_env,omitempty"` // GOGC, GOMEMLIMIT and GODEBUG, where set
	Pools      []PoolInfo     `json:"pools"`
	Workloads  []WorkloadInfo `json:"workloads,omitempty"`
	Description
}

// A Description is what a suite says about itself in reports.
type Description struct {
	Title     string     `json:"title,omitempty"`
	Question  string     `json:"question,omitempty"` // that the suite's results answer
	Omissions []Omission `json:"omissions,omitempty"`
}

// An Omission is a suite's reason for leaving pools out of some scenarios.
type Omission struct {
	Reason string `json:"reason"`
	// It applies to the entries whose Order is from FirstOrder to LastOrder.
	FirstOrder int `json:"first_order"`
	LastOrder  int `json:"last_order"`
}

// WorkloadInfo describes a workload for reports.
type WorkloadInfo struct {
	Name  string `json:"name"`
	About string `json:"about"` // what one task does
}

// FindPool returns the header's record of the named pool.
func (h Header) FindPool(name string) PoolInfo {
	if i := slices.IndexFunc(h.Pools, func(pool PoolInfo) bool { return pool.Name == name }); i >= 0 {
		return h.Pools[i]
	}
	return PoolInfo{Name: name}
}

// A StopReason is why adaptive sampling stopped. It is empty if the run was interrupted.
type StopReason string

// The stop reasons.
const (
	Decided         StopReason = "decided"
	BudgetExhausted StopReason = "budget"
)

// A Shard is part Index of Count, starting from 1. The zero Shard is the whole plan.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"of"`
}

// Machine is the hardware and operating system of a run.
type Machine struct {
	OS     string `json:"os"`
	Arch   string `json:"arch"`
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Memory uint64 `json:"memory_bytes"`
	// CPUQuota is the cgroup CPU quota, in cores. It is 0 if there is none below Cores.
	CPUQuota float64 `json:"cpu_quota,omitempty"`
	// CPUQuotaVaries is set for merged shards whose quotas differ. CPUQuota is then the lowest.
	CPUQuotaVaries bool `json:"cpu_quota_varies,omitempty"`
}

// CanThrottle reports whether the CPU quota is less than procs busy threads use.
func (m Machine) CanThrottle(procs int64) bool { return m.CPUQuota > 0 && m.CPUQuota < float64(procs) }

// PoolInfo describes a pool for reports.
type PoolInfo struct {
	Name       string `json:"name"`
	About      string `json:"about,omitempty"`
	Module     string `json:"module,omitempty"`
	Version    string `json:"version,omitempty"`
	Baseline   bool   `json:"baseline,omitempty"`
	Caveat     string `json:"caveat,omitempty"`       // the scenario's limits that it cannot honour
	Options    string `json:"options,omitempty"`      // that its adapter sets
	Forks      string `json:"forks,omitempty"`        // what its adapter calls or sets for fork-join
	Loops      string `json:"loops,omitempty"`        // the same for loops; empty if it submits each index
	Streams    string `json:"streams,omitempty"`      // the same for streams
	Rejects    string `json:"rejects,omitempty"`      // the option that its adapter sets to reject tasks
	Requests   string `json:"requests,omitempty"`     // how it admits whole requests
	Batches    string `json:"batches,omitempty"`      // what it sets in place of Options where batching is allowed
	IsBulkOnly bool   `json:"loop_only,omitempty"`    // it has no Submit
	HasMaxWait bool   `json:"has_max_wait,omitempty"` // it honours a scenario's MaxWait
}

// GetBulkCall returns what the pool's adapter calls or sets for feed, or "" if it submits each task.
func (p PoolInfo) GetBulkCall(feed Feed) string {
	return map[Feed]string{LoopFeed: p.Loops, StreamFeed: p.Streams}[feed]
}

// The values of PoolInfo.Caveat for pools that never block a submitter.
const (
	NoWorkerLimit  = "no worker limit"
	UnboundedQueue = "queue: unbounded"
)

// IsLibrary reports whether the pool comes from another module.
func (p PoolInfo) IsLibrary() bool { return p.Module != "" }
