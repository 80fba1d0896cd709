// Package units parses and formats counts, sizes, durations and names.
package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
)

var (
	countSyntax      = regexp.MustCompile(`^([+-]?\d{1,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,3})?) ?([kmgb]?)$`)
	digitGroupSyntax = regexp.MustCompile(`^(0\d\d|\d{1,3}\.\d\d\d)$`)
	multipliers      = map[string]int64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "b": 1e9}
)

// ParseCount parses a whole number from 1 to limit, such as 1e9, 1_000 or 10M.
func ParseCount(text string, limit int64) (int64, error) {
	normalized := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	match := countSyntax.FindStringSubmatch(normalized)
	if match == nil {
		return 0, fmt.Errorf("%q is not a count; write it like 5000, 5_000, 5e3 or 5k", text)
	}
	if digitGroupSyntax.MatchString(normalized) {
		return 0, fmt.Errorf("%q looks like a thousands separator; commas separate values, so write 1_000_000, 1e6 or 1M", text)
	}
	n, _ := new(big.Rat).SetString(match[1]) // countSyntax has validated it
	n.Mul(n, big.NewRat(multipliers[match[2]], 1))
	switch {
	case n.Sign() <= 0:
		return 0, fmt.Errorf("%q must be greater than zero", text)
	case !n.IsInt():
		return 0, fmt.Errorf("%q is not a whole number", text)
	case n.Cmp(big.NewRat(limit, 1)) > 0:
		return 0, fmt.Errorf("%q is too large; the limit is %s", text, FormatCount(limit))
	}
	return n.Num().Int64(), nil
}

// ParseSize parses a number of bytes from minimum to maximum, such as 4KiB or 2GB.
func ParseSize(text string, minimum, maximum int64) (int64, error) {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size; write it like 512B, 4KiB, 1.5MiB or 2GB", text)
	}
	if n < uint64(minimum) {
		return 0, fmt.Errorf("%q is too small; the minimum is %s", text, humanize.Bytes(uint64(minimum)))
	}
	if n > uint64(maximum) {
		return 0, fmt.Errorf("%q is too large; the limit is %s", text, FormatBytes(float64(maximum)))
	}
	return int64(n), nil
}

// ParseDuration parses a positive duration, such as 200ns or 1.5s.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write a number and one of the units ns, us, ms, s, m and h", text)
	}
	if d <= 0 {
		return 0, fmt.Errorf("%q must be greater than zero", text)
	}
	return d, nil
}

// FindByName returns the item with that name, in any letter case, or an error that
// suggests the nearest name. kind is the noun for an item in that error.
func FindByName[T any](kind, name string, items []T, getName func(T) string) (found T, err error) {
	name = strings.TrimSpace(name)
	names, nearest, minDistance := make([]string, len(items)), "", math.MaxInt
	for i, item := range items {
		if names[i] = getName(item); strings.EqualFold(names[i], name) {
			return item, nil
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(names[i])); distance < minDistance {
			nearest, minDistance = names[i], distance
		}
	}
	return found, fmt.Errorf("unknown %s %q; did you mean %q?\nThe choices are: %s", kind, name, nearest, strings.Join(names, ", "))
}

// MatchName is FindByName for a list of strings.
func MatchName(kind, name string, names []string) (string, error) {
	return FindByName(kind, name, names, func(s string) string { return s })
}

// FormatCount formats n with thousands separators.
func FormatCount(n int64) string { return humanize.Comma(n) }

// Pluralize formats "1 task" or "2 tasks".
func Pluralize[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return FormatCount(int64(n)) + " " + noun
}

// A scale is a display unit, with its size in the base unit.
type scale struct {
	size float64
	name string
}

// FormatSeconds formats a duration to three significant digits, in a unit from ns to years.
func FormatSeconds(s float64) string {
	const day = 24 * 3600
	return formatScaled(s, []scale{{1e-9, " ns"}, {1e-6, " µs"}, {1e-3, " ms"}, {1, " s"}, {60, " min"}, {3600, " h"}, {day, " days"}, {365.25 * day, " years"}})
}

// FormatDuration is FormatSeconds for a time.Duration.
func FormatDuration(d time.Duration) string { return FormatSeconds(d.Seconds()) }

// FormatBytes formats a size to three significant digits.
func FormatBytes(n float64) string {
	return formatScaled(n, []scale{{1, " B"}, {1 << 10, " KiB"}, {1 << 20, " MiB"}, {1 << 30, " GiB"}, {1 << 40, " TiB"}})
}

// FormatNumber formats n to three significant digits, with k, M or G.
func FormatNumber(n float64) string {
	return formatScaled(n, []scale{{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}})
}

// FormatPercent formats a fraction as a percentage, to three significant digits.
func FormatPercent(fraction float64) string { return formatScaled(100*fraction, []scale{{1, "%"}}) }

func formatScaled(value float64, scales []scale) string {
	unit := scales[0]
	for _, s := range scales {
		if math.Abs(value) >= s.size*0.9995 { // includes values that round up to 1 of this unit
			unit = s
		}
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value/unit.size, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + unit.name
}

// ReplaceControls replaces the control characters in s with spaces, so that a terminal does not interpret them.
func ReplaceControls(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
}

// ParseFactor parses a multiplier from 0.001 to 1,000,000, such as 0.5 or 2x.
func ParseFactor(text string) (float64, error) {
	const minimum, maximum = 0.001, 1e6
	factor, err := strconv.ParseFloat(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "x"), 64)
	if err != nil || !(factor >= minimum && factor <= maximum) {
		return 0, fmt.Errorf("%q is not a factor from %v to %s; write it like 0.5 or 2", text, minimum, FormatCount(maximum))
	}
	return factor, nil
}

// ParsePercent parses a percentage from 0 to maximum, such as 5%, and returns it as a
// fraction. A number between 0 and 1 needs its percent sign, since 0.5 could mean 50%.
func ParsePercent(text string, maximum float64) (float64, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(percent >= 0 && percent <= maximum) {
		return 0, fmt.Errorf("%q is not a percentage from 0%% to %s%%; write it like 5%%", text, FormatCount(int64(maximum)))
	}
	if !hasSign && percent > 0 && percent < 1 {
		return 0, fmt.Errorf("%q is ambiguous; write %g%% or %g%%", text, percent, 100*percent)
	}
	return percent / 100, nil
}
