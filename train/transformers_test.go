//go:build integration

package train

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func compareLogProbs(t *testing.T, m *model.Model, s *data.Sequence, want []float64) {
	t.Helper()
	got, worst := golden.Must(m.Forward(t.Context(), data.Pack([]*data.Sequence{s}), model.Want{})).LogProbs, 0.0
	if len(got) != len(want) {
		t.Fatalf("%d log-probabilities, want %d", len(got), len(want))
	}
	for i := range want {
		golden.Near(t, fmt.Sprint("log-probability ", i), float64(got[i]), want[i], 1e-4)
		worst = max(worst, math.Abs(float64(got[i])-want[i]))
	}
	t.Logf("largest difference in a log-probability %.1e", worst)
}

func TestSmolLM2TrainsAsInTransformers(t *testing.T) {
	type episode struct {
		Messages []struct {
			Role    string `parquet:"role" json:"role"`
			Content string `parquet:"content" json:"content"`
		} `parquet:"messages,list" json:"messages"`
		Swap string `parquet:"-" json:"swap"`
	}
	g := golden.Read(t, "smollm2")
	all := golden.Must(parquet.ReadFile[episode](golden.Path(g.Data)))
	var rows []string
	for _, row := range g.Rows {
		all[row.Row].Swap = row.Swap
		rows = append(rows, string(golden.Must(json.Marshal(all[row.Row]))))
	}
	file := dataFile(t, rows...)
	dir, _, err := hub.Resolve(t.Context(), g.Model, hub.Options{})
	check(t, err)

	s := golden.Must(openSession(t.Context(), ranks.Alone(), newJob(t, "model_name_or_path="+dir, "dataset_name="+file),
		options{log: io.Discard}))
	for i, row := range g.Rows {
		sequence := corpus.Sequences([]corpus.Example{golden.Must(s.method.(*sft).corpus.Example(i))})[0]
		ids := golden.Must(binary.Append(nil, binary.LittleEndian, sequence.IDs[:sequence.Steps[len(sequence.Steps)-1].Trained.End]))
		if got := fmt.Sprintf("%x", sha256.Sum256(ids)); got != row.IDsSHA256 {
			t.Errorf("row %d has other token ids", row.Row)
		}
		var want []float64
		for _, step := range row.Steps {
			want = append(want, step.LogProbs...)
		}
		compareLogProbs(t, s.policy, sequence, want)
	}
	check(t, s.close())

	compareRun(t, g, g.Cases["paper"], dir, file, 1e-4)
}

func TestTransformersLoadsACheckpointAsItStands(t *testing.T) {
	dirs := []string{"dev/oracle/load_checkpoint.py"}
	for _, family := range append(golden.Families(), job.House) {
		if family != job.House {
			family = golden.Model(family)
		}
		job := newJob(t, "model_name_or_path="+family, "max_steps=2")
		train(t, job)
		dirs = append(dirs, checkpoint(job, 2))
	}
	messages := []data.Message{{Role: "user", Content: "Your task is to: bring one mug to desk.\nÉ\u00ad\x7f"},
		{Role: "assistant", Content: "go shelf"}}
	cmd := exec.CommandContext(t.Context(), os.Getenv("HEED_PYTHON"), dirs...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = golden.Path(), &stderr
	cmd.Stdin = bytes.NewReader(golden.Must(json.Marshal([]map[string]string{
		{"role": "user", "content": messages[0].Content}, {"role": "assistant", "content": messages[1].Content},
	})))
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("running $HEED_PYTHON: %v\n%s", err, &stderr)
	}

	lines := json.NewDecoder(bytes.NewReader(out))
	for _, dir := range dirs[1:] {
		var want struct {
			IDs      []int32
			LogProbs []float64
		}
		check(t, lines.Decode(&want))
		tok := golden.Must(tokenizer.Load(dir))
		if ids, _ := tok.Encode(golden.Must(tok.Render(tokenizer.Chat{Messages: messages}))); !slices.Equal(ids, want.IDs) {
			t.Errorf("%s: ids %v, want %v", dir, ids, want.IDs)
		}
		m := golden.Must(golden.Must(model.Open(dir)).Load(t.Context(), xlatest.Device(t), model.Options{}))
		compareLogProbs(t, m, &data.Sequence{IDs: want.IDs, Steps: []data.Step{{Trained: data.Span{Start: 1, End: len(want.IDs)}}}},
			want.LogProbs)
	}
}
