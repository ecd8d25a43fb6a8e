package export

import (
	"context"
	"encoding/csv"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/run"
)

const (
	csvHeader = "run,arm,seed,step,metric,value,low,high,n,acting,probe_set,judge"
	formatKey = "heed.format" // in a Parquet file's metadata
)

// A row is one value that a run logged. Numbers that it lacks are nil.
type row struct {
	Run      string   `parquet:"run,dict"`
	Arm      string   `parquet:"arm,dict"`
	Seed     *int64   `parquet:"seed"`
	Step     int64    `parquet:"step,delta"`
	Metric   string   `parquet:"metric,dict"`
	Value    *float64 `parquet:"value"`
	Low      *float64 `parquet:"low"`
	High     *float64 `parquet:"high"`
	N        *float64 `parquet:"n"`
	Acting   string   `parquet:"acting,dict,optional"`
	ProbeSet string   `parquet:"probe_set,dict,optional"`
	Judge    string   `parquet:"judge,dict,optional"`
}

// eachMetric hands over every number in the runs' logs, a metric of a run at a time. It reads the logs again,
// because a comparison holds only what it shows.
func eachMetric(ctx context.Context, c *compare.Comparison, write func([]row) error) error {
	var rows []row
	for _, arm := range c.Arms {
		for _, shown := range arm.Runs {
			r, err := run.Load(shown.Folder, func(string) bool { return true })
			if err != nil {
				return err
			}
			for _, key := range slices.Sorted(maps.Keys(r.Numbers)) {
				if err := ctx.Err(); err != nil {
					return err
				}
				if isColumn(r, key) {
					continue
				}
				rows = appendRows(rows[:0], arm, r, key)
				if err := write(rows); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isColumn reports whether a key is another's interval or count, and so stands in that one's rows.
func isColumn(r *run.Results, key string) bool {
	return slices.ContainsFunc([]string{"_low", "_high", "_n"}, func(suffix string) bool {
		figure, found := strings.CutSuffix(key, suffix)
		return found && r.Numbers[figure] != nil
	})
}

func appendRows(rows []row, arm *compare.Arm, r *run.Results, key string) []row {
	series, conditions := r.Numbers[key], compare.ConditionsOf(r, key)
	low, high, n := r.Numbers[key+"_low"], r.Numbers[key+"_high"], r.Numbers[key+"_n"]
	if games, isSuccess := strings.CutSuffix(key, "/success"); isSuccess && n == nil {
		n = r.Numbers[games+"/episodes"]
	}
	base := row{Run: r.Name, Arm: arm.Name, Metric: key}
	if seed, err := strconv.ParseInt(r.Config["seed"], 10, 64); err == nil {
		base.Seed = &seed
	}
	for i, step := range series.Steps {
		next := base
		next.Step, next.Low, next.High, next.N = int64(step), at(low, step), at(high, step), at(n, step)
		if !math.IsNaN(series.Values[i]) {
			next.Value = &series.Values[i]
		}
		if conditions != nil {
			c := conditions(step)
			next.Acting, next.ProbeSet, next.Judge = c.Way, c.Set, c.Judge
		}
		rows = append(rows, next)
	}
	return rows
}

func at(s *run.Series, step int) *float64 {
	if value, logged := s.At(step); logged {
		return new(value)
	}
	return nil
}

func writeParquet(ctx context.Context, w io.Writer, c *compare.Comparison) error {
	file := parquet.NewGenericWriter[row](w,
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1<<20), parquet.KeyValueMetadata(formatKey, "1"))
	err := eachMetric(ctx, c, func(rows []row) error {
		_, err := file.Write(rows)
		return err
	})
	if err != nil {
		return err
	}
	return file.Close()
}

func writeCSV(ctx context.Context, w io.Writer, c *compare.Comparison) error {
	file := csv.NewWriter(w)
	if err := file.Write(strings.Split(csvHeader, ",")); err != nil {
		return err
	}
	err := eachMetric(ctx, c, func(rows []row) error {
		for _, r := range rows {
			seed := ""
			if r.Seed != nil {
				seed = strconv.FormatInt(*r.Seed, 10)
			}
			record := [...]string{
				text(r.Run), text(r.Arm), seed, strconv.FormatInt(r.Step, 10), text(r.Metric),
				number(r.Value), number(r.Low), number(r.High), number(r.N), text(r.Acting), text(r.ProbeSet), text(r.Judge),
			}
			if err := file.Write(record[:]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	file.Flush()
	return file.Error()
}

// text keeps a spreadsheet from taking a cell for a formula. Control characters were spelled out when the run was read.
func text(cell string) string {
	if trimmed := strings.TrimSpace(cell); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + cell
	}
	return cell
}

func number(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'g', -1, 64)
}
