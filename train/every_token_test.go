package train

import (
	"io"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestLossOnEveryTokenLogsWhatTRLDoesByDefault(t *testing.T) {
	t.Parallel()
	g := golden.Read(t, "trl-every-token")
	job := newJob(t, append(overridesOf(g.Config), "model_name_or_path="+golden.Path(g.Model),
		"dataset_name="+dataFile(t, episodes()[:4]...))...)
	compareLines(t, train(t, job), g.Updates, 1e-4)
}

func TestObservationWeightNeedsObservationsAndSparesValidation(t *testing.T) {
	t.Parallel()
	job := newJob(t, "observation_weight=1", "dataset_name="+dataFile(t, exchange("Your task is to: wait.", "go")))
	wantError(t, SFT(t.Context(), job, WithLog(io.Discard)), "no observation follows")

	validated := []string{"max_steps=1", "eval_strategy=steps", "eval_on_start=true", splits(t)}
	plain, observed := train(t, newJob(t, validated...)), train(t, newJob(t, append(validated, "observation_weight=1")...))
	golden.Near(t, "eval_loss", observed[0]["eval_loss"].(float64), plain[0]["eval_loss"].(float64), 1e-6)
}
