package gate

import (
	"sync"

	"golang.org/x/sys/unix"
)

// listCores returns the cores that a test binary can be pinned to.
var listCores = sync.OnceValue(func() (cores []int) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
})
