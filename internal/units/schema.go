package units

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/poolbench/poolbench/internal/schema"
)

// MetricFormatter returns the function that formats a value of metric.
func MetricFormatter(metric schema.Metric) func(float64) string {
	switch metric.Quantity {
	case schema.CountPerTask:
		return func(count float64) string { return strconv.FormatFloat(count, 'f', 1, 64) }
	case schema.Fraction:
		return FormatPercent
	case schema.Bytes:
		return FormatBytes
	case schema.Nanoseconds:
		return func(nanoseconds float64) string { return FormatSeconds(nanoseconds / 1e9) }
	case schema.Seconds:
		return FormatSeconds
	case schema.PerSecond:
		return func(rate float64) string { return FormatNumber(rate) + "/s" }
	}
	return FormatNumber
}

// FormatMetric formats a value of metric.
func FormatMetric(metric schema.Metric, value float64) string { return MetricFormatter(metric)(value) }

// FormatLoad formats a load factor, such as 1.5x.
func FormatLoad(load float64) string { return strconv.FormatFloat(load, 'g', 6, 64) + "x" }

// FormatMachine describes machine in one line.
func FormatMachine(machine schema.Machine) string {
	cores := Pluralize(machine.Cores, "core")
	if machine.CPUQuota > 0 {
		cores += ", CPU quota " + FormatCPUQuota(machine)
	}
	return fmt.Sprintf("%s, %s, %s, %s/%s", machine.CPU, cores, FormatBytes(float64(machine.Memory)), machine.OS, machine.Arch)
}

// FormatCPUQuota formats the CPU quota of machine, such as "1.5 cores" or "none".
func FormatCPUQuota(machine schema.Machine) string {
	if machine.CPUQuota == 0 {
		return "none"
	}
	text := strconv.FormatFloat(machine.CPUQuota, 'g', 6, 64) + " core"
	if machine.CPUQuota != 1 {
		text += "s"
	}
	if machine.CPUQuotaVaries {
		text += " (the lowest; it differs between shards)"
	}
	return text
}

// FormatUnfinished describes the progress of an unfinished run.
func FormatUnfinished(run schema.Run) string {
	if run.Rounds > 0 {
		return "it lacks " + Pluralize(run.Rounds*run.CaseCount-len(run.Samples), "sample")
	}
	return fmt.Sprintf("it has used %s of its budget of %s", FormatDuration(run.TotalElapsed()), FormatDuration(run.Budget))
}

// QuoteCommand formats args so that a POSIX shell parses them back unchanged.
func QuoteCommand(args []string) string {
	quoted := slices.Clone(args)
	for i, arg := range args {
		if arg == "" || strings.Trim(strings.ToLower(arg), "abcdefghijklmnopqrstuvwxyz0123456789-_=+:,./%") != "" {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// MaxFanOut is the most tasks in one request.
const MaxFanOut = 1024

// ParseFanOut parses a count, or a range such as 5-20.
func ParseFanOut(text string) (fanOut schema.FanOut, _ error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	var lowErr, highErr error
	fanOut.Min, lowErr = ParseCount(low, MaxFanOut)
	fanOut.Max, highErr = ParseCount(high, MaxFanOut)
	if err := cmp.Or(lowErr, highErr); err != nil || fanOut.Min <= fanOut.Max {
		return fanOut, err
	}
	return fanOut, fmt.Errorf("a range must have its lower count first, as 5-20 does, got %q", text)
}
