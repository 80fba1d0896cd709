// Package provenance records where samples come from: the machine, the build
// and the runtime's settings.
package provenance

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/poolbench/poolbench/internal/schema"
)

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

// describeCheckout returns the commit of the current directory.
var describeCheckout = sync.OnceValue(func() string {
	runGit := func(args ...string) (string, error) {
		output, err := exec.Command("git", args...).Output()
		return strings.TrimSpace(string(output)), err
	}
	name, err := runGit("rev-parse", "--short=12", "HEAD")
	switch isDirty, statusErr := IsDirty(runGit); {
	case err != nil || statusErr != nil:
		return "unknown"
	case isDirty:
		return name + "-dirty"
	}
	return name
})

// IsDirty reports whether a tracked file has changed, or a Go file is untracked. Other untracked files are usually
// results. It leaves out the files of Git LFS, whose filter would write in the repository.
func IsDirty(runGit func(args ...string) (string, error)) (bool, error) {
	tracked, trackedErr := runGit("-c", "filter.lfs.process=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false", "diff", "--name-only", "HEAD", "--", ":/", ":(top,exclude,attr:filter=lfs)")
	untracked, untrackedErr := runGit("ls-files", "--others", "--exclude-standard", "--", ":/*.go")
	return tracked+untracked != "", errors.Join(trackedErr, untrackedErr)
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
