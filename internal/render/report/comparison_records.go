package report

import (
	"encoding/csv"
	"io"
	"strconv"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/store"
)

// A comparisonRecord is one row of a comparison.
type comparisonRecord struct {
	Run  string `json:"run"`
	Name string `json:"scenario"`
	schema.Scenario
	Cores    string       `json:"cores,omitempty"`
	RankedBy string       `json:"ranked_by"`
	Pools    []pairRecord `json:"pools"`
}

// A pairRecord is one pool in a comparisonRecord. The first pool has no outcome and no ratio.
type pairRecord struct {
	Pool    string          `json:"pool"`
	Status  schema.Status   `json:"status,omitempty"` // empty if it was not run
	Outcome ranking.Outcome `json:"outcome,omitempty"`
	ratioRecord
	Rounds int      `json:"rounds"`
	Value  *float64 `json:"value"`
	CPU    *float64 `json:"cpu_ns"`
	Memory *float64 `json:"memory_bytes"`
	Note   string   `json:"note,omitempty"`
}

func (c Comparison) listRecords(pools []string) []comparisonRecord {
	records := []comparisonRecord{}
	for _, run := range c.runs {
		for _, board := range run.boards {
			if !isCompared(board, pools) {
				continue
			}
			record := comparisonRecord{run.name, FormatShortName(board, run.boards), board.Scenario, board.StateName, board.RankedBy.Unit, nil}
			for _, pool := range pools {
				record.Pools = append(record.Pools, newPairRecord(board, pool, pools[0]))
			}
			records = append(records, record)
		}
	}
	return records
}

func newPairRecord(board ranking.Board, pool, reference string) pairRecord {
	record := pairRecord{Pool: pool}
	if row, found := board.FindRow(pool); found {
		record.Status, record.Note = row.GetTypicalSample().Status, newPoolResult(board, pool).Note
		if row.IsFinished() {
			record.Value, record.CPU = new(schema.RoundMetric(row.Score)), new(schema.RoundMetric(row.GetEstimate(schema.CPU)))
			record.Memory = new(row.GetMedian(schema.Memory))
		}
	}
	if pool == reference {
		return record
	}
	result := board.ComparePools(pool, reference)
	if record.Outcome, record.Rounds = result.Outcome, result.RoundCount; result.RoundCount > 0 {
		referenceRow, _ := board.FindRow(reference)
		record.ratioRecord, record.Value = newRatioRecord(result.Ratio), new(schema.RoundMetric(board.ScaleByRatio(referenceRow.Score, result.Ratio.Center)))
	}
	return record
}

// WriteJSON writes an object for each row of FormatText.
func (c Comparison) WriteJSON(w io.Writer, pools []string) error {
	return store.EncodeJSON(w, c.listRecords(pools))
}

// WriteCSV writes the rows of FormatText, with a group of columns for each pool.
func (c Comparison) WriteCSV(w io.Writer, pools []string) error {
	rows := [][]string{{"run", "scenario", "cores", "ranked by"}}
	for _, pool := range pools {
		for _, key := range []string{"status", "outcome", "ratio", "ratio low", "ratio high", "rounds", "value", "cpu ns", "memory bytes", "note"} {
			rows[0] = append(rows[0], escapeCell(pool+" "+key))
		}
	}
	for _, record := range c.listRecords(pools) {
		row := []string{escapeCell(record.Run), escapeCell(record.Name), record.Cores, record.RankedBy}
		for _, p := range record.Pools {
			row = append(row, string(p.Status), string(p.Outcome), formatOptional(p.Ratio), formatOptional(p.RatioLow), formatOptional(p.RatioHigh),
				strconv.Itoa(p.Rounds), formatOptional(p.Value), formatOptional(p.CPU), formatOptional(p.Memory), escapeCell(p.Note))
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}
