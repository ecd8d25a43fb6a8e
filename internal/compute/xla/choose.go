package xla

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// ChooseGPU hides every GPU but that of a process's local rank, since heed takes the first.
// It must come before anything starts CUDA.
func ChooseGPU(local int) error {
	chosen, err := gpuOf(local, len(GPUs()), os.Getenv("CUDA_VISIBLE_DEVICES"))
	if chosen == "" {
		return err
	}
	return os.Setenv("CUDA_VISIBLE_DEVICES", chosen)
}

// gpuOf gives "" where there is nothing to choose: no GPU, or the one that a launcher gave to this process alone.
func gpuOf(local, reachable int, visible string) (string, error) {
	var names []string
	for i := range reachable {
		names = append(names, strconv.Itoa(i))
	}
	if reachable > 0 && visible != "" {
		names = strings.Split(visible, ",")
	}
	switch {
	case len(names) <= 1:
		return "", nil
	case local >= len(names):
		return "", fmt.Errorf("this machine has at least %d processes for %d GPUs; launch one process for each GPU", local+1, len(names))
	}
	return strings.TrimSpace(names[local]), nil
}
