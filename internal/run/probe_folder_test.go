package run

import (
	"path/filepath"
	"testing"
)

func TestAProbeFolderTakesTrainingsLossAndNoneOfItsMeasurements(t *testing.T) {
	r := create(t)
	check(t, r.Log(Line{Step: 1, Numbers: map[string]float64{"loss": 2, "attention/task": 0.5},
		Texts: map[string]string{"verdict": "ignores", "verdict_reason": "On other episodes."}}))
	dir := filepath.Join(t.TempDir(), "probe")
	f := NewProbeFolder(dir, []byte("reward: {command: judge.py --key sk-1}"), ReadTraining(r.Path(), nil, nil))
	defer f.Close()
	check(t, f.Add(Line{Step: 1, Texts: map[string]string{"verdict": "follows", "verdict_reason": "Here."}}, nil))
	const want = `{"step":1,"loss":2,"probe/single_checkpoint":1,"verdict":"follows","verdict_reason":"Here."}` + "\n"
	if got := read(t, dir, metricsFile); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if config, _, _ := readConfig(dir); config["reward.command"] != "judge.py --key ***" {
		t.Errorf("the folder's config is %v", config)
	}
}
