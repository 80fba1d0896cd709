package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// TestFlags are the user's flags for the test binaries.
type TestFlags struct {
	BenchTime time.Duration // the length of a run under go test
	Arguments []string
}

// reservedFlags has the advice for each flag of go test that the gate sets itself.
var reservedFlags = map[string]string{
	"bench": "use --bench",
	"count": "use --count",
	"cpu":   "use --procs",
	"skip":  "use --skip",
	"tags":  "use --tags",
	"race":  "put it in GOFLAGS",
	"run":   "no test is run",
	"list":  "no test is run",
	"fuzz":  "no test is run",
}

// prefixedFlags are the other flags that go test passes on with the prefix "test.".
var prefixedFlags = []string{"benchmem", "failfast", "fullpath", "parallel", "short", "shuffle", "timeout", "v"}

// ParseTestFlags takes flags as go test or a test binary does, such as -short, -test.short or a package's own.
func ParseTestFlags(args []string) (flags TestFlags, err error) {
	flags.BenchTime = time.Second
	for i := 0; i < len(args); i++ {
		spelled, value, hasValue := strings.Cut(args[i], "=")
		name := strings.TrimPrefix(strings.TrimLeft(spelled, "-"), "test.")
		switch {
		case !strings.HasPrefix(spelled, "-"):
			flags.Arguments = append(flags.Arguments, args[i])
		case reservedFlags[name] != "":
			return flags, fmt.Errorf("%s cannot be passed to the test binary; %s", spelled, reservedFlags[name])
		case name == "benchtime":
			if !hasValue && i+1 < len(args) {
				i++
				value = args[i]
			}
			if flags.BenchTime, err = time.ParseDuration(value); err != nil || flags.BenchTime <= 0 {
				return flags, fmt.Errorf("%s must be a positive duration, such as 2s, got %q", spelled, value)
			}
		case slices.Contains(prefixedFlags, name):
			flags.Arguments = append(flags.Arguments, "-test."+name+args[i][len(spelled):])
		case name != "args":
			flags.Arguments = append(flags.Arguments, args[i])
		}
	}
	return flags, nil
}
