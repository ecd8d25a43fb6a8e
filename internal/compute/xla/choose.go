package xla

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// VisibleGPUs names the GPUs that CUDA will show this process, as CUDA_VISIBLE_DEVICES would.
func VisibleGPUs() []string { return namesOf(len(GPUs()), os.Getenv("CUDA_VISIBLE_DEVICES")) }

func namesOf(reachable int, visible string) (names []string) {
	if reachable == 0 || visible == "" {
		for i := range reachable {
			names = append(names, strconv.Itoa(i))
		}
		return names
	}
	for name := range strings.SplitSeq(visible, ",") {
		if !namesGPU(name) {
			break
		}
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// ChooseGPUs hides every GPU but the n that fall to a process's local rank, since heed takes the first.
// It must come before anything starts CUDA.
func ChooseGPUs(local, n int) error {
	chosen, err := gpusOf(local, n, VisibleGPUs())
	if chosen == "" {
		return err
	}
	return os.Setenv("CUDA_VISIBLE_DEVICES", chosen)
}

// gpusOf gives "" where there is nothing to choose: no GPU, or those that a launcher gave to this process alone.
func gpusOf(local, n int, names []string) (string, error) {
	switch {
	case len(names) <= n:
		return "", nil
	case (local+1)*n > len(names):
		return "", fmt.Errorf("this machine has at least %d processes for %d GPUs, and each takes %d (num_devices); launch fewer",
			local+1, len(names), n)
	}
	return strings.Join(names[local*n:(local+1)*n], ","), nil
}
