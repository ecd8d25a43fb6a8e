package configs

import (
	"cmp"
	"errors"
	"fmt"
)

// UpdateSize is how many episodes an update takes, over all the processes.
func (j *Job) UpdateSize() int { return j.BatchSize * j.Accumulation * cmp.Or(j.Processes, 1) }

// SetProcesses fills in num_processes, unless the job has it, from the number that were launched.
// It then makes the checks that had to wait for that number.
func (j *Job) SetProcesses(launched int) error {
	if j.Processes == 0 {
		j.Processes = launched
		if problem := j.divideGenerationBatch(); problem != "" {
			return errors.New(generationBatchKey + " " + problem)
		}
	}
	return j.Validate()
}

const generationBatchKey = "generation_batch_size"

// generationBatch is TRL's generation_batch_size, which counts the episodes of all processes together.
type generationBatch struct {
	size  int // 0: it was not given
	steps int // the steps_per_generation that was given beside it, if any
}

func (l *loader) generationBatch(name string, s setting) {
	j := l.job
	switch size, ok := s.integer(); {
	case j.Method != "grpo":
		l.report(s.at, "%s is a key of GRPO: remove it, or run heed grpo", name)
	case !ok || size <= 0:
		l.report(s.at, "%s must be a whole number above 0, not %s", name, s.describe())
	case j.BatchSize > 0 && j.Processes >= 0:
		j.generationBatch = generationBatch{int(size), j.GRPO.StepsPerGeneration}
		if problem := j.divideGenerationBatch(); problem != "" {
			l.report(s.at, "%s %s", name, problem)
		} else if !l.has("steps_per_generation") {
			l.given["steps_per_generation"] = s.at
		}
	}
}

// divideGenerationBatch sets steps_per_generation from generation_batch_size. Until the processes are known, it takes them to be one.
func (j *Job) divideGenerationBatch() (problem string) {
	g, batch := j.generationBatch, j.BatchSize*cmp.Or(j.Processes, 1)
	switch {
	case g.size == 0:
	case g.size%batch != 0 && j.Processes > 1:
		return fmt.Sprintf("must be a multiple of per_device_train_batch_size times the %d processes, %d, not %d", j.Processes, batch,
			g.size)
	case g.size%batch != 0:
		return fmt.Sprintf("must be a multiple of per_device_train_batch_size, %d, not %d", batch, g.size)
	case g.steps == 0:
		j.GRPO.StepsPerGeneration = g.size / batch
	case g.size/batch != g.steps && (j.Processes > 0 || g.size/batch%g.steps != 0):
		return "is at odds with steps_per_generation, which says the same in batches; remove one"
	}
	return ""
}
