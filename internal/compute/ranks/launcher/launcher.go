// Package launcher reads what mpirun or srun tells each process that it starts. It needs no MPI library.
package launcher

import (
	"cmp"
	"os"
	"strconv"
)

// Launch is a launcher's account of this process.
type Launch struct {
	Name       string // of the launcher, for messages; "" if there is none
	Rank, Size int
	Local      int  // its number among the processes on its machine
	OpenMPI    bool // Open MPI's library is the likelier match
}

// Find looks for mpirun's variables before Slurm's, since mpirun starts its own daemons with srun.
// Of Slurm's it reads the step's, which a batch script's own commands don't have.
func Find() Launch {
	for _, l := range []struct {
		name, rank, size, local string
		openMPI                 bool
	}{
		{"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", true},
		{"MPICH's mpirun or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", false},
		{"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", os.Getenv("PMIX_RANK") != ""},
	} {
		if size, err := strconv.Atoi(os.Getenv(l.size)); err == nil && size > 0 {
			rank, _ := strconv.Atoi(os.Getenv(l.rank))
			local, _ := strconv.Atoi(cmp.Or(os.Getenv(l.local), os.Getenv("SLURM_LOCALID")))
			return Launch{l.name, rank, size, local, l.openMPI}
		}
	}
	return Launch{Size: 1}
}
