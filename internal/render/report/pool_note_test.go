package report

import (
	"testing"
	"time"

	"github.com/poolbench/poolbench/internal/analysis/ranking"
	"github.com/poolbench/poolbench/internal/schema"
)

func TestPoolNoteNamesTheOptionsThatWereSet(t *testing.T) {
	batching := schema.PoolInfo{Options: "WithBatchSize(0)", Batches: "WithBatchSize(100)"}
	for _, test := range []struct {
		pool          schema.PoolInfo
		allowBatching bool
		expected      string
	}{
		{batching, true, "WithBatchSize(100)"},
		{batching, false, "WithBatchSize(0)"},
		{schema.PoolInfo{Options: "WithQueueSize"}, true, "WithQueueSize"},
	} {
		var sample schema.Sample
		sample.AllowBatching = test.allowBatching
		if actual := formatPoolNote(ranking.Row{PoolInfo: test.pool, Samples: []schema.Sample{sample}}); actual != test.expected {
			t.Errorf("note with AllowBatching = %v is %q, expected %q", test.allowBatching, actual, test.expected)
		}
	}
}

func TestPoolNoteSaysWhenMaxWaitIsNotHonoured(t *testing.T) {
	var sample schema.Sample
	sample.MaxWait = time.Millisecond
	for pool, expected := range map[schema.PoolInfo]string{
		{HasMaxWait: true}: "",
		{Caveat: "queue: none", Options: "WithNonblocking"}: "queue: none; no max wait; WithNonblocking",
	} {
		if actual := formatPoolNote(ranking.Row{PoolInfo: pool, Samples: []schema.Sample{sample}}); actual != expected {
			t.Errorf("note of %+v is %q, expected %q", pool, actual, expected)
		}
	}
}
