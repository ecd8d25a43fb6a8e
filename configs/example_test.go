package configs_test

import (
	"fmt"

	"github.com/heed/heed/configs"
)

func ExampleLoad() {
	job, err := configs.Load("alfworld-sft", []string{"dataset_name=episodes.parquet", "learning_rate=1e-5", "task_perturbation.weight=0.3"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(job.Dataset, job.LearningRate, job.Perturbation.Weight)
	// Output: episodes.parquet 1e-05 0.3
}

func ExampleLoad_mistakes() {
	_, err := configs.Load("alfworld-sft", []string{"max_step=40", "probe.episodes=1.5"})
	fmt.Println(err)
	// Output:
	// override "max_step=…": unknown key "max_step"; did you mean max_steps?
	// override "probe.episodes=1.5": probe.episodes must be a whole number, not "1.5"
}
