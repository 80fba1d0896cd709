package gate

import (
	"slices"
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/source"
	"github.com/poolbench/poolbench/internal/job/gate/testhook"
)

func TestFunctionsAreUncoveredOnlyIfEveryBenchmarkHasRun(t *testing.T) {
	src := goTestSource{packages: []*testPackage{{headDiscovery: &execution{}}}}
	src.isCalled, src.probes = map[int]bool{0: true}, []*source.Declaration{
		{Name: "called", File: "a.go", IsEdited: true}, {Name: "missed", File: "a.go", IsEdited: true},
		{Name: "caller", File: "a.go"}, {Name: "helper", File: "a_test.go", IsEdited: true}, {Name: "vendored", File: "vendor/b/b.go", IsEdited: true},
	}
	if actual, expected := src.listUncovered(), []compare.Function{{Function: "missed", File: "a.go"}}; !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
	src.packages[0].headDiscovery.isCutOff = true
	if actual := src.listUncovered(); actual != nil {
		t.Errorf("got %v after a discovery that was cut off, expected none", actual)
	}
}

func TestOnlySlowEarlierSiblingsAreLeftOut(t *testing.T) {
	pkg := testPackage{headDiscovery: &execution{finalEvents: []testhook.HookEvent{
		{Name: "Slow", SingleRunTime: time.Second},
		{Name: "Quick", SingleRunTime: time.Millisecond},
		{Name: "SlowAndReached", SingleRunTime: time.Second, IsReached: true},
		{Name: "Parent/measured", Parent: "Parent", SingleRunTime: time.Second},
		{Name: "Parent", SingleRunTime: time.Second},
		{Name: "Later", SingleRunTime: time.Second},
	}}}
	if actual, expected := pkg.listSlowSiblings(map[string]int{"Parent/measured": 1}, 200*time.Millisecond, false), []string{"Slow"}; !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
