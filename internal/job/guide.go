package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/ui"
)

// TasksFile is the file in which a checkpoint keeps what guidance needs of the training tasks.
const TasksFile = "training_tasks.json"

const tasksFormat = 1

type storedTasks struct {
	Format int `json:"format"`
	*perturb.Wordings
}

func encodeTasks(w *perturb.Wordings) ([]byte, error) {
	return json.Marshal(storedTasks{tasksFormat, w})
}

// readTasks gives the tasks that the model in dir keeps, or nil if it keeps none.
func readTasks(dir string) (*perturb.Wordings, error) {
	path := filepath.Join(dir, TasksFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored := storedTasks{Wordings: &perturb.Wordings{}}
	switch err := json.Unmarshal(text, &stored); {
	case stored.Format > tasksFormat:
		return nil, ui.Wrong(fmt.Errorf("%s has format %d, and this heed reads %d; upgrade heed", path, stored.Format, tasksFormat))
	case err != nil || stored.Format != tasksFormat:
		return nil, ui.Wrong(fmt.Errorf("%s is damaged; copy it from another checkpoint of the same run", path))
	}
	slices.Sort(stored.Words) // a user may have edited it
	return known(stored.Wordings), nil
}

// keptTasks is the [TasksFile] for an export of the model in dir.
func keptTasks(dir string) ([]byte, error) {
	w, err := readTasks(dir)
	if err != nil {
		return nil, err
	} else if w == nil {
		return nil, ui.Wrong(fmt.Errorf("--keep-tasks: %s keeps no training tasks", dir))
	}
	return encodeTasks(w)
}

// known is nil for a model that was trained on no task.
func known(w *perturb.Wordings) *perturb.Wordings {
	if len(w.Tasks) == 0 {
		return nil
	}
	return w
}

// askedGuide is the config's guidance, without the training tasks.
func askedGuide(config *configs.Job) agent.Guide {
	e := config.Eval
	return agent.Guide{Strength: e.Guidance.Strength, Margin: e.Guidance.Margin, Given: e.Contrasts}
}

// Guide is the guidance that the config's eval section asks for, for the model in dir.
func Guide(config *configs.Job, dir string, notify func(string)) (g agent.Guide, err error) {
	g = askedGuide(config)
	if g.Strength == 0 && len(g.Given) > 0 {
		notify("eval.contrasts has no effect unless eval.guidance is above 0")
	}
	if g.Strength == 0 || len(g.Given) > 0 {
		return g, nil
	}
	if g.Trained, err = readTasks(dir); err == nil && !g.Possible() {
		notify(dir + " keeps no training tasks, so it acts without guidance; use a checkpoint or an export made with --keep-tasks, " +
			"or name tasks to guide against in eval.contrasts")
		return agent.Guide{}, nil
	}
	return g, err
}

// Guide is the guidance that the job's eval section asks for, for the model that it trains.
func (j *Job) Guide() agent.Guide {
	g := askedGuide(j.Config)
	if g.Strength > 0 {
		g.Trained = known(j.wordings())
	}
	if !g.Possible() { // so that no figure is labelled as guided
		return agent.Guide{}
	}
	return g
}

// Tasks is the [TasksFile] of each checkpoint. It has the tasks of the model that training began with too.
func (j *Job) Tasks() ([]byte, error) { return encodeTasks(j.wordings()) }

func (j *Job) wordings() *perturb.Wordings {
	if j.summed == nil {
		var tasks []string
		if j.Corpus != nil {
			tasks = j.Corpus.Tasks()
		} else {
			tasks = rollout.Tasks(j.Rollouts.Training)
		}
		j.summed = perturb.NewSwapper(tasks, perturb.Options{}).Wordings(j.earlierTasks)
	}
	return j.summed
}
