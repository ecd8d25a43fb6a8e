package probe

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

// backGolden is one episode, and what transformers attends to in it; see dev/oracle/attention_golden.py.
type backGolden struct {
	Row      json.RawMessage
	Template string
	History  int
	Models   map[string]struct {
		Steps map[string][]float64 // by a hash of a step's ids: the task's mass, and then that of each step back
		Shade struct {
			Step                  int
			Text, Regions, Action string
			Attention             []float64
		}
	}
}

// backFamilies has a chat template that only appends, and one that rewrites the past.
var backFamilies = []string{"llama", "qwen3"}

func readBackGolden(t *testing.T) *backGolden {
	g := &backGolden{}
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "back.json"))), g); err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *backGolden) sequences(t *testing.T, tok *tokenizer.Tokenizer, options render.Options) []*data.Sequence {
	path := filepath.Join(t.TempDir(), "row.jsonl")
	if err := os.WriteFile(path, g.Row, 0o644); err != nil {
		t.Fatal(err)
	}
	e := golden.Must(read.Path(t.Context(), path)).Episodes[0]
	if err := e.FindTask(data.TaskFinder{}); err != nil {
		t.Fatal(err)
	}
	return golden.Must(golden.Must(render.New(tok, options).Plan(e)).Sequences(""))
}

func loadFamily(t *testing.T, family string) (*model.Model, *tokenizer.Tokenizer) {
	dir := golden.Model(family)
	return golden.Must(golden.Must(model.Open(dir)).Load(t.Context(), xlatest.Device(t), model.Options{})), golden.Must(tokenizer.Load(dir))
}

func TestAttentionByStepsBackEqualsTransformers(t *testing.T) {
	g := readBackGolden(t)
	keys := []string{"task", "back/1", "back/2", "back/3", "back/4", "back/5", "back/6", "back/7", "back/8+"}
	for _, family := range backFamilies {
		m, tok := loadFamily(t, family)
		formats := map[string][]*data.Sequence{
			"conversation": g.sequences(t, tok, render.Options{}),
			"windows":      g.sequences(t, tok, render.Options{MaxLength: 220}),
			// The golden lacks the first step, which has no history.
			"stepwise": g.sequences(t, tok, render.Options{Stepwise: golden.Must(render.NewStepwise(g.Template, g.History))})[1:],
		}
		for format, sequences := range formats {
			t.Run(family+"/"+format, func(t *testing.T) {
				want, steps := make([]float64, len(keys)), 0.0
				for _, s := range sequences {
					for _, step := range s.Steps {
						ids := golden.Must(binary.Append(nil, binary.LittleEndian, s.IDs[:step.Trained.End]))
						masses := g.Models[family].Steps[fmt.Sprintf("%.6x", sha256.Sum256(ids))]
						if steps++; masses == nil {
							t.Fatalf("transformers was given no such step:\n%s", tok.Decode(s.IDs[:step.Trained.End]))
						}
						for i, mass := range masses {
							want[i] += mass
						}
					}
				}
				got := golden.Must(readAttention(t.Context(), m, ranks.Alone(), [][]*data.Sequence{sequences})).Metrics()
				history, worst := 0.0, 0.0
				for i, key := range keys {
					golden.Near(t, key, got["attention/"+key], want[i]/steps, 1e-6)
					if worst = max(worst, math.Abs(got["attention/"+key]-want[i]/steps)); i > 0 {
						history += got["attention/"+key]
					}
				}
				golden.Near(t, "history", got["attention/history"], history, 1e-12)
				if last := sequences[len(sequences)-1]; slices.Min(want) == 0 || format == "windows" &&
					slices.Contains(last.Back(len(last.Steps)-1), 7) {
					t.Errorf("the episode should reach every distance, and its last window leave steps out: %v", want)
				}
				t.Logf("largest difference %.1e", worst)
			})
		}
	}
}

func TestTheTasksIntervalIsOverEpisodes(t *testing.T) {
	m, tok := loadFamily(t, "qwen3")
	steps := readBackGolden(t).sequences(t, tok, render.Options{}) // a sequence each, since the template drops reasoning
	measure := func(episodes ...[]*data.Sequence) map[string]float64 {
		return golden.Must(readAttention(t.Context(), m, ranks.Alone(), episodes)).Metrics()
	}
	first := measure(steps[:2])
	alive := pjrt.BuffersAlive()
	second, both := measure(steps[2:]), measure(steps[:2], nil, steps[2:])
	if left := pjrt.BuffersAlive() - alive; left > 0 {
		t.Errorf("%d buffers are left", left)
	}

	// A quarter of the resamples of two episodes hold only the one, and a quarter only the other.
	const key = "attention/task"
	golden.Near(t, "low", both[key+"_low"], min(first[key], second[key]), 1e-6)
	golden.Near(t, "high", both[key+"_high"], max(first[key], second[key]), 1e-6)
	golden.Near(t, "mean", both[key], (2*first[key]+9*second[key])/11, 1e-6)
	if _, has := first[key+"_low"]; has || both[key+"_n"] != 11 || math.Abs(first[key]-second[key]) < 1e-3 {
		t.Errorf("one episode gives %v, and two give %v", first, both)
	}
	if _, err := readAttention(t.Context(), m, ranks.Alone(), [][]*data.Sequence{nil}); err == nil {
		t.Error("no steps were measured without an error")
	}
}

func TestAKnockedOutTaskGetsNoAttention(t *testing.T) {
	m, tok := loadFamily(t, "llama")
	s := readBackGolden(t).sequences(t, tok, render.Options{})[0]
	s.Bias.Value = float32(math.Inf(-1))
	for at, region := range s.Regions(len(s.Steps) - 1) {
		if region == data.Task {
			s.Bias.Spans = append(s.Bias.Spans, data.Span{Start: at, End: at + 1})
		}
	}
	got, sum := golden.Must(readAttention(t.Context(), m, ranks.Alone(), [][]*data.Sequence{{s}})).Metrics(), 0.0
	for region := range data.NumRegions {
		sum += got["attention/"+data.Region(region).String()]
	}
	golden.Near(t, "task", got["attention/task"], 0, 0)
	golden.Near(t, "all regions", sum, 1, 1e-5)
}
