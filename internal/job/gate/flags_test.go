package gate

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlagsAreSpelledForTheTestBinary(t *testing.T) {
	for arguments, expected := range map[string]string{
		"-short --v=true -args -size 3":   "{1s [-test.short -test.v=true -size 3]}",
		"-test.short -benchtime 2s":       "{2s [-test.short]}",
		"-benchtime=100x":                 "must be a positive duration",
		"-test.count=3":                   "use --count",
		"-test.benchtime=50ms -race=true": "put it in GOFLAGS",
	} {
		if actual := fmt.Sprint(ParseTestFlags(strings.Fields(arguments))); !strings.Contains(actual, expected) {
			t.Errorf("%s: got %q, expected %q", arguments, actual, expected)
		}
	}
}

func TestUsersLinkerFlagsAreKept(t *testing.T) {
	for goFlags, expected := range map[string]string{
		"-trimpath":                              "-ldflags=-s -w  -layout",
		`-ldflags=-X=a.b=c '--ldflags=-X a.b=d'`: "-ldflags=-s -w -X a.b=d -layout",
		"-ldflags=all=-X=a.b=c":                  "-ldflags=all=-s -w -X=a.b=c -layout",
	} {
		var s side
		s.goEnv.GOFLAGS = goFlags
		if actual := s.getLinkerFlag("-layout"); actual != expected {
			t.Errorf("GOFLAGS=%s: got %q, expected %q", goFlags, actual, expected)
		}
	}
}

func TestLinkerArgumentsAreReadFromTheBuildLog(t *testing.T) {
	for command, expected := range map[string]string{
		`GOROOT='/go' /go/link -o $WORK/a.out -X "a.b=c d" $WORK/_pkg_.a`: `["-o" "/w/a.out" "-X" "a.b=c d" "/w/_pkg_.a"]`,
		`wrapper /go/link -o $WORK/a.out $WORK/_pkg_.a`:                   `[]`,
	} {
		if actual := fmt.Sprintf("%q", parseLinkArgs("WORK=/w\nmkdir -p $WORK\n"+command+"\nmv a b\n")); actual != expected {
			t.Errorf("%s: got %s, expected %s", command, actual, expected)
		}
	}
}
