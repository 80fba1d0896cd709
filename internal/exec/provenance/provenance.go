// Package provenance records where samples come from: the machine, the build
// and the runtime's settings.
package provenance

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/catalog/libs"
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

// commit is set by the Makefile, for builds that the toolchain does not stamp.
var commit string

// GetCommit is the revision that this program was built from, or "unknown".
func GetCommit() string {
	var revision, dirty string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				revision = s.Value[:min(len(s.Value), 12)]
			} else if s.Key == "vcs.modified" && s.Value == "true" {
				dirty = "-dirty"
			}
		}
	}
	if commit == "" && revision == "" && isGoRun() {
		return describeCheckout()
	}
	return cmp.Or(commit, revision+dirty, "unknown")
}

// isGoRun reports whether go run has just built this program from the current module. It stamps no revision.
func isGoRun() bool {
	build, hasBuild := debug.ReadBuildInfo()
	self, err := os.Executable()
	directory := filepath.Base(filepath.Dir(self)) // in its temporary directory, or in the build cache
	return hasBuild && err == nil && (build.Main.Version == "(devel)" || build.Main.Version == "") && (directory == "exe" || strings.HasSuffix(directory, "-d"))
}

// describeCheckout returns the commit of the current directory. An untracked file makes it dirty only if it is Go source.
var describeCheckout = sync.OnceValue(func() string {
	description, err := exec.Command("git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*").Output()
	untracked, untrackedErr := exec.Command("git", "ls-files", "--others", "--exclude-standard", "--", ":/*.go").Output()
	name := strings.TrimSpace(string(description))
	switch {
	case err != nil || untrackedErr != nil:
		return "unknown"
	case len(untracked) > 0:
		return strings.TrimSuffix(name, "-dirty") + "-dirty"
	}
	return name
})

// NewHeader describes a run of one shard of p that starts now.
func NewHeader(available catalog.Catalog, p plan.Plan, shard schema.Shard, command []string) (schema.Header, error) {
	h := schema.Header{
		Format: schema.Format, Started: time.Now().UTC().Truncate(time.Second), Command: command,
		Suite: p.Suite, Description: p.Description, Rounds: p.Rounds, CaseCount: len(p.SelectShard(shard).Entries), Shard: shard,
		Seed: uint64(rand.Uint32()), CPUSpeed: float64(bench.Calibrate()), Machine: DescribeMachine(), Go: runtime.Version(), Commit: GetCommit(),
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

// DescribeMachine leaves out what the system will not tell.
func DescribeMachine() schema.Machine {
	m := schema.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, CPU: "unknown CPU", Cores: runtime.NumCPU()}
	if runtime.GOOS == "linux" {
		m.CPUQuota = readCPUQuota(os.DirFS("/"), m.Cores)
	}
	if cpus, _ := cpu.Info(); len(cpus) > 0 {
		m.CPU = cmp.Or(strings.TrimSpace(cpus[0].ModelName), m.CPU)
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		m.Memory = memory.Total
	}
	return m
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
