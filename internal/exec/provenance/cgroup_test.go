package provenance

import (
	"testing"
	"testing/fstest"
)

func TestReadCPUQuota(t *testing.T) {
	const (
		coreCount = 4
		v2Mount   = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1Mounts  = "31 20 0:27 / /cpuset rw - cgroup cgroup rw,cpuset\n32 20 0:28 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
		subtree   = "30 20 0:26 /pod /cg rw - cgroup2 cgroup2 rw\n"
	)
	type files = map[string]string
	for name, test := range map[string]struct {
		memberships, mounts string
		files               files
		expected            float64
	}{
		"no cgroups":            {"", "", nil, 0},
		"v2 namespace root":     {"0::/\n", v2Mount, files{"cg/cpu.max": "150000 100000\n"}, 1.5},
		"v2 unlimited":          {"0::/\n", v2Mount, files{"cg/cpu.max": "max 100000\n"}, 0},
		"equal to the cores":    {"0::/\n", v2Mount, files{"cg/cpu.max": "400000 100000\n"}, 0},
		"above the cores":       {"0::/\n", v2Mount, files{"cg/cpu.max": "800000 100000\n"}, 0},
		"zero period":           {"0::/\n", v2Mount, files{"cg/cpu.max": "100000 0\n"}, 0},
		"missing period":        {"0::/\n", v2Mount, files{"cg/cpu.max": "100000\n"}, 0},
		"malformed lines":       {"x\n0::/\n", "1 2 - cgroup2\n" + v2Mount, files{"cg/cpu.max": "100000 100000\n"}, 1},
		"lower ancestor":        {"0::/a/b/c\n", v2Mount, files{"cg/a/cpu.max": "25000 50000\n", "cg/a/b/cpu.max": "200000 100000\n"}, 0.5},
		"lower leaf":            {"0::/a/b:c\n", v2Mount, files{"cg/a/cpu.max": "300000 100000\n", "cg/a/b:c/cpu.max": "200000 100000\n"}, 2},
		"sibling":               {"0::/a\n", v2Mount, files{"cg/b/cpu.max": "100000 100000\n"}, 0},
		"mounted subtree":       {"0::/pod/app\n", subtree, files{"cg/app/cpu.max": "100000 100000\n"}, 1},
		"outside the mount":     {"0::/pod2\n", subtree, files{"cg/cpu.max": "100000 100000\n"}, 0},
		"outside the namespace": {"0::/../other\n", v2Mount, files{"cg/cpu.max": "100000 100000\n"}, 0},
		"escaped mount point":   {"0::/\n", `30 20 0:26 / /c\040g rw - cgroup2 none rw`, files{"c g/cpu.max": "100000 100000\n"}, 1},
		"v1 unlimited":          {"2:cpu,cpuacct:/\n", v1Mounts, files{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0},
		"v1 ancestor in a hybrid hierarchy": {"0::/\n3:cpuset:/other\n2:cpu,cpuacct:/a/b\n", v2Mount + v1Mounts, files{
			"cpu/a/cpu.cfs_quota_us": "250000\n", "cpu/a/cpu.cfs_period_us": "100000\n",
			"cpu/a/b/cpu.cfs_quota_us": "-1\n", "cpu/a/b/cpu.cfs_period_us": "100000\n", "cg/cpu.max": "100000 100000\n",
		}, 2.5},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(test.memberships)}, "proc/self/mountinfo": {Data: []byte(test.mounts)}}
		for filePath, text := range test.files {
			root[filePath] = &fstest.MapFile{Data: []byte(text)}
		}
		if actual := readCPUQuota(root, coreCount); actual != test.expected {
			t.Errorf("%s: quota is %v, expected %v", name, actual, test.expected)
		}
	}
	if actual := readCPUQuota(fstest.MapFS{}, coreCount); actual != 0 {
		t.Errorf("without /proc: quota is %v, expected 0", actual)
	}
}
