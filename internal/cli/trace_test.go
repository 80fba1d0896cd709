package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTracePrintsSummaryWithoutURLs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte("at,url,took\n0.5,/secret,10\nrestarting\n2.5,/secret,30\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flag, expectedTexts := range map[string][]string{
		"--json=false": {"2 over 2 s", "mean 20 ms", "1 line, from line 3: not a request", "includes any queueing", `"at:seconds:end"`},
		"--json":       {`"requests": 2,`, `"seconds": 2,`, `"mean_ns": 20000000,`, `"p99_ns": 30000000,`, `"first_line": 3`, "includes any queueing"},
	} {
		var out strings.Builder
		cmd := app{stdout: &out}.newTraceCommand()
		cmd.SetArgs([]string{path, "--time-column", "at:s", "--duration-column", "took:ms", flag})
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, expected := range expectedTexts {
			if !strings.Contains(out.String(), expected) || strings.Contains(out.String(), "secret") {
				t.Errorf("%s: expected %q and no URL, actual output:\n%s", flag, expected, out.String())
			}
		}
	}
}
