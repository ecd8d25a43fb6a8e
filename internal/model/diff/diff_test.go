package diff

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model/weights"
	"github.com/heed/heed/internal/testkit/golden"
)

func measure(t *testing.T, dirs ...string) (*Diff, *Report) {
	var sources []Source
	for _, dir := range dirs {
		sources = append(sources, Source{Name: filepath.Base(dir), Dir: dir})
	}
	d := golden.Must(Open(sources))
	t.Cleanup(d.Close)
	return d, golden.Must(d.Measure(t.Context(), true, func(int, int) {}))
}

func TestFiguresAndMaskMatchNumpy(t *testing.T) {
	var want struct {
		Updates []map[string]Figures
		Overlap *Overlap
		Mask    map[string][]float32
	}
	if err := files.ReadJSON(golden.Path("testdata", "golden", "diff.json"), &want); err != nil {
		t.Fatal(err)
	}
	dir := golden.Path("testdata", "diff")
	d, r := measure(t, dir+"/a", dir+"/b", dir+"/c")
	same := func(what string, got, want any) {
		if difference := cmp.Diff(want, got, cmpopts.EquateApprox(1e-6, 0), cmpopts.IgnoreFields(Figures{}, "Name")); difference != "" {
			t.Errorf("%s (-want +got):\n%s", what, difference)
		}
	}
	for i, u := range r.Updates {
		got := map[string]Figures{}
		for _, f := range u.Tensors {
			got[f.Name] = f
		}
		same(u.To, got, want.Updates[i])
	}
	same("overlap", r.Overlap, want.Overlap)

	var layers []string
	for _, f := range r.Updates[0].Layers {
		layers = append(layers, f.Name)
	}
	same("layers", layers, []string{"h.2", "h.10", "scale", "wte"})
	low, sparse, layer := want.Updates[0]["h.2.low.weight"], want.Updates[0]["h.2.sparse.weight"], r.Updates[0].Layers[0]
	same("a layer's norm", layer.Norm, math.Hypot(low.Norm, sparse.Norm))
	same("a layer's rank", layer.Rank, low.Rank+sparse.Rank)
	same("notes", len(d.Notes), 1) // c is in F16

	file := golden.Must(os.Create(filepath.Join(t.TempDir(), "mask")))
	defer file.Close()
	if err := d.WriteMask(t.Context(), file); err != nil {
		t.Fatal(err)
	}
	saved := golden.Must(weights.OpenMask(file.Name()))
	defer saved.Close()
	for name, values := range want.Mask {
		same("the mask of "+name, saved.Values(name), values)
	}
}

type views = map[string]safetensors.TensorView

func view(dtype safetensors.DType, values []float32, dims ...uint64) safetensors.TensorView {
	return golden.Must(safetensors.NewTensorView(dtype, dims, golden.Must(binary.Append(nil, binary.LittleEndian, values))))
}

func save(t *testing.T, config string, tensors views) string {
	dir := t.TempDir()
	for name, data := range map[string][]byte{"config.json": []byte(config),
		weights.Single: golden.Must(safetensors.Serialize(tensors, nil))} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestMatricesLargerThanAPieceAndABand(t *testing.T) {
	const short, long = 70, 300
	random := rand.New(rand.NewPCG(1, 1))
	tall, wide := make([]float32, short*long), make([]float32, short*long)
	for _, at := range []int{0, 127, 128, 255, 299} {
		for i := range short {
			x := 1 + random.Float32()
			tall[at*short+i], wide[i*long+at] = x, x
		}
	}
	model := func(tall, wide []float32) string {
		return save(t, "{}", views{"tall": view(safetensors.F32, tall, long, short), "wide": view(safetensors.F32, wide, short, long)})
	}
	zeros := make([]float32, short*long)
	_, r := measure(t, model(zeros, zeros), model(tall, wide))
	for _, f := range r.Updates[0].Tensors {
		if f.Rank != 5 || f.Rank90 != 1 || f.Weights != short*long || f.changed() != 5*short {
			t.Errorf("%+v", f)
		}
	}
}

func TestWhatCannotBeComparedIsCounted(t *testing.T) {
	two, nan := []float32{1, 2}, float32(math.NaN())
	pair := view(safetensors.F32, two, 2)
	before := save(t, "{}", views{"w": view(safetensors.F32, []float32{1, 2, 3, 4}, 2, 2), "empty": view(safetensors.F32, nil, 0, 3),
		"gone": pair, "grown": pair, "ids": view(safetensors.I32, two, 2)})
	after := save(t, "{}", views{"w": view(safetensors.F32, []float32{1, nan, 3, 7}, 2, 2), "empty": view(safetensors.F32, nil, 0, 3),
		"grown": view(safetensors.F32, []float32{1, 2, 3}, 3), "ids": view(safetensors.I32, two, 2), "new": pair})
	_, r := measure(t, before, after)
	if got, want := r.Updates[0].Total, (Figures{Name: "all", Weights: 4, Equal: 2, Unchanged: 2, UnchangedBF16: 2, NotFinite: 1, Norm: 3,
		BaseNorm: math.Sqrt(26)}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !slices.EqualFunc(r.LeftOut, []string{"gone not in 002", "grown its shape is [2]", "ids in 001, dtype I32", "new not in 001"},
		func(left LeftOut, want string) bool { return strings.HasPrefix(left.Name+" "+left.Why, want) }) {
		t.Errorf("left out %+v", r.LeftOut)
	}
	if _, err := json.Marshal(r); err != nil {
		t.Error(err)
	}
}

func TestATiedHeadCountsOnce(t *testing.T) {
	w := view(safetensors.F32, []float32{1, 2}, 1, 2)
	for config, want := range map[string]int{`{"tie_word_embeddings": true}`: 2, `{"tie_word_embeddings": false}`: 4} {
		dir := save(t, config, views{"embedding.weight": w, headName: w})
		if _, r := measure(t, dir, dir); r.Updates[0].Total.Weights != want || len(r.LeftOut) > 0 {
			t.Errorf("%s: %+v", config, r)
		}
	}
}

func TestAModelWithAHeadMatchesOneWithout(t *testing.T) {
	one, two := view(safetensors.F32, []float32{1}, 1), view(safetensors.F32, []float32{2}, 1)
	bare := save(t, "{}", views{"wte.weight": one, "h.0.weight": one})
	headed := save(t, "{}", views{"transformer.wte.weight": one, "transformer.h.0.weight": two, "score.weight": two})
	for _, dirs := range [][]string{{bare, headed}, {headed, bare}} {
		d, r := measure(t, dirs...)
		if total := r.Updates[0].Total; total.Weights != 2 || total.Equal != 1 || len(r.LeftOut) != 1 ||
			r.LeftOut[0].Name != "score.weight" || len(d.Notes) != 1 {
			t.Errorf("%+v\n%q", r, d.Notes)
		}
	}
}
