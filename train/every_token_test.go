package train

import (
	"testing"

	"github.com/heed/heed/internal/golden"
)

func TestLossOnEveryTokenLogsWhatTRLDoesByDefault(t *testing.T) {
	g := golden.Read(t, "trl-every-token")
	job := newJob(t, append(overridesOf(g.Config), "model_name_or_path="+golden.Path(g.Model), "dataset_name="+dataFile(t, episodes()[:4]...))...)
	compareLines(t, train(t, job), g.Updates, 1e-4)
}
