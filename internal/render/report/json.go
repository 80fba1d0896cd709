package report

import (
	"io"
	"slices"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/stats"
	"github.com/poolbench/poolbench/internal/store"
)

// A resultRecord is one pool in one scenario and machine state: a JSON object or a CSV row.
// A missing value is nil.
type resultRecord struct {
	schema.Case
	Commit    string         `json:"commit"`
	RoundTrip int64          `json:"round_trip_ns"`
	Cores     string         `json:"cores,omitempty"`
	Status    schema.Status  `json:"status"`
	Samples   int            `json:"samples"`
	Done      int64          `json:"done"`
	HoldsRate *bool          `json:"holds_rate,omitempty"`
	Memory    int64          `json:"memory_bytes"`
	Standing  stats.Standing `json:"standing,omitempty"`
	RankedBy  string         `json:"ranked_by"`
	Value     *float64       `json:"value"` // in that unit, as tables show it
	ratioRecord
	Medians map[string]float64 `json:"medians,omitempty"` // by unit
	Detail  string             `json:"detail,omitempty"`
	Note    string             `json:"note,omitempty"`
}

// WriteJSON writes an object for each pool, scenario and state of the machine. Each sample is in exactly one.
func WriteJSON(w io.Writer, runs []schema.Run) error {
	return store.EncodeJSON(w, listResultRecords(runs))
}

func listResultRecords(runs []schema.Run) []resultRecord {
	all := []resultRecord{}
	for _, run := range runs {
		for _, board := range ranking.RankRun(run) {
			for _, stateBoard := range slices.Concat(board.PartitionSamples()) {
				for _, row := range stateBoard.Rows {
					all = append(all, newResultRecord(run, stateBoard, row))
				}
			}
		}
	}
	return all
}

func newResultRecord(run schema.Run, board ranking.Board, row ranking.Row) resultRecord {
	typical := row.GetTypicalSample()
	out := resultRecord{
		Case: typical.Case, Commit: run.Commit, RoundTrip: int64(board.RoundTrip), Cores: board.StateName,
		Status: typical.Status, Samples: len(row.Samples), Done: typical.Done, Memory: typical.Memory(),
		Standing: row.Standing, RankedBy: board.RankedBy.Unit, Detail: typical.Detail, Note: formatPoolNote(row),
	}
	if !row.IsFinished() {
		return out
	}
	out.Memory, out.Value = int64(row.GetMedian(schema.Memory)), new(schema.RoundMetric(row.Score))
	if typical.Latency != nil {
		out.HoldsRate = new(!row.FellBehind)
	}
	out.Medians = map[string]float64{}
	for _, metric := range slices.Concat(schema.BenchmarkMetrics, schema.DiagnosticMetrics) {
		if typical.HasMetric(metric) {
			out.Medians[metric.Unit] = schema.RoundMetric(row.GetMedian(metric))
		}
	}
	if row.HasRatio() {
		out.ratioRecord = newRatioRecord(row.GetRatio())
	}
	return out
}

// A ratioRecord is a ratio and its confidence interval. A missing or infinite value is nil.
type ratioRecord struct {
	Ratio     *float64 `json:"ratio"`
	RatioLow  *float64 `json:"ratio_low"`
	RatioHigh *float64 `json:"ratio_high"`
}

func newRatioRecord(ratio stats.Interval) ratioRecord {
	record := ratioRecord{Ratio: new(schema.RoundMetric(ratio.Center))}
	if ratio.IsBounded() {
		record.RatioLow, record.RatioHigh = new(schema.RoundMetric(ratio.Low)), new(schema.RoundMetric(ratio.High))
	}
	return record
}
