// Package history stores a one-line summary of each run, and detects steps and drift across commits.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

// fileName is the name of the history file.
const fileName = "history.jsonl"

// A Record summarises one run. It stores each pool's absolute value, so that any pool can
// later be chosen as the reference.
type Record struct {
	Format       int            `json:"format"`
	Commit       string         `json:"commit"`
	Committed    time.Time      `json:"committed"` // equal to Started if git does not know the commit
	Started      time.Time      `json:"started"`
	Seed         uint64         `json:"seed"`
	Machine      schema.Machine `json:"machine"`
	Go           string         `json:"go"`
	RuntimeEnv   []string       `json:"runtime_env,omitempty"`
	Pools        []string       `json:"pools"`
	Measurements []Measurement  `json:"figures"`
}

// A Measurement is the value of one case's ranking metric, such as time per task or p99
// latency, in one machine state.
type Measurement struct {
	schema.Case
	Status    schema.Status `json:"status"`
	Value     float64       `json:"value,omitempty"`
	Baseline  bool          `json:"baseline,omitempty"`
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"` // of the machine's state
}

// NewRecord summarises run. A non-empty commit overrides the run's commit.
func NewRecord(run schema.Run, commit string) (Record, error) {
	record := Record{
		Format: schema.Format, Commit: cmp.Or(commit, run.Commit), Committed: run.Started, Started: run.Started,
		Seed: run.Seed, Machine: run.Machine, Go: run.Go, RuntimeEnv: run.RuntimeEnv,
	}
	if record.Commit == "unknown" {
		return record, errors.New(`the run's commit is "unknown"; set it with --commit`)
	}
	if !run.IsFinished() {
		return record, errors.New("the run is unfinished; continue it with --resume")
	}
	for _, pool := range run.Pools {
		record.Pools = append(record.Pools, pool.Name)
	}
	for _, board := range ranking.RankRun(run) {
		for _, stateBoard := range board.InEachState() {
			record.Measurements = append(record.Measurements, listMeasurements(stateBoard)...)
		}
	}
	return record, nil
}

// listMeasurements returns a measurement for each pool. The values are scaled so that their
// ratios to the reference equal the ratios that were paired by round.
func listMeasurements(board ranking.Board) (measurements []Measurement) {
	reference, _ := board.FindReference()
	for _, row := range board.Rows {
		measurement := Measurement{Case: schema.Case{Pool: row.Name, Scenario: board.Scenario}, Status: row.GetTypicalSample().Status, Baseline: row.Baseline, RoundTrip: board.RoundTrip}
		if row.PairCount > 0 {
			measurement.Value = schema.RoundMetric(reference.Score * row.GetRatio().Center)
		}
		if row.PairCount > 0 || !row.IsFinished() {
			measurements = append(measurements, measurement)
		}
	}
	return measurements
}

// ReadRecords returns the records in dir, sorted by commit time.
func ReadRecords(dir string) ([]Record, error) {
	records, err := readLines(filepath.Join(dir, fileName), func(r Record) int { return r.Format })
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Or(a.Committed.Compare(b.Committed), a.Started.Compare(b.Started)) })
	return records, err
}

// AddRecord appends record to the history in dir, unless its run is already there.
func AddRecord(dir string, record Record) error {
	return appendLine(dir, fileName, record, func() (bool, error) {
		records, err := ReadRecords(dir)
		i := slices.IndexFunc(records, func(old Record) bool { return old.Seed == record.Seed && old.Started.Equal(record.Started) })
		if i >= 0 && records[i].Commit != record.Commit {
			err = fmt.Errorf("the run is already recorded under %s, so it cannot be added under %s", records[i].Commit, record.Commit)
		}
		return i >= 0, err
	})
}
