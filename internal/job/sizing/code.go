package sizing

import (
	"bytes"
	"cmp"
	"embed"
	"go/format"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/internal/analysis/advice"
	"github.com/poolbench/poolbench/internal/schema"
)

var (
	//go:embed *.go.tmpl
	templateFiles   embed.FS
	programTemplate = template.Must(template.ParseFS(templateFiles, "program.go.tmpl", "service.go.tmpl"))
)

// A program is the input of programTemplate.
type program struct {
	advice.Setup
	StandardImports, OtherImports []string
	QueueText                     string // empty if the pool has no queue size
	Statements                    string // of impls.Usage
	IsService, Rejects, FansOut   bool

	// A service has the three parts of Statements. It admits a request with
	// SubmitRequest or, if Capacity is positive, while fewer tasks than that are unfinished.
	Build, Submit, Stop, SubmitRequest string
	Capacity                           int64
	LimitedClass                       string
}

// GenerateCode returns a program that builds pool with the values in setup, and runs a task in it. For
// traffic that arrives over time, it is code for a service. It is "" if pool.Usage has no example for setup.OnFull.
func GenerateCode(pool impls.Impl, setup advice.Setup, goal advice.Goal) (string, error) {
	p := program{Setup: setup, Statements: pool.Usage.Code, Rejects: setup.OnFull == schema.Reject, FansOut: goal.FanOut.Max > 0}
	if p.Rejects && !p.FansOut { // the tasks of an admitted request are never rejected
		p.Statements = pool.Usage.Rejecting
	}
	if p.Statements = strings.TrimSpace(p.Statements); p.Statements == "" {
		return "", nil
	}
	if strings.Contains(p.Statements, "queue") {
		if p.QueueText = strconv.FormatInt(setup.Queue, 10); setup.Queue == impls.Unbuffered {
			p.QueueText = cmp.Or(pool.Usage.NoQueue, "0")
		}
	}
	paths := slices.Clone(pool.Usage.Imports)
	if parts := strings.Split(p.Statements, "\n\n"); goal.IsPaced() && len(parts) == 3 {
		p.IsService, p.Build, p.Submit, p.Stop = true, parts[0], parts[1], parts[2]
		paths = append(paths, "context", "errors", "fmt", "runtime/debug", "sync")
	}
	if setup.MaxWait > 0 {
		p.Build, paths = cmp.Or(pool.Usage.BuildWithMaxWait, p.Build), append(paths, "time")
	}
	if p.IsService && p.Rejects && p.FansOut {
		if p.SubmitRequest = pool.Usage.SubmitRequest; p.SubmitRequest == "" {
			p.Capacity, paths = setup.Workers+max(setup.Queue, 0), append(paths, "sync/atomic")
		}
	}
	if setup.ClassLimit.Running > 0 {
		p.LimitedClass = goal.Classes[setup.ClassLimit.Class].Name
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if strings.Contains(path, ".") {
			p.OtherImports = append(p.OtherImports, path)
		} else {
			p.StandardImports = append(p.StandardImports, path)
		}
	}
	var source bytes.Buffer
	if err := programTemplate.Execute(&source, p); err != nil {
		return "", err
	}
	formatted, err := format.Source(source.Bytes())
	return string(formatted), err
}
