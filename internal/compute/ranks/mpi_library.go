package ranks

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heed/heed/internal/compute/ranks/launcher"
)

// libraryEnv names the environment variable with the path of the library to load.
const libraryEnv = "HEED_MPI_LIBRARY"

var started atomic.Bool // MPI starts once in a process

// startMPI loads the library that suits the launcher, and joins the other processes.
func startMPI(launch launcher.Launch) (*mpiWorld, error) {
	if started.Swap(true) {
		return nil, errors.New("MPI can't be started twice in a process; launch each job on its own")
	}
	const advice = "Set " + libraryEnv + " to the path of the libmpi that belongs to the launcher; " +
		"with srun, also give the --mpi=pmix or --mpi=pmi2 that it was built for"
	var absent []string
	for _, path := range candidates(launch) {
		w, err := loadMPI(path)
		switch {
		case errors.Is(err, errAbsent):
			absent = append(absent, "\n  "+err.Error())
		case err != nil:
			return nil, fmt.Errorf("%w.\n%s", err, advice)
		case w.size != launch.Size: // each process would train alone, and all would write the same folder
			w.finish()
			return nil, fmt.Errorf("the launcher and the MPI library don't match: %s started %d processes, but %s sees %d.\n%s",
				launch.Name, launch.Size, path, w.size, advice)
		default:
			return w, nil
		}
	}
	return nil, fmt.Errorf("%s started %d processes, but there is no MPI library to join them:%s\n%s",
		launch.Name, launch.Size, strings.Join(absent, ""), advice)
}

// candidates lists the libraries to try: for each kind, one installed with the launcher before the system's.
func candidates(launch launcher.Launch) (paths []string) {
	if path := os.Getenv(libraryEnv); path != "" {
		return []string{path}
	}
	names := []string{"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"} // Debian renames MPICH's
	if launch.OpenMPI {
		slices.Reverse(names)
	}
	parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", os.Getppid()))
	onPath, _ := exec.LookPath("mpirun")
	for _, name := range names {
		for _, program := range []string{parent, onPath} {
			path := filepath.Join(program, "..", "..", "lib", name)
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				paths = append(paths, path)
			}
		}
		paths = append(paths, name)
	}
	return paths
}
