package model

import "github.com/heed/heed/data"

// The columns of a [Mass] that follow the regions.
const (
	Sink    = data.NumRegions // the mass on a sequence's first token, which counts in its region too
	Back    = Sink + 1        // the first of those that divide the history by how many steps back it lies
	Columns = Back + data.MaxBack
)

// Mass is where one step looks, by layer, head and column: the mean over the positions that predict its action.
type Mass [][][Columns]float64

// makeMasses makes room for what [Want.Attention] measures.
func (p *Pass) makeMasses(byNode bool) {
	if byNode {
		p.ByNode = make([]float64, len(p.tree.Tokens))
	}
	for _, sequence := range p.tree.Sequences {
		for range sequence.Steps {
			mass := make(Mass, p.model.config.layers)
			for l := range mass {
				mass[l] = make([][Columns]float64, p.model.config.heads)
			}
			p.Attention = append(p.Attention, mass)
		}
	}
}

// measuredStep is one step of a sequence, in the tree.
type measuredStep struct {
	mass          Mass
	sequence      *data.Sequence
	step          int
	path, queries []int32 // nodes: the sequence's, and those that predict the action
}

func (p *Pass) measuredSteps() (steps []measuredStep) {
	for s, sequence := range p.tree.Sequences {
		for k, step := range sequence.Steps {
			path := p.tree.Paths[s]
			steps = append(steps, measuredStep{p.Attention[len(steps)], sequence, k, path, path[step.Action.Start-1 : step.Action.End-1]})
		}
	}
	return steps
}

// columns gives the one column in which each node of the path is counted, and the one that the first would have if it were not the sink.
func (s measuredStep) columns() (columns []int32, first int32) {
	regions, back := s.sequence.Regions(s.step), s.sequence.Back(s.step)
	columns = make([]int32, len(regions)-1)
	for at := range columns {
		if columns[at] = int32(regions[at]); back[at] > 0 {
			columns[at] = int32(Back) + int32(back[at]) - 1
		}
	}
	first, columns[0] = columns[0], int32(Sink)
	return columns, first
}

// addMass adds such columns, which share no key, to a head's, which do.
func addMass[T float32 | float64](sum *[Columns]float64, values []T, first int) {
	for column, value := range values {
		if column == Sink {
			sum[Sink], column = sum[Sink]+float64(value), first
		}
		if sum[column] += float64(value); column >= Back {
			sum[data.History] += float64(value)
		}
	}
}
