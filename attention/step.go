package attention

import "github.com/heed/heed/data"

// The columns of a [Head]. The first data.NumRegions of them are the regions.
const (
	sink    = data.NumRegions // the mass on a sequence's first token, which counts in its region too
	back    = sink + 1        // the first of the columns that divide the history by how many steps back it lies
	Columns = back + data.MaxBack
)

// Head is where one attention head looks at one step.
type Head [Columns]float64

// Step is where a model looks at one step, by layer and head.
type Step [][]Head

// NewStep returns a step with no mass yet.
func NewStep(layers, heads int) Step {
	step := make(Step, layers)
	for l := range step {
		step[l] = make([]Head, heads)
	}
	return step
}

// Keys says in which column each token of a sequence is counted, as one step sees it.
// A token has only its narrowest column: the sink, or its number of steps back. A [Head] adds those to the regions that they lie in.
type Keys struct {
	Columns []int32 // by position, as [Mass] takes its regions
	first   int     // the column that the first token would have if it were not the sink
}

// KeysOf labels the tokens that s.Steps[step] can attend to.
func KeysOf(s *data.Sequence, step int) Keys {
	regions, stepsBack := s.Regions(step), s.Back(step)
	columns := make([]int32, len(regions)-1)
	for at := range columns {
		if columns[at] = int32(regions[at]); stepsBack[at] > 0 {
			columns[at] = int32(back) + int32(stepsBack[at]) - 1
		}
	}
	keys := Keys{columns, int(columns[0])}
	columns[0] = int32(sink)
	return keys
}

// AddMass adds what [Mass] found on the device for this head, with keys.Columns as its regions.
func (h *Head) AddMass(keys Keys, mass []float32) {
	for column, value := range mass {
		h.add(keys, column, float64(value))
	}
}

// AddProbabilities does the work of [Mass] on the host.
// probs is the attention on each of the leading keys, as a mean over the step's queries.
func (h *Head) AddProbabilities(keys Keys, probs []float64) {
	var mass [Columns]float64
	for at, p := range probs {
		mass[keys.Columns[at]] += p
	}
	for column, value := range mass {
		h.add(keys, column, value)
	}
}

// add counts a value in its column, and in each wider one that holds it.
func (h *Head) add(keys Keys, column int, value float64) {
	if column == sink {
		h[sink] += value
		column = keys.first
	}
	if h[column] += value; column >= back {
		h[data.History] += value
	}
}
