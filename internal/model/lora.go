package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// An adapter (LoRA, arXiv 2106.09685) leaves a linear module's weight W frozen, and adds two thin matrices:
//
//	y = x W' + scale * dropout(x) A' B'
//
// They lie among the weights under the module's name and these endings.
const (
	loraA = ".lora_A.weight" // [rank, in]
	loraB = ".lora_B.weight" // [out, rank]
)

// LoRA describes an adapter, in PEFT's terms.
type LoRA struct {
	Base, Revision string // the model that it adapts: a folder, or a name on the hub and its revision

	Rank       int
	Alpha      float64
	Stabilised bool     // use_rslora: the scale is Alpha over the root of Rank, rather than over Rank
	Dropout    float64  // in training only
	Targets    []string // endings of modules' names, or one regular expression, or all-linear; none means q_proj and v_proj

	EmbeddingTokens, HeadTokens []int32 // whose rows are trained too: see lora_tokens.go
}

func (l LoRA) scale() float64 {
	if l.Stabilised {
		return l.Alpha / math.Sqrt(float64(l.Rank))
	}
	return l.Alpha / float64(l.Rank)
}

// adapter is small enough to be held on the host.
type adapter struct {
	LoRA
	modules []weight // those that it adapts, each with the shape of its frozen weight
	width   int      // of the base
	values  map[string][]float32
}

// weights lists the adapter's matrices.
func (a *adapter) weights() (weights []weight) {
	for _, m := range a.modules {
		weights = append(weights, weight{m.name + loraA, []int{a.Rank, m.dims[1]}}, weight{m.name + loraB, []int{m.dims[0], a.Rank}})
	}
	for _, module := range []string{embeddingModule, headModule} {
		if n := len(a.tokensOf(module)); n > 0 {
			weights = append(weights, weight{module + tokenRows, []int{n, a.width}})
		}
	}
	return weights
}

func isAdapterWeight(name string) bool {
	return strings.HasSuffix(name, loraA) || strings.HasSuffix(name, loraB) || strings.HasSuffix(name, tokenRows)
}

// linearModules lists the modules that can be adapted, each with the shape of its weight.
func (c Config) linearModules() (modules []weight) {
	for w := range c.eachWeight {
		if len(w.dims) == 2 && w.name != embeddingName && w.name != headName {
			modules = append(modules, weight{moduleOf(w), w.dims})
		}
	}
	return modules
}

const linearNames = "q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj and down_proj"

var moduleName = regexp.MustCompile(`^[\w.]+$`)

// targeted lists the modules that the targets name. PEFT passes over a name that matches nothing, which hides a typo.
func (c Config) targeted(targets []string) ([]weight, error) {
	all := c.linearModules()
	if len(targets) == 0 {
		targets = []string{"q_proj", "v_proj"}
	} else if len(targets) == 1 && strings.EqualFold(targets[0], "all-linear") {
		return all, nil
	}
	chosen := map[string]bool{}
	for _, target := range targets {
		matches := func(name string) bool { return name == target || strings.HasSuffix(name, "."+target) }
		if len(targets) == 1 && !moduleName.MatchString(target) { // TRL's rule
			pattern, err := regexp2.Compile(`^(?:` + target + `)$`)
			if err != nil {
				return nil, fmt.Errorf("%q is not a module's name, all-linear or a valid regular expression: %w", target, err)
			}
			matches = func(name string) bool {
				found, _ := pattern.MatchString(name) // it fails only by a time limit, and none is set
				return found
			}
		}
		if matches(headModule) || matches(embeddingModule) {
			return nil, fmt.Errorf("%q takes in lm_head or embed_tokens, which heed does not adapt; it adapts %s", target, linearNames)
		}
		found := false
		for _, m := range all {
			if matches(m.name) {
				chosen[m.name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%q matches no linear module; give all-linear alone, or a list from %s", target, linearNames)
		}
	}
	return slices.DeleteFunc(all, func(m weight) bool { return !chosen[m.name] }), nil
}

// targetsOf names the modules as briefly as PEFT can read them: by kind, where every layer's is among them.
func (c Config) targetsOf(modules []weight) (targets []string) {
	kind := func(m weight) string { return m.name[strings.LastIndexByte(m.name, '.')+1:] }
	layers := map[string]int{}
	for _, m := range modules {
		layers[kind(m)]++
	}
	for _, m := range modules {
		if layers[kind(m)] < c.layers {
			targets = append(targets, m.name)
		} else if !slices.Contains(targets, kind(m)) {
			targets = append(targets, kind(m))
		}
	}
	return targets
}

// Adapted checks an adapter's targets against the model, and returns its size in parameters
// and the targets in the one spelling that [Source.Adapter] uses too.
func (c Config) Adapted(l LoRA) (parameters int, targets []string, err error) {
	modules, err := c.targeted(l.Targets)
	for _, m := range modules {
		parameters += l.Rank * (m.dims[0] + m.dims[1])
	}
	parameters += c.width * (len(l.EmbeddingTokens) + len(l.HeadTokens))
	return parameters, c.targetsOf(modules), err
}

// WithNewAdapter returns the source, which must have no adapter, under one that changes nothing yet.
// As in PEFT, B is zero and A is drawn as PyTorch draws a linear layer.
func (s *Source) WithNewAdapter(l LoRA, seed uint64) (*Source, error) {
	modules, err := s.Config.targeted(l.Targets)
	if err != nil {
		return nil, err
	}
	if err := s.Config.fitTokens(&l); err != nil {
		return nil, err
	}
	a, random := &adapter{LoRA: l, modules: modules, width: s.Config.width, values: map[string][]float32{}}, rand.NewPCG(seed, 0)
	for _, m := range modules {
		out, in := m.dims[0], m.dims[1]
		values := make([]float32, l.Rank*in)
		for i := range values {
			values[i] = float32(float64(int64(random.Uint64())) / (1 << 63) / math.Sqrt(float64(in)))
		}
		a.values[m.name+loraA], a.values[m.name+loraB] = values, make([]float32, out*l.Rank)
	}
	return s.under(a), s.copyTokenRows(a)
}

func (s *Source) under(a *adapter) *Source {
	adapted := *s
	adapted.adapter, a.Targets = a, s.Config.targetsOf(a.modules)
	return &adapted
}

// Adapter describes the source's adapter, or is nil. What is changed in Base, Revision and Dropout goes into its checkpoints.
func (s *Source) Adapter() *LoRA {
	if s.adapter == nil {
		return nil
	}
	return &s.adapter.LoRA
}

// Merged returns the source with its adapter, if it has one, added into its weights: a plain model, all of which is trained.
func (s *Source) Merged() *Source {
	if s.adapter == nil {
		return s
	}
	merged := *s
	merged.adapter, merged.merged = nil, s.adapter
	return &merged
}
