package job

import (
	"io/fs"
	"iter"
	"path"
	"strconv"
	"strings"
)

// room is how much more memory this process can take without swapping or being killed.
type room struct {
	bytes   int64
	limited bool // by a control group, as in a container or a cluster's job, rather than by the machine
}

// available reads Linux's figures under root. It reports false on a system that has none.
func available(root fs.FS) (r room, known bool) {
	kilobytes, known := field(root, "proc/meminfo", "MemAvailable:")
	r.bytes = kilobytes << 10
	for version, group := range cgroups(root) {
		if left, ok := version.left(root, group); ok && (!known || left < r.bytes) {
			r, known = room{left, true}, true
		}
	}
	return r, known
}

// MemoryLimit lowers limit to the tightest one that a control group sets for this process, by Linux's figures under root.
func MemoryLimit(root fs.FS, limit int64) int64 {
	for version, group := range cgroups(root) {
		if bytes, ok := field(root, path.Join(version.mount, group, version.limit), ""); ok {
			limit = min(limit, bytes)
		}
	}
	return limit
}

// cgroups yields the control groups that may limit this process's memory: its own, and every ancestor.
// In a container the group itself may be what is mounted at the top.
func cgroups(root fs.FS) iter.Seq2[cgroup, string] {
	return func(yield func(cgroup, string) bool) {
		groups, _ := fs.ReadFile(root, "proc/self/cgroup")
		for line := range strings.Lines(string(groups)) {
			parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(parts) < 3 {
				continue
			}
			version := cgroupV2
			if strings.Contains(parts[1], "memory") {
				version = cgroupV1
			} else if parts[1] != "" {
				continue
			}
			for group := path.Clean("/" + parts[2]); ; group = path.Dir(group) {
				if !yield(version, group) {
					return
				}
				if group == "/" {
					break
				}
			}
		}
	}
}

// cgroup names the files of one version of control groups.
type cgroup struct{ mount, limit, usage, statPrefix string }

var (
	cgroupV1 = cgroup{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	cgroupV2 = cgroup{"sys/fs/cgroup", "memory.max", "memory.current", ""}
)

// left is a group's limit less what it uses. Cached files don't count, since the kernel drops them on demand.
func (v cgroup) left(root fs.FS, group string) (int64, bool) {
	dir := path.Join(v.mount, group)
	limit, limited := field(root, path.Join(dir, v.limit), "") // "max" is no number, and no limit
	used, _ := field(root, path.Join(dir, v.usage), "")
	for _, cached := range []string{v.statPrefix + "active_file ", v.statPrefix + "inactive_file ", "slab_reclaimable "} {
		bytes, _ := field(root, path.Join(dir, "memory.stat"), cached)
		used -= bytes
	}
	return max(limit-max(used, 0), 0), limited
}

// field is the number that follows a label at the start of a line.
func field(root fs.FS, file, label string) (int64, bool) {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(rest), " kB"), 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
