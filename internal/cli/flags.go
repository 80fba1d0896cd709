package cli

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/units"
)

// addSettingFlags adds a flag for each of the named options, or for all of them, and
// returns the settings that the flags will fill in.
func (a app) addSettingFlags(cmd *cobra.Command, optionNames ...string) option.Settings {
	settings := option.Settings{}
	a.addFlagsFor(settings, cmd, optionNames...)
	return settings
}

// addFlagsFor is addSettingFlags for existing settings. It skips the flags that cmd has already.
func (a app) addFlagsFor(settings option.Settings, cmd *cobra.Command, optionNames ...string) {
	cmd.Flags().SortFlags = false
	for _, definition := range option.All {
		if len(optionNames) > 0 && !slices.Contains(optionNames, definition.Name) || cmd.Flags().Lookup(definition.Name) != nil {
			continue
		}
		cmd.Flags().Func(definition.Name, definition.Usage, func(list string) error {
			if definition.Kind >= option.Single {
				delete(settings, definition.Name) // the last one wins
			}
			settings.Add(definition.Name, list)
			return nil
		})
		if definition.Kind != option.Path {
			registerCompletion(cmd, definition.Name, append(a.getCompletions(definition.Name), definition.Choices...))
		}
	}
}

// registerCompletion makes the shell complete each item of flag's comma-separated list from names.
func registerCompletion(cmd *cobra.Command, flag string, names []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, typed string) (lists []string, _ cobra.ShellCompDirective) {
		for _, name := range names {
			lists = append(lists, typed[:strings.LastIndex(typed, ",")+1]+name)
		}
		return lists, cobra.ShellCompDirectiveNoFileComp
	}) // fails only for a flag that does not exist
}

var completeSuite = cobra.FixedCompletions(bench.SuiteNames(), cobra.ShellCompDirectiveDefault)

// suggestFlag replaces the error for an unknown flag with one that suggests a similar flag.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	if _, suggestion := units.MatchName("flag", "--"+unknown.GetSpecifiedName(), names); suggestion != nil {
		return suggestion
	}
	return err
}

// addThresholdFlag adds --threshold, and returns the thresholds that it sets.
func addThresholdFlag(cmd *cobra.Command) *compare.Thresholds {
	thresholds := &compare.Thresholds{Default: compare.DefaultThreshold}
	cmd.Flags().Func("threshold", "the `percentage` that a change must exceed to count, also by unit, as in 10%,allocs/op=0% (default 5%)", thresholds.Set)
	return thresholds
}

// addFilterFlags adds --metrics and --skip, and returns the filter that they set. Either flag may be repeated.
func addFilterFlags(cmd *cobra.Command) *compare.Filter {
	var filter compare.Filter
	cmd.Flags().Func("metrics", "gate only these `units`, such as sec/op,allocs/op (default all)", func(text string) error {
		units := strings.Fields(strings.ReplaceAll(text, ",", " "))
		if len(units) == 0 {
			return errors.New("expected at least one unit, such as sec/op")
		}
		filter.Metrics = append(filter.Metrics, units...)
		return nil
	})
	cmd.Flags().Func("skip", "exclude the benchmarks whose names match this `regexp`", func(text string) error {
		if text == "" {
			return nil // as in go test
		}
		skip, err := regexp.Compile(text)
		if err == nil && filter.Skip != nil {
			skip, err = regexp.Compile("(?:" + filter.Skip.String() + ")|(?:" + text + ")")
		}
		filter.Skip = skip
		return err
	})
	return &filter
}
