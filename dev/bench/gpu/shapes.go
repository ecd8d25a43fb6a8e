package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
	"github.com/heed/heed/internal/play/alfworld"
)

const dataFile = "episodes.jsonl"

// A shape is that of a Qwen3 model, and of the work that it is given.
type shape struct {
	layers, width, mlpWidth, heads, kvHeads, headDim, vocabulary int
	tied, lora                                                   bool
	work
}

type work struct {
	batch, length              int // of SFT: episodes a step, and the tokens of each, of which an eighth are trained
	episodes, prompt, response int // of a rollout
}

var usual = work{8, 1024, 32, 512, 64}

var shapes = map[string]shape{
	"tiny": {2, 32, 48, 4, 2, 8, 1024, true, false, work{4, 300, 3, 40, 6}},
	"0.6B": {28, 1024, 3072, 16, 8, 128, 151936, true, false, usual},
	"1.7B": {28, 2048, 6144, 16, 8, 128, 151936, true, false, usual},
	"8B":   {36, 4096, 12288, 32, 8, 128, 151936, false, true, usual},
}

type object = map[string]any

func (s shape) writeConfig(dir string) (model.Config, error) {
	text, err := json.Marshal(object{
		"model_type": "qwen3", "num_hidden_layers": s.layers, "hidden_size": s.width, "intermediate_size": s.mlpWidth,
		"num_attention_heads": s.heads, "num_key_value_heads": s.kvHeads, "head_dim": s.headDim,
		"vocab_size": s.vocabulary, "tie_word_embeddings": s.tied, "rope_theta": 1e6,
	})
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "config.json"), text, 0o666)); err != nil {
		return model.Config{}, err
	}
	return model.ReadConfig(dir)
}

// write makes dir a model folder with random weights and the quick start's tokenizer, and puts episodes of random words beside them.
func (s shape) write(ctx context.Context, dir string) error {
	house, _, err := job.Resolve(ctx, job.House, 0, hub.Options{})
	if err != nil {
		return err
	}
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		text, err := os.ReadFile(filepath.Join(house, name))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o666)); err != nil {
			return err
		}
	}
	config, err := s.writeConfig(dir)
	if err != nil {
		return err
	}
	w := map[string]noise{}
	for name, dims := range config.Shapes() {
		w[name] = noise{name, dims}
	}
	file, err := os.Create(filepath.Join(dir, weights.Single))
	if err != nil {
		return err
	}
	return errors.Join(safetensors.SerializeToWriter(w, nil, file), file.Close(),
		os.WriteFile(filepath.Join(dir, dataFile), s.rows(), 0o666))
}

func (s shape) rows() (lines []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := slices.DeleteFunc(alfworld.HouseVocabulary(), func(word string) bool { return word[0] < 'a' })
	words := func(n int) string { // a token each
		picked := make([]string, n)
		for i := range picked {
			picked[i] = vocabulary[random.IntN(len(vocabulary))]
		}
		return strings.Join(picked, " ")
	}
	const taskWords, markers = 6, 4
	for range 10 * s.batch {
		task, trained := words(taskWords), s.length/8
		lines = fmt.Appendf(lines, `{"task": %q, "messages": [{"role": "user", "content": %q}, {"role": "assistant", "content": %q}]}`+"\n",
			task, task+" "+words(s.length-trained-taskWords-markers+1), words(trained-1))
	}
	return lines
}

// noise is a bf16 weight that is made only as it is written: ones for a norm, and for a matrix what keeps a variance of 1.
type noise struct {
	name string
	dims []int
}

func (n noise) DType() safetensors.DType { return safetensors.BF16 }

func (n noise) Shape() (shape []uint64) {
	for _, d := range n.dims {
		shape = append(shape, uint64(d))
	}
	return shape
}

func (n noise) DataLen() uint64 {
	size := n.DType().Size()
	for _, d := range n.Shape() {
		size *= d
	}
	return size
}

func (n noise) Data() []byte {
	const period = 100_003 // drawing 8 billion would take minutes; a prime, so that rows don't repeat
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(n.name))), 0))
	var cycle []byte
	for range period {
		value := 1.0
		if len(n.dims) > 1 {
			value = (random.Float64() - 0.5) * math.Sqrt(12/float64(n.dims[1]))
		}
		cycle = binary.LittleEndian.AppendUint16(cycle, weights.BF16(float32(value)))
	}
	return bytes.Repeat(cycle, int(n.DataLen())/len(cycle)+1)[:n.DataLen()]
}
