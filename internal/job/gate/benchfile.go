package gate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/perf/benchfmt"

	"github.com/poolbench/poolbench/internal/exec/provenance"
	"github.com/poolbench/poolbench/internal/input/benchlog"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// A benchFile is one side's samples in the Go benchmark format, for benchstat and compare.
type benchFile struct {
	file          *os.File
	writer        *benchfmt.Writer
	machine       schema.Machine
	declaredUnits map[string]bool
}

func createBenchFile(dir string) (*benchFile, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, store.BenchFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("%s already holds results; choose another --out", dir)
	} else if err != nil {
		return nil, err
	}
	return &benchFile{file: file, writer: benchfmt.NewWriter(file), machine: provenance.DescribeMachine(), declaredUnits: map[string]bool{}}, nil
}

func (b *benchFile) writeResult(pkg, name string, s sample) error {
	result := benchfmt.Result{Name: benchfmt.Name(name[len("Benchmark"):]), Iters: s.run.Iterations}
	for _, c := range [][2]string{{"goos", b.machine.OS}, {"goarch", b.machine.Arch}, {"pkg", pkg}, {"cpu", b.machine.CPU}} {
		result.Config = append(result.Config, benchfmt.Config{Key: c[0], Value: []byte(c[1]), File: true})
	}
	for _, v := range s.Values {
		if err := b.declareUnit(v.Unit, s.units[v.Unit].Better); err != nil {
			return err
		}
		result.Values = append(result.Values, benchfmt.Value{Value: schema.RoundMetric(v.Value), Unit: v.Unit})
	}
	return b.writer.Write(&result)
}

// declareUnit writes the direction that a benchmark declared for unit, once.
func (b *benchFile) declareUnit(unit string, better benchlog.Direction) error {
	if better == benchlog.Unknown || b.declaredUnits[unit] {
		return nil
	}
	b.declaredUnits[unit] = true
	direction := "lower"
	if better == benchlog.Higher {
		direction = "higher"
	}
	_, err := fmt.Fprintf(b.file, "Unit %s better=%s\n", unit, direction)
	return err
}
