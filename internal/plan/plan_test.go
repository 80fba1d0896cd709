package plan_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/poolbench/poolbench/bench"
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/catalog"
	"github.com/poolbench/poolbench/internal/option"
	"github.com/poolbench/poolbench/internal/plan"
	"github.com/poolbench/poolbench/internal/schema"
)

var testCatalog = catalog.Catalog{Pools: append(catalog.BuiltInPools(), impls.Impl{Name: "mine", New: catalog.BuiltInPools()[0].New}), Workloads: bench.Workloads(), Added: []string{"mine"}}

func buildFromText(t *testing.T, text string, flags option.Settings) ([]schema.Entry, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "suite.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := plan.Build(t.Context(), testCatalog, path, "", flags)
	return p.Entries, err
}

const suite = "pools = ['ants', 'channel']\nprocs = 2\n[[scenario]]\nworkload = 'noop'\ntasks = 1e6\nworkers = [1, 100]\nqueue = 16\n"

func TestBuildExpandsAxesAndAppliesFlags(t *testing.T) {
	entries, err := buildFromText(t, suite, nil)
	const expected = "Pool/workload=noop/tasks=1000000/workers=100/submitters=1/queue=16/pool=ants-2"
	if err != nil || len(entries) != 4 || option.FormatBenchmarkName(entries[2].Case) != expected {
		t.Fatalf("got %+v and error %v, expected 4 entries, the third named %s", entries, err, expected)
	}
	entries, err = buildFromText(t, suite, option.Settings{"workers": {"3", "3"}, "except": {"ants"}})
	if err != nil || len(entries) != 1 || entries[0].Workers != 3 || entries[0].Pool != "channel" {
		t.Fatalf("got %+v and error %v, expected only channel with 3 workers", entries, err)
	}
}

func TestBuildAcceptsEquivalentEncodings(t *testing.T) {
	expected, err := buildFromText(t, suite, nil)
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(suite)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(suite, "\n", "\r\n\r\n"), utf16, strings.ToUpper(suite),
		strings.NewReplacer("1e6", "'1M'", "[1, 100]", "'1, 100'").Replace(suite),
	} {
		if actual, err := buildFromText(t, text, nil); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: got %v and error %v, expected %v", text, actual, err, expected)
		}
	}
}

func TestBuildRejectsInvalidSuites(t *testing.T) {
	for text, expected := range map[string]string{
		"": "no workload", "workload = noop": "line 1", suite + "Tasks = 5": "set twice", suite + "rate = []": "empty list",
		suite + "count = 2": "whole suite", suite + "rate = true": "must be text", suite + "rate = 2.5": "whole number",
		strings.Repeat("#", 2<<20): "too large", "workload = 'fib:5'\nrate = 5": "tree",
	} {
		if _, err := buildFromText(t, text, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40q: got error %v, expected %q", text, err, expected)
		}
	}
}

func TestBuildRejectsTooManySamples(t *testing.T) {
	many := slices.Repeat([]string{"1"}, 10_000)
	_, err := plan.Build(t.Context(), testCatalog, "", "", option.Settings{"workload": {"noop"}, "tasks": many, "workers": many, "queue": many, "rate": many, "procs": many})
	if expected := "the limit is 1,000,000"; err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got error %v, expected %q", err, expected)
	}
}

func TestBuiltInSuitesIncludeAddedPool(t *testing.T) {
	for _, name := range bench.SuiteNames() {
		p, err := plan.Build(t.Context(), testCatalog, name, "", nil)
		if err != nil || !slices.ContainsFunc(p.Entries, func(e schema.Entry) bool { return e.Pool == "mine" }) {
			t.Errorf("%s: got %d entries and error %v, expected an entry for the added pool", name, len(p.Entries), err)
		}
		for _, pool := range testCatalog.Pools {
			if name == "grain" && !pool.Baseline && !slices.ContainsFunc(p.Entries, func(e schema.Entry) bool { return e.Pool == pool.Name }) {
				t.Errorf("grain: got no entry for pool %s, expected one", pool.Name)
			}
		}
		for _, w := range testCatalog.Workloads {
			if name == "full" && !slices.ContainsFunc(p.Entries, func(e schema.Entry) bool { return strings.HasPrefix(e.Workload, w.Name) }) {
				t.Errorf("full: got no entry for workload %s, expected one", w.Name)
			}
		}
	}
}

func TestCatalogRejectsInvalidNames(t *testing.T) {
	for _, name := range []string{"", "Ants", "recursion", "a,b", "a\nb", " a"} {
		if err := (catalog.Catalog{Pools: append(catalog.BuiltInPools(), impls.Impl{Name: name, New: catalog.BuiltInPools()[0].New})}).Validate(); err == nil {
			t.Errorf("pool name %q: got no error, expected one", name)
		}
	}
}

func TestBuildKeepsTheSuitesDescription(t *testing.T) {
	path := filepath.Join(t.TempDir(), "suite.toml")
	text := "title = 'One, two'\nquestion = 'Which?'\nomitted = 'Slow.'\npools = ['ants', 'channel']\n[[scenario]]\nworkload = 'noop'\n[[scenario]]\nworkload = 'cpu:1us'\nomitted = 'Large, too.'\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	expected := schema.Description{Title: "One, two", Question: "Which?", Omissions: []schema.Omission{{Reason: "Slow.", LastOrder: 1}, {Reason: "Slow. Large, too.", FirstOrder: 2, LastOrder: 3}}}
	if p, err := plan.Build(t.Context(), testCatalog, path, "", nil); err != nil || !reflect.DeepEqual(p.Description, expected) {
		t.Errorf("got %+v and error %v, expected %+v", p.Description, err, expected)
	}
	if p, err := plan.Build(t.Context(), testCatalog, path, "", option.Settings{"pools": {"pond"}}); err != nil || p.Omissions != nil {
		t.Errorf("with --pools, got the omissions %+v and error %v, expected none", p.Omissions, err)
	}
}
