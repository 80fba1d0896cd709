package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/job/check"
	"github.com/poolbench/poolbench/internal/job/suite"
	"github.com/poolbench/poolbench/internal/render/report"
	"github.com/poolbench/poolbench/internal/sampling/progress"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

func (a app) newCheckCommand() *cobra.Command {
	var asJSON bool
	var out string
	cmd := &cobra.Command{
		Use: "check", Short: "Probe how each pool handles panics, shutdown and misuse", Args: cobra.NoArgs,
		Long:    "Probe how each pool handles panics, shutdown and misuse. The exit status is 0 whatever the probes find.",
		Example: "  poolbench check\n  poolbench check --pools ants,pond --json",
	}
	settings := a.addSettingFlags(cmd, "pools", "except")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings with their evidence as JSON")
	cmd.Flags().StringVar(&out, "out", "", "also save them in this `directory`, for its report")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		names, err := a.catalog.SelectPools(settings)
		if err != nil {
			return err
		}
		var pools []impls.Impl
		var descriptions []schema.PoolInfo
		for _, name := range names {
			index := slices.IndexFunc(a.catalog.Pools, func(p impls.Impl) bool { return p.Name == name })
			if index < 0 {
				return fmt.Errorf("--pools must name pools to probe, got the baseline %s", name)
			}
			pools = append(pools, a.catalog.Pools[index])
			descriptions = append(descriptions, suite.DescribePool(a.catalog.Pools[index]))
		}
		if out != "" {
			if err := cmp.Or(checkNoResults(out, store.CheckFile), os.MkdirAll(out, 0o777)); err != nil {
				return err
			}
		}
		a.shutdown.requireCleanup()
		findings, err := a.runProbes(cmd.Context(), check.ListSubjects(pools))
		if err != nil {
			return err
		}
		if asJSON {
			err = store.EncodeJSON(a.stdout, findings)
		} else {
			err = report.WriteStrings(a.stdout, report.FormatBehaviour(findings, descriptions))
		}
		if err != nil || out == "" {
			return err
		}
		return store.WriteJSON(filepath.Join(out, store.CheckFile), findings)
	}
	return cmd
}

func (a app) runProbes(ctx context.Context, subjects []check.Subject) ([]schema.Finding, error) {
	status := progress.New(a.stderr)
	defer status.Clear()
	return check.RunProbes(ctx, subjects, func(done, total int) {
		status.Show(func() string { return fmt.Sprintf("probe %d/%d", done, total) })
	})
}
