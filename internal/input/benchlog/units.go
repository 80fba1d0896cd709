package benchlog

import (
	"regexp"
	"strings"

	"golang.org/x/perf/benchunit"
)

// A Direction says whether lower or higher values are better.
type Direction int

// The directions.
const (
	Lower   Direction = -1
	Unknown Direction = 0
	Higher  Direction = 1
)

// Units holds what lines such as "Unit hit% better=higher" declare, by tidy unit.
type Units map[string]Unit

// A Unit is the declared metadata of one unit.
type Unit struct {
	Better Direction
	Exact  bool // assume=exact: it has no noise
}

// Tidy returns the unit in which a value is stored: seconds for ns, bytes for MB.
func Tidy(unit string) string {
	_, tidy := benchunit.Tidy(1, unit)
	return tidy
}

var (
	timeUnitPattern   = regexp.MustCompile(`(^|[-_])([nuµμm]?s|[nuµμm]?sec|seconds?|min|minutes?|h|hours?)$`)
	memoryUnitPattern = regexp.MustCompile(`(^|[-_])(([kKMG]i?)?B|bytes|allocs)$`)
)

// Better returns the declared direction of a tidy unit. Without one, a higher
// rate is better, less time or memory is better, and anything else is Unknown.
func (u Units) Better(unit string) Direction {
	if declared := u[unit].Better; declared != Unknown {
		return declared
	}
	numerator, denominator, _ := strings.Cut(unit, "/")
	isTime, isRate := timeUnitPattern.MatchString(numerator), timeUnitPattern.MatchString(denominator)
	switch {
	case isRate && isTime:
		return Unknown
	case isRate:
		return Higher
	case isTime, memoryUnitPattern.MatchString(numerator):
		return Lower
	}
	return Unknown
}
