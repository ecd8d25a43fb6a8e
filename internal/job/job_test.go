package job

import (
	"path/filepath"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestOpenSettlesACopyOfItsConfig(t *testing.T) {
	t.Chdir(golden.Path("testdata"))
	given := golden.Must(configs.Load("", []string{"model_name_or_path=models/llama", "datasets=[episodes.jsonl]", "device=cpu",
		"output_dir=" + t.TempDir(), "eval.games.new=house:0", "eval.max_completion_length=4"}))
	before := string(golden.Must(given.YAML()))
	j := golden.Must(Open(t.Context(), given, Options{Notify: func(string) {}}))
	defer j.Close()
	if after := string(golden.Must(given.YAML())); after != before {
		t.Errorf("the caller's config became:\n%s", after)
	}
	if c := j.Config; !filepath.IsAbs(c.Model) || !filepath.IsAbs(c.Data.Mixture[0].Path) || c.BF16 == nil || c.Processes != 1 {
		t.Errorf("the open job leaves something to settle: %+v", c)
	}
}
