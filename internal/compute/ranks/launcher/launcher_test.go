package launcher

import (
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	const batch = "SLURM_PROCID=0 SLURM_NTASKS=16 SLURM_LOCALID=0 "
	for variables, want := range map[string]Launch{
		"":    {Size: 1},
		batch: {Size: 1}, // a batch script's own command
		"SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=16 SLURM_LOCALID=1 PMIX_RANK=9": {"srun", 9, 16, 1,
			true},
		"PMI_RANK=9 PMI_SIZE=16 SLURM_LOCALID=1": {"MPICH", 9, 16, 1,
			false},
		batch + "SLURM_STEP_NUM_TASKS=2 PMI_RANK=9 PMI_SIZE=16 MPI_LOCALRANKID=1": {"MPICH", 9, 16, 1,
			false},
		batch + "SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_LOCAL_RANK=1": {"Open MPI", 9, 16, 1,
			true},
	} {
		t.Run(variables, func(t *testing.T) {
			for _, pair := range strings.Fields(variables) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			got := Find()
			if got.Name, _, _ = strings.Cut(got.Name, "'"); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
