package option

import (
	"reflect"
	"strings"
	"testing"

	"github.com/poolbench/poolbench/internal/schema"
)

// parseSettings takes name=value pairs, separated by spaces.
func parseSettings(text string) Settings {
	settings := Settings{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		settings.Add(name, value)
	}
	return settings
}

func TestEveryAxisParsesWhatItFormats(t *testing.T) {
	settings := parseSettings("tasks=1e6 workers=3 submitters=4 queue=none,5 procs=6 feed=Stream rate=7 burst=8 arrivals=poisson backend-capacity=9 " +
		"fan-out=5-20 load=1.5 slowdown=3 max-wait=40ms on-full=reject deadline=1.5s start=cold duration=250ms")
	scenarios, err := ExpandAxes(schema.Scenario{}, settings)
	if err != nil || len(scenarios) != 2 {
		t.Fatalf("got %d scenarios and the error %v, expected 2", len(scenarios), err)
	}
	for _, expected := range scenarios {
		var actual schema.Scenario
		for _, o := range Axes {
			if err := o.setField(&actual, o.Axis.Format(expected)); err != nil {
				t.Errorf("%s: got the error %q, expected none", o.Name, err)
			}
		}
		if actual != expected {
			t.Errorf("got %+v, expected %+v", actual, expected)
		}
	}
}

func TestBadValueNamesItsOption(t *testing.T) {
	for pair := range strings.FieldsSeq("workers=0 workers=two procs=2000 queue=-5 feed=batch fan-out=9-2 load=NaN deadline=5 max-wait=-1s") {
		name, _, _ := strings.Cut(pair, "=")
		if _, err := ExpandAxes(schema.Scenario{}, parseSettings(pair)); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: got the error %v, expected one that begins with %s", pair, err, name)
		}
	}
}

func TestFlagsGiveTheSameSettings(t *testing.T) {
	expected, actual := parseSettings("workers=1,2 workers=3 class=path=/a,fan-out=8 class=path=/b pattern=a{1,2}"), Settings{}
	for flags := expected.FormatFlags(); len(flags) > 0; flags = flags[2:] {
		actual.Add(strings.TrimPrefix(flags[0], "--"), flags[1])
	}
	if !reflect.DeepEqual(actual, expected) || len(actual["workers"]) != 3 || len(actual["class"]) != 2 || len(actual["pattern"]) != 1 {
		t.Errorf("got %q, expected %q with 3 workers, 2 classes and 1 pattern", actual, expected)
	}
}

func TestBenchmarkNameEscapesUsersText(t *testing.T) {
	c := schema.Case{Pool: "my pool/a=1-2", Scenario: schema.Scenario{Workload: "job:50%\n", Workers: 3, Procs: 2}}
	if actual, expected := FormatBenchmarkName(c), "Pool/workload=job:50%25%0A/workers=3/pool=my%20pool%2Fa%3D1-2-2"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
