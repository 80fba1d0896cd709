package suite

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/catalog/libs"
	"github.com/poolbench/poolbench/internal/exec/provenance"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/schema"
)

// DescribePool takes the version of a pool's library from the build.
func DescribePool(pool impls.Impl) schema.PoolInfo {
	info := schema.PoolInfo{Name: pool.Name, About: pool.About, Module: pool.Module, Baseline: pool.Baseline, Options: pool.Options, Forks: pool.Forks, HasMaxWait: pool.HasMaxWait}
	if pool.RunLoop != nil {
		info.Loops = cmp.Or(pool.Loops, "its own RunLoop")
	}
	if pool.RunStream != nil {
		info.Streams = cmp.Or(pool.Streams, "its own RunStream")
	}
	info.Requests = cmp.Or(pool.Requests, "a counter admits whole requests")
	info.IsBulkOnly = slices.ContainsFunc(libs.BulkOnly, func(library impls.Impl) bool { return library.Name == pool.Name })
	info.Rejects, info.Batches = libs.Rejecting[pool.Name].Option, libs.Batching[pool.Name].Option
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == pool.Module {
				info.Version = cmp.Or(module.Replace, module).Version
			}
		}
	}
	switch {
	case pool.Baseline:
		info.Caveat = "not a pool"
	case pool.NoWorkerLimit:
		info.Caveat = schema.NoWorkerLimit
	case pool.Queue != impls.BoundedQueue:
		info.Caveat = "queue: " + pool.Queue.String()
	}
	return info
}

// NewHeader describes a run of one shard of p that starts now.
func NewHeader(available catalog.Catalog, p plan.Plan, shard schema.Shard, command []string) (schema.Header, error) {
	h := schema.Header{
		Format: schema.Format, Started: time.Now().UTC().Truncate(time.Second), Command: command,
		Suite: p.Suite, Description: p.Description, Rounds: p.Rounds, CaseCount: len(p.SelectShard(shard).Entries), Shard: shard,
		Seed: uint64(rand.Uint32()), CPUSpeed: float64(bench.Calibrate()), Machine: provenance.DescribeMachine(), Go: runtime.Version(), Commit: provenance.GetCommit(),
	}
	if p.Rounds == 0 {
		h.Budget, h.Precision = p.Budget, p.Precision
	}
	hash := sha256.New()
	for _, e := range p.Entries {
		_, _ = fmt.Fprintln(hash, option.FormatBenchmarkName(e.Case), e.Timeout, e.MaxMemory) // a hash takes any write
	}
	h.PlanHash = hex.EncodeToString(hash.Sum(nil)[:8])
	for _, pool := range available.PoolsAndBaselines() {
		h.Pools = append(h.Pools, DescribePool(pool))
	}
	for _, workload := range available.Workloads {
		h.Workloads = append(h.Workloads, schema.WorkloadInfo{Name: workload.Name, About: workload.About})
	}
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GODEBUG"} {
		if value := os.Getenv(name); value != "" {
			h.RuntimeEnv = append(h.RuntimeEnv, name+"="+value)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return h, err
	}
	h.BinaryHash, err = hashFile(self)
	return h, err
}

// hashFile returns a short hash of a file's contents.
func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)[:8]), err
}
