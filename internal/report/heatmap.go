package report

import (
	"fmt"
	"slices"

	"github.com/heed/heed/internal/report/compare"
)

const heatColumns = 24

// armLayers is an arm's task attention by layer, at evenly chosen checkpoints.
type armLayers struct {
	arm     *compare.Arm
	steps   []int
	layers  [][]float64 // by step and layer, as a mean over heads and seeds
	skipped int         // checkpoints that were not chosen
}

func readLayers(arm *compare.Arm, result *compare.Result) armLayers {
	steps := result.Checkpoints()
	columns := min(len(steps), heatColumns)
	a := armLayers{arm: arm, skipped: len(steps) - columns}
	for column := range columns {
		step := steps[column*(len(steps)-1)/max(columns-1, 1)]
		var tables [][][]float64
		for _, r := range result.Runs {
			if table := r.Layers(step); len(table) > 0 && (tables == nil || len(table) == len(tables[0])) {
				tables = append(tables, table)
			}
		}
		if tables != nil {
			a.steps, a.layers = append(a.steps, step), append(a.layers, layerMeans(tables))
		}
	}
	return a
}

func layerMeans(tables [][][]float64) []float64 {
	means := make([]float64, len(tables[0]))
	for _, table := range tables {
		for layer, heads := range table {
			for _, mass := range heads {
				means[layer] += mass / float64(len(heads)*len(tables))
			}
		}
	}
	return means
}

type heatMap struct {
	Arm            *compare.Arm
	Columns, Rows  int
	Height         int // in pixels
	Skipped        int
	Most           string
	Cells          []cell
	Labels         []cellLabel // where the cells are few enough to hold their values
	XTicks, YTicks []tick
}

type cell struct {
	X, Y       int
	Shade, Tip string
}

type cellLabel struct {
	X, Y, Text string
	IsFull     bool
}

// heatMaps share one scale, so that arms can be compared by eye.
func heatMaps(all []armLayers) (maps []heatMap) {
	most := 1e-9
	for _, a := range all {
		most = max(most, slices.Max(slices.Concat(a.layers...)))
	}
	for _, a := range all {
		h := heatMap{Arm: a.arm, Columns: len(a.steps), Skipped: a.skipped, Most: fmt.Sprintf("%.1f%%", 100*most)}
		for _, layers := range a.layers {
			h.Rows = max(h.Rows, len(layers))
		}
		h.Height = min(max(7*h.Rows, 120), 300)
		for x, layers := range a.layers {
			for layer, mass := range layers {
				h.Cells = append(h.Cells, cell{x, h.Rows - 1 - layer, fmt.Sprintf("%.2f", mass/most),
					fmt.Sprintf("layer %d, step %d: %.2f%%", layer, a.steps[x], 100*mass)})
				if h.Rows <= 6 && h.Columns <= 8 {
					h.Labels = append(h.Labels,
						cellLabel{centre(x, h.Columns), centre(h.Rows-1-layer, h.Rows), fmt.Sprintf("%.1f", 100*mass), mass > 0.6*most})
				}
			}
		}
		for x := 0; x < h.Columns; x += (h.Columns-1)/6 + 1 {
			h.XTicks = append(h.XTicks, tick{centre(x, h.Columns), compare.ShortStep(a.steps[x])})
		}
		for layer := 0; layer < h.Rows; layer += (h.Rows-1)/8 + 1 {
			h.YTicks = append(h.YTicks, tick{centre(h.Rows-1-layer, h.Rows), fmt.Sprint(layer)})
		}
		maps = append(maps, h)
	}
	return maps
}

func centre(i, of int) string { return percent((float64(i) + 0.5) / float64(of)) }
