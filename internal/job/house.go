package job

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/alfworld"
)

const (
	// A model this narrow learns much worse from the usual 0.02.
	initialDeviation = 0.1

	endOfTurn = "<|end|>"
	// Each turn costs two tokens. The space makes a turn's first word the same token as anywhere else.
	chatTemplate = "{% for turn in messages %}<|{{ turn['role'] }}|> {{ turn['content'] }}" + endOfTurn + "{% endfor %}" +
		"{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

type object = map[string]any

// writeHouse writes the model into heed's cache as an ordinary Hugging Face folder. It takes milliseconds,
// so it is done every time; each file is replaced atomically, by the same bytes, so other processes are safe.
func writeHouse(seed int64) (string, error) {
	cache, err := xla.CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "models", fmt.Sprint("house-seed-", seed))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}

	words, size := tokenizer.WordSpec([]string{endOfTurn, "<|system|>", "<|user|>", "<|assistant|>"}, alfworld.HouseVocabulary())
	for name, content := range map[string]object{
		"tokenizer.json":        words,
		"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": endOfTurn, "chat_template": chatTemplate},
		"config.json": {
			"model_type": "llama", "architectures": []string{"LlamaForCausalLM"}, "vocab_size": size, "max_position_embeddings": 1024,
			"num_hidden_layers": 3, "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2, "num_key_value_heads": 2,
			"rms_norm_eps": 1e-6, "rope_theta": 10000.0, "tie_word_embeddings": true, "bos_token_id": nil, "eos_token_id": 0,
		},
	} {
		text, err := json.Marshal(content)
		if err != nil {
			return "", err
		}
		if err := files.Write(filepath.Join(dir, name), text); err != nil {
			return "", err
		}
	}

	config, err := model.ReadConfig(dir)
	if err != nil {
		return "", err
	}
	weights, err := model.RandomWeights(config, uint64(seed), initialDeviation)
	if err != nil {
		return "", err
	}
	return dir, files.Write(filepath.Join(dir, "model.safetensors"), weights)
}
