package xla

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// GPUs lists the device files of the NVIDIA GPUs that this process can reach. It is empty when
// CUDA_VISIBLE_DEVICES hides them all.
func GPUs() []string {
	return gpusIn(os.DirFS("/"))
}

func gpusIn(root fs.FS) []string {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && !namesGPU(visible) {
		return nil
	}
	files, _ := fs.Glob(root, "dev/nvidia[0-9]*")
	if len(files) == 0 {
		// Under WSL every maker's GPUs share one device file, and NVIDIA's driver adds this library.
		if _, err := fs.Stat(root, "usr/lib/wsl/lib/libcuda.so.1"); err == nil {
			files = []string{"dev/dxg"}
		}
	}
	var gpus []string
	for _, name := range files {
		f, err := root.Open(name)
		if err == nil {
			f.Close()
		}
		// Slurm leaves other jobs' GPUs in sight and denies them by cgroup, which gives EPERM.
		// Any other failure is a GPU to mend.
		if !errors.Is(err, syscall.EPERM) {
			gpus = append(gpus, "/"+name)
		}
	}
	return gpus
}

// namesGPU follows CUDA, which reads the list up to its first invalid entry: "", "-1" and
// "NoDevFiles" all hide every GPU.
func namesGPU(visible string) bool {
	first, _, _ := strings.Cut(visible, ",")
	first = strings.TrimSpace(first)
	index, err := strconv.Atoi(first)
	return err == nil && index >= 0 || strings.HasPrefix(first, "GPU-") || strings.HasPrefix(first, "MIG-")
}
