// Package probe tells whether a model reads its task. Each probe leads the model along recorded episodes, changes one
// thing in the prompt, and compares its action with the one that it takes when nothing is changed.
//
// A probe is one file, which makes its cases, scores each, and names its figures: replaced.go is the main one, and
// verdict.go sums it up in a word. [NewSet] makes the cases once, as tokens, and [Measure] puts them to a checkpoint,
// after measuring its attention. No case depends on the seed or the regulariser, so any two runs can be compared.
package probe

import (
	"context"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
)

// A Probe is one way of changing a prompt. Its figures are logged as probe/NAME/FIGURE.
type Probe struct {
	Name    string
	Figures []Figure
	// NeedsWeights says that it changes attention, which no endpoint lets it do.
	NeedsWeights bool

	// prepare returns what makes the probe's cases. It may change how the model is asked.
	prepare func(*maker, *Trial) (recipe, error)
	// score says what the model's responses to a case mean.
	score func(*asker, Case, result)
	// review, if there is one, has other models read the results once all are scored.
	review func(context.Context, *asker, []result) error
}

// A Figure is a mean over a probe's cases.
type Figure struct {
	Name    string
	Label   string // what it counts, for tables and charts
	Unit    Unit
	Better  Direction // for a model that reads its task; 0 if neither is
	Control string    // the name of the figure to read this one against, if there is one
	By      string    // if another model gives the figure, the name under which the probe logs which one
}

// A Unit says what a figure is a mean of.
type Unit int

// The units.
const (
	Share  Unit = iota // of the cases
	Nats               // a change in NLL for each token
	Cosine             // of two embeddings
)

// A Direction says which values of a figure are the good ones.
type Direction int

// The directions.
const (
	Lower  Direction = -1
	Higher Direction = 1
)

// Advice is a sentence, after a space, that says which values are good. It is empty if neither are.
func (d Direction) Advice() string {
	return map[Direction]string{Higher: " Higher is better.", Lower: " Lower is better."}[d]
}

// All lists every probe, in the order in which they are run and shown.
func All() []Probe {
	return []Probe{replaced(), corrupted(), placebo(), paraphrase(), rename(), knockout(), boost()}
}

// A Trial is a probe with its cases.
type Trial struct {
	Probe
	Episodes [][]Case // those that have any
	Skipped  string   // why there are none
	Decoding string   // how the model is to act, as in eval.decoding
	Judge    string   // of replaced tasks: pairs, expert, data or rule

	samples     int // responses under each prompt
	temperature float64
}

// A Case is a recorded step, to be put to a model as it was and with something changed.
type Case struct {
	Row           int
	Task, Swap    string
	First         bool // no earlier step of the episode is a case under this swap
	True, Changed *prompt
	Control       *prompt // the bias of Changed on other tokens, if the prompt has enough

	Contrast     *perturb.Contrast // if the swap is one
	Right        []string          // the actions that are right under the swap, if the expert knows any
	Object, Name string            // what is renamed, and to what

	Original, Corrupted string // Task and Swap without the sentence that allows a question
}

// A prompt is a sequence of one step, whose response is the recorded one.
type prompt struct {
	*data.Sequence
	Choices [][]int32 // the responses allowed; nil allows any
	shows   *showing
}

// A showing is a text in the place of one of an episode's tasks. Guidance puts that text's contrasts there.
type showing struct {
	plan *render.Plan // whose swaps replace that task
	task string
}

// Tokens is what comes before the response.
func (p *prompt) Tokens() []int32 { return p.IDs[:p.Steps[0].Trained.Start] }

// Recorded is the response that the data has.
func (p *prompt) Recorded() []int32 { return p.IDs[p.Steps[0].Trained.Start:p.Steps[0].Trained.End] }

// A result is what a model did in one case: a line of probe/step-N/NAME.jsonl, and the case's part in each figure.
type result struct {
	of            Case
	sample        int
	recorded      string // the data's action
	told, changed answer // the model's, without and with the change

	record  map[string]any
	figures map[string]float64
}

// flag notes something that counts towards a rate.
func (r result) flag(name string, value bool) {
	if r.record[name], r.figures[name] = value, 0; value {
		r.figures[name] = 1
	}
}
