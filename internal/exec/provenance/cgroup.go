package provenance

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// readCPUQuota returns the lowest cgroup CPU quota of this process's cgroup and its visible ancestors, in
// cores. root is the root directory. It returns 0 if no readable quota is below coreCount.
func readCPUQuota(root fs.FS, coreCount int) float64 {
	cgroupPath, isV1 := findCPUCgroup(readText(root, "/proc/self/cgroup"))
	lowest := float64(coreCount)
	for _, directory := range listCgroupDirectories(readText(root, "/proc/self/mountinfo"), cgroupPath, isV1) {
		if quota, found := readCgroupQuota(root, directory, isV1); found {
			lowest = min(lowest, quota)
		}
	}
	if lowest == float64(coreCount) {
		return 0
	}
	return lowest
}

// readText returns the contents of the file at absolutePath, or "" if it cannot be read.
func readText(root fs.FS, absolutePath string) string {
	data, err := fs.ReadFile(root, strings.TrimPrefix(absolutePath, "/"))
	if err != nil {
		return ""
	}
	return string(data)
}

// findCPUCgroup parses /proc/self/cgroup, whose lines are "ID:controllers:path". The CPU controller is in
// the v2 hierarchy, which has ID 0, unless a v1 hierarchy lists it.
func findCPUCgroup(memberships string) (cgroupPath string, isV1 bool) {
	for line := range strings.SplitSeq(memberships, "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case hasCPUController(fields[1]):
			return fields[2], true
		case fields[0] == "0":
			cgroupPath = fields[2]
		}
	}
	return cgroupPath, false
}

func hasCPUController(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }

// mountPathDecoder reverses the octal escapes of paths in /proc/self/mountinfo.
var mountPathDecoder = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// listCgroupDirectories returns the directories of cgroupPath and its ancestors, in each mount that contains it.
// A line of mountInfo is "ID parent device root mountPoint options... - type source superOptions".
func listCgroupDirectories(mountInfo, cgroupPath string, isV1 bool) (directories []string) {
	if cgroupPath == "" {
		return nil
	}
	for line := range strings.SplitSeq(mountInfo, "\n") {
		mountText, filesystemText, _ := strings.Cut(line, " - ")
		mount, filesystem := strings.Split(mountText, " "), strings.Split(filesystemText, " ")
		if len(mount) < 5 || len(filesystem) < 3 {
			continue
		}
		hasController := filesystem[0] == "cgroup2"
		if isV1 {
			hasController = filesystem[0] == "cgroup" && hasCPUController(filesystem[2])
		}
		mountRoot := strings.TrimSuffix(mountPathDecoder.Replace(mount[3]), "/")
		relativePath, isUnderRoot := strings.CutPrefix(cgroupPath+"/", mountRoot+"/")
		names := strings.FieldsFunc(relativePath, func(r rune) bool { return r == '/' })
		if !hasController || !isUnderRoot || slices.Contains(names, "..") { // ".." is outside the cgroup namespace
			continue
		}
		for depth := range len(names) + 1 {
			directories = append(directories, path.Join(mountPathDecoder.Replace(mount[4]), path.Join(names[:depth]...)))
		}
	}
	return directories
}

// readCgroupQuota returns the quota of one cgroup, in cores. An unlimited quota is "max" in v2 and -1 in v1.
func readCgroupQuota(root fs.FS, directory string, isV1 bool) (cores float64, found bool) {
	var quotaText, periodText string
	if isV1 {
		quotaText, periodText = readText(root, path.Join(directory, "cpu.cfs_quota_us")), readText(root, path.Join(directory, "cpu.cfs_period_us"))
	} else {
		quotaText, periodText, _ = strings.Cut(readText(root, path.Join(directory, "cpu.max")), " ")
	}
	quota, quotaErr := strconv.ParseInt(strings.TrimSpace(quotaText), 10, 64)
	period, periodErr := strconv.ParseInt(strings.TrimSpace(periodText), 10, 64)
	if quotaErr != nil || periodErr != nil || quota <= 0 || period <= 0 {
		return 0, false
	}
	return float64(quota) / float64(period), true
}
