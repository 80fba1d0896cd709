package benchlog

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// A cleanLine is a result, configuration or Unit line in the Go benchmark format.
type cleanLine struct {
	number int // of the line in the input
	text   string

	name        string     // of the benchmark, in a result or an outcome
	isAnnounced bool       // -v printed exactly this name, so it has no GOMAXPROCS suffix
	outcomes    *[]Outcome // for an outcome, the list in the Log that receives it
	reason      string     // for an outcome
}

// placeholderResult is the text of a line that only needs the current configuration,
// such as an outcome. benchfmt reports the configuration only as part of a result.
const placeholderResult = "Benchmark 0 0 ns/op"

// A parser converts the records of a benchfmt.Reader to the fields of a Log.
type parser struct {
	log    *Log
	reader benchfmt.Reader // reused, so that it detects conflicting Unit lines in the whole log
}

// parseLines parses the lines of one test binary. defaultPackage applies until a pkg line.
func (p *parser) parseLines(lines []*cleanLine, defaultPackage string) {
	lines = append(lines, &cleanLine{text: placeholderResult})
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.text + "\n")
	}
	p.reader.Reset(strings.NewReader(text.String()), "", "pkg", defaultPackage)
	for p.reader.Scan() { // cannot fail, since stream.appendLine limits the line length
		_, position := p.reader.Result().Pos()
		line := lines[position-1]
		switch record := p.reader.Result().(type) {
		case *benchfmt.Result:
			p.addConfig(record)
			id := ID{record.GetConfig("pkg"), line.name}
			if line.outcomes != nil {
				*line.outcomes = append(*line.outcomes, Outcome{id, line.reason})
			} else if line.name != "" {
				p.addResult(id, line, record)
			}
		case *benchfmt.UnitMetadata:
			p.addUnitMetadata(line, record)
		case *benchfmt.SyntaxError:
			p.log.addWarning(line.number, "is invalid ("+record.Msg+")", line.text)
		}
	}
}

// configKeys maps the keys of configuration lines to those of Log.Config.
var configKeys = map[string]string{"goos": "goos", "goarch": "goarch", "cpu": "cpu", "go": "go", "goversion": "go", "go-version": "go"}

func (p *parser) addConfig(record *benchfmt.Result) {
	const maxValueCount = 16 // more can only be a benchmark's own output
	for _, config := range record.Config {
		key, value := configKeys[config.Key], string(config.Value)
		if values := p.log.Config[key]; key != "" && len(values) < maxValueCount && !slices.Contains(values, value) {
			p.log.Config[key] = append(values, value)
		}
	}
}

// addResult adds the finite values of record. go test prints 0 iterations and NaN
// for a benchmark that skips after its first iteration.
func (p *parser) addResult(id ID, line *cleanLine, record *benchfmt.Result) {
	result := Result{ID: id, Procs: 1, Iterations: int64(record.Iters)}
	if !line.isAnnounced {
		_, result.Procs = SplitProcs(id.Name)
	}
	var nonFinite string
	for _, value := range record.Values {
		unit := Tidy(value.Unit) // benchfmt does not tidy the unit of 0 or of an infinity
		if math.IsNaN(value.Value) || math.IsInf(value.Value, 0) {
			nonFinite = fmt.Sprint(value.Value, " ", unit)
		} else {
			result.Values = append(result.Values, Value{value.Value, unit})
		}
	}
	if nonFinite != "" {
		if result.Iterations == 0 || result.Values == nil {
			p.log.Skipped = append(p.log.Skipped, Outcome{id, "it reported " + nonFinite})
			return
		}
		p.log.addWarning(line.number, "has a non-finite value, which is ignored", nonFinite+" in "+id.Name)
	}
	p.log.Results = append(p.log.Results, result)
}

func (p *parser) addUnitMetadata(line *cleanLine, metadata *benchfmt.UnitMetadata) {
	unit := p.log.Units[metadata.Unit]
	switch pair := strings.ToLower(metadata.Key + "=" + metadata.Value); {
	case pair == "assume=exact":
		unit.Exact = true
	case pair == "better=higher":
		unit.Better = Higher
	case pair == "better=lower":
		unit.Better = Lower
	case strings.HasPrefix(pair, "better="):
		p.log.addWarning(line.number, "must have better=higher or better=lower", line.text)
	}
	p.log.Units[metadata.Unit] = unit
}

// isValidResult reports whether benchfmt accepts line as a result, and its units are not numbers.
func isValidResult(line string) bool {
	reader := benchfmt.NewReader(strings.NewReader(line), "")
	reader.Scan()
	result, isResult := reader.Result().(*benchfmt.Result)
	return isResult && result.Iters >= 0 && !slices.ContainsFunc(result.Values, func(value benchfmt.Value) bool {
		return strings.Trim(value.Unit, "0123456789.") == ""
	})
}
