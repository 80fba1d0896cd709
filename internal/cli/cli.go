// Package cli parses the command line, calls the package that does the work, and
// prints the result. Each command has its own file.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/exec/provenance"
	"github.com/poolbench/poolbench/internal/exec/subprocess"
	"github.com/poolbench/poolbench/internal/input/trace"
	"github.com/poolbench/poolbench/internal/job/gate"
	"github.com/poolbench/poolbench/internal/schema"
)

// errFinding sets exit status 1. The command has already printed the finding, such as a regression.
var errFinding = errors.New("a finding")

type app struct {
	catalog        catalog.Catalog
	stdout, stderr io.Writer
	shutdown       *shutdown
}

// Run runs a command line and returns its exit status: 0 when done, 1 for a
// finding, and 2 for bad input or a command that could not run.
func Run(available catalog.Catalog, args []string, stdout, stderr *os.File) int {
	var err error
	if len(args) == 2 && args[0] == subprocess.ChildCommand {
		err = subprocess.ServeJob(available, args[1])
	} else if err = available.Validate(); err == nil {
		s := newShutdown()
		defer trace.InitCache()()
		root := app{available, outputStream{stdout, s}, outputStream{stderr, s}, s}.newRootCommand()
		root.SetArgs(args)
		err = s.runCommand(root.ExecuteContext)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFinding):
		return 1
	}
	_, _ = fmt.Fprintf(stderr, "%s: %v\n", getProgramName(), err)
	return 2
}

func getProgramName() string { return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") }

func (a app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   getProgramName(),
		Short: "Benchmark and compare goroutine pools",
		Long: "Benchmark and compare goroutine pools.\n\n" +
			"Exit status: 0 done; 1 a finding; 2 bad input, or the command could not run.",
		Example: `  poolbench run
  poolbench run --workload cpu:5us --workers 2,16 --pools channel,ants,stealing
  poolbench advise --workload cpu:20us+sleep:5ms --rate 10000 --max-p99 10ms
  poolbench regress`,
		Version:      fmt.Sprintf("commit %s, %s, results format %d", provenance.GetCommit(), runtime.Version(), schema.Format),
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(&cobra.Command{ // regress starts this in the build of each revision
		Use: gate.AgentCommand, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.shutdown.requireCleanup()
			return gate.Agent(cmd.Context(), a.catalog, args[0])
		},
	})
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(a.newListCommand(), a.newRunCommand(), a.newCheckCommand(), a.newExplainCommand(), a.newCompareCommand(), a.newRegressCommand(), a.newHistoryCommand(), a.newReportCommand(), a.newAdviseCommand(), a.newTraceCommand())
	return root
}

// getCompletions returns the pool or workload names that the shell completes for flag.
func (a app) getCompletions(flag string) (names []string) {
	switch flag {
	case "pools", "except", "reference":
		for _, pool := range a.catalog.PoolsAndBaselines() {
			names = append(names, pool.Name)
		}
	case "workload":
		for _, w := range a.catalog.Workloads {
			names = append(names, formatWorkloadExample(w))
		}
	}
	return names
}

// formatWorkloadExample returns a valid --workload value for w.
func formatWorkloadExample(w bench.Workload) string {
	return strings.TrimSuffix(w.Name+":"+w.Example, ":")
}
