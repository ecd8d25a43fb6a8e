package job

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

// A test in package train holds this estimate against what virtual devices really hold.
func TestAnEightBillionModelTrainsInFullWithAReferenceOnEightGPUs(t *testing.T) {
	dir := t.TempDir()
	golden.Must(0, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"model_type": "qwen3", "hidden_size": 4096,
		"intermediate_size": 12288, "num_hidden_layers": 36, "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128,
		"vocab_size": 151936, "max_position_embeddings": 40960, "tie_word_embeddings": false}`), 0o644))
	shape, options := golden.Must(model.ReadConfig(dir)), model.OptionsFor(true, nil)
	b := &budget{outline: shape.Outline(options), options: options, config: configs.Default(), shape: shape, room: room{bytes: 0.9 * 80e9}}
	n := shape.Parameters()
	sft := model.Workload{Trained: n, Beside: n, Shards: 8, Devices: 8, Tokens: 8192}
	grpo := sft
	grpo.Episodes, grpo.Context = 8, 4096
	for name, w := range map[string]model.Workload{"SFT": sft, "GRPO": grpo} {
		if t.Log(name, ui.Size(b.need(w)), b.parts(w)); !b.fits(w) || b.keepsCopies(w) {
			t.Errorf("%s should fit, with no room to keep copies of both models", name)
		}
	}
	apart := sft
	if apart.Devices = 1; b.fits(apart) {
		t.Error("eight processes, each with whole weights, should not fit")
	}
	if adapter := (model.Workload{Trained: 40e6, Beside: 40e6, Shards: 8, Devices: 8, Tokens: 8192}); !b.keepsCopies(adapter) {
		t.Error("under an adapter each device should keep the whole base")
	}
}
