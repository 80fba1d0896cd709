// Package plan turns a suite and flags into the list of cases to run.
package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/schema"
	"github.com/poolbench/poolbench/internal/units"
)

// A Plan is the cases to run, and how long to sample them.
type Plan struct {
	Suite     string         `json:"suite,omitempty"`
	Rounds    int            `json:"rounds"` // if 0, sampling ends when every standing is decided or Budget is exhausted
	Budget    time.Duration  `json:"budget_ns,omitempty"`
	Precision float64        `json:"precision,omitempty"` // if set, sampling continues until every ratio is known to it
	Entries   []schema.Entry `json:"entries"`
	Notes     []string       `json:"notes,omitempty"` // describe the traces; they are printed but not stored
	Warnings  []string       `json:"-"`               // those of Notes that say that a trace may be misread
	Classes   []schema.Class `json:"-"`               // of the last trace
	schema.Description
}

// ParseShard parses "I/N".
func ParseShard(text string) (schema.Shard, error) {
	indexText, countText, _ := strings.Cut(text, "/")
	count, err := units.ParseCount(countText, 1000)
	var index int64
	if err == nil {
		index, err = units.ParseCount(indexText, count)
	}
	if err != nil {
		return schema.Shard{}, fmt.Errorf("shard %q must be I/N, with I from 1 to N: %w", text, err)
	}
	return schema.Shard{Index: int(index), Count: int(count)}, nil
}

// SelectShard returns the part of p in shard. A shard has whole scenarios, so that
// pools that are compared run on the same machine.
func (p Plan) SelectShard(shard schema.Shard) Plan {
	if shard.Count == 0 {
		return p
	}
	groups := schema.GroupBy(p.Entries, func(entry schema.Entry) schema.Scenario { return entry.Scenario })
	p.Entries = nil
	for i := shard.Index - 1; i < len(groups); i += shard.Count {
		p.Entries = append(p.Entries, groups[i]...)
	}
	return p
}
