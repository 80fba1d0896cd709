package units_test

import (
	"strings"
	"testing"

	"github.com/poolbench/poolbench/internal/units"
)

func TestParseCount(t *testing.T) {
	for text, expected := range map[string]int64{"1e9": 1e9, "1_000_000": 1e6, "10M": 1e7, " 2.5k ": 2500, "1E+06": 1e6, "1b": 1e9, "7": 7, "1.234k": 1234} {
		if actual, err := units.ParseCount(text, 1e12); actual != expected || err != nil {
			t.Errorf("%q: got %d and error %v, expected %d", text, actual, err, expected)
		}
	}
	for text, expected := range map[string]string{
		"0": "greater than zero", "-1": "greater than zero", "1.5": "whole", "1e-3": "whole", "1e30": "too large",
		"99999999999999999999": "too large", "000": "separator", "1.000": "separator", "": "not a count", "0x10": "not a count",
		"1e999999999": "not a count", "NaN": "not a count", "5ms": "not a count",
	} {
		if _, err := units.ParseCount(text, 1e12); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got error %v, expected %q", text, err, expected)
		}
	}
}

func TestFormatRoundsToThreeSignificantDigits(t *testing.T) {
	for _, test := range []struct{ actual, expected string }{
		{units.FormatSeconds(41.06e-9), "41.1 ns"}, {units.FormatSeconds(999.7e-9), "1 µs"}, {units.FormatSeconds(1e7), "116 days"},
		{units.FormatBytes(14.04 * (1 << 20)), "14 MiB"}, {units.FormatNumber(1234567), "1.23M"}, {units.FormatSeconds(0), "0 ns"},
	} {
		if test.actual != test.expected {
			t.Errorf("got %q, expected %q", test.actual, test.expected)
		}
	}
}
