package sizing

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"go/format"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/schema"
)

var (
	//go:embed service.go.tmpl
	serviceText     string
	serviceTemplate = template.Must(template.New("service").Parse(serviceText))
)

// serviceParts is the input of serviceTemplate.
type serviceParts struct {
	Imports, Constants       string
	Build, Submit, Stop      string
	Rejects, FansOut, Groups bool
	SubmitterLimit           int64
	Capacity                 int64 // if positive, a counter refuses requests while this many tasks are unfinished
}

// GenerateCode returns a program that builds pool with the values in setup, and runs a task in it. For
// traffic that arrives over time, it is code for a service. It is "" if pool.Usage has no example for setup.OnFull.
func GenerateCode(pool impls.Impl, setup Setup, traffic schema.Scenario) (string, error) {
	statements, declarations := pool.Usage.Code, "task := func() { /* your work */ }\n"
	rejects, fansOut := setup.OnFull == schema.Reject, traffic.FanOut.Max > 0
	if rejects && !fansOut { // the tasks of an admitted request are never rejected
		statements = pool.Usage.Rejecting
		declarations += "reject := func() { /* the pool is full: answer 503, or drop the task */ }\n"
	}
	if statements = strings.TrimSpace(statements); statements == "" {
		return "", nil
	}
	paths, constants := slices.Clone(pool.Usage.Imports), ""
	if !pool.NoWorkerLimit {
		constants = fmt.Sprintf("const workers = %d\n", setup.Workers)
	}
	if strings.Contains(statements, "queue") {
		queue := strconv.FormatInt(setup.Queue, 10)
		if setup.Queue == impls.Unbuffered {
			queue = cmp.Or(pool.Usage.NoQueue, "0")
		}
		constants += "const queue = " + queue + "\n"
	}
	if setup.MaxWait > 0 {
		paths, constants = append(paths, "time"), constants+fmt.Sprintf("const maxWait = %d * time.Millisecond\n", max(setup.MaxWait.Milliseconds(), 1))
		statements = strings.Replace(statements, "Queue: queue}", "Queue: queue, MaxWait: maxWait}", 1)
	}

	var source bytes.Buffer
	if paragraphs := strings.Split(statements, "\n\n"); traffic.IsPaced() && len(paragraphs) == 3 {
		parts := serviceParts{
			Constants: constants, Build: paragraphs[0], Submit: paragraphs[1], Stop: paragraphs[2], Rejects: rejects, FansOut: fansOut,
			Groups: rejects && fansOut && pool.Requests == "TryGroup", SubmitterLimit: setup.Workers,
		}
		if rejects && fansOut && !parts.Groups {
			parts.Capacity, paths = setup.Workers+max(setup.Queue, 0), append(paths, "sync/atomic")
		}
		parts.Imports = formatImports(append(paths, "context", "errors", "fmt", "runtime/debug", "sync"))
		if err := serviceTemplate.Execute(&source, parts); err != nil {
			return "", err
		}
	} else {
		fmt.Fprintf(&source, "package main\n\nimport (\n%s)\n\nfunc main() {\n%s%s\n%s\n}\n", formatImports(paths), constants, declarations, statements)
	}
	formatted, err := format.Source(source.Bytes())
	return string(formatted), err
}

// formatImports returns the lines of an import declaration, with the standard library first.
func formatImports(paths []string) string {
	var standard, others string
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if strings.Contains(path, ".") {
			others += strconv.Quote(path) + "\n"
		} else {
			standard += strconv.Quote(path) + "\n"
		}
	}
	return standard + "\n" + others
}
