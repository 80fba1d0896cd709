package store

import (
	"testing"

	"github.com/poolbench/poolbench/internal/schema"
)

func TestResumeRefusesAnotherCPUQuota(t *testing.T) {
	limited := schema.Header{Machine: schema.Machine{Cores: 2, CPUQuota: 1.5}}
	unlimited := schema.Header{Machine: schema.Machine{Cores: 2}}
	assertNoError(t, checkResumable(limited, limited))
	assertErrorContains(t, checkResumable(unlimited, limited), "its CPU quota is 1.5 cores, and the current one is 0;")
	assertErrorContains(t, checkResumable(limited, unlimited), "its CPU quota is 0 cores, and the current one is 1.5;")
}

func TestMergedShardsHaveTheLowestCPUQuota(t *testing.T) {
	for quotas, expected := range map[[2]float64]schema.Machine{
		{0, 0}:     {},
		{1.5, 1.5}: {CPUQuota: 1.5},
		{0, 1.5}:   {CPUQuota: 1.5, CPUQuotaVaries: true},
		{1.5, 0}:   {CPUQuota: 1.5, CPUQuotaVaries: true},
		{1.5, 1}:   {CPUQuota: 1, CPUQuotaVaries: true},
	} {
		shards := make([]schema.Run, len(quotas))
		for i, quota := range quotas {
			shards[i].Shard, shards[i].Machine.CPUQuota = schema.Shard{Index: i + 1, Count: len(quotas)}, quota
		}
		if merged, err := mergeShards(shards); err != nil || merged.Machine != expected {
			t.Errorf("quotas %v: machine is %+v with error %v, expected %+v", quotas, merged.Machine, err, expected)
		}
	}
}
