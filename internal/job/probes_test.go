package job

import (
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheProbeSectionChoosesProbes(t *testing.T) {
	want := map[string]string{
		"{}": "replaced", "{paraphrases: t}": "replaced paraphrase", "{run: none}": "", "{run: []}": "",
		"{run: [boost, placebo]}": "placebo boost", "{run: all}": "replaced corrupted placebo paraphrase rename knockout boost",
	}
	for _, p := range probe.All() {
		want["{paraphrases: t, run: "+p.Name+"}"] = p.Name
	}
	for section, names := range want {
		config := golden.Must(configs.Load("", []string{"model_name_or_path=m", "dataset_name=d", "probe=" + section}))
		if got := strings.Join(chosenProbes(config), " "); got != names {
			t.Errorf("%s runs %q, want %q", section, got, names)
		}
	}
}
