package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
)

// checkResumable returns an error if samples taken under header cannot be added to the run old.
func checkResumable(header, old schema.Header) error {
	var difference string
	switch {
	case header.PlanHash != old.PlanHash || header.Shard != old.Shard:
		difference = "pools, scenarios or limits; it was started with: " + strings.Join(old.Command, " ")
	case header.Rounds > 0 && old.Rounds == 0:
		difference = "sampling: it has a budget, which --budget can raise, and no count"
	case header.Rounds == 0 && old.Rounds > 0:
		difference = fmt.Sprintf("sampling: it has a count of %d, which --count can raise, and no budget", old.Rounds)
	case header.Rounds < old.Rounds:
		difference = fmt.Sprintf("rounds (%d); a resumed run may only add to them", old.Rounds)
	case header.Machine.CPU != old.Machine.CPU || header.Machine.Cores != old.Machine.Cores:
		difference = fmt.Sprintf("hardware: %s, %d cores", old.Machine.CPU, old.Machine.Cores)
	case header.Machine.CPUQuota != old.Machine.CPUQuota:
		difference = fmt.Sprintf("CPU limits: its CPU quota is %g cores, and the current one is %g; 0 is no quota", old.Machine.CPUQuota, header.Machine.CPUQuota)
	case header.BinaryHash != old.BinaryHash:
		difference = fmt.Sprintf("code (commit %s, %s), and samples of two programs must not be mixed", old.Commit, old.Go)
	case !slices.Equal(header.RuntimeEnv, old.RuntimeEnv):
		difference = fmt.Sprintf("runtime settings: %q", old.RuntimeEnv)
	default:
		return nil
	}
	return fmt.Errorf("the stored run has other %s", difference)
}
