package diff

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// rank gives the rank of a model's update of a matrix, as numpy's matrix_rank does in float32,
// and the fewest directions that hold 90% of its squared norm.
//
// The squared singular values are the eigenvalues of the Gram matrix. That is quicker than an SVD and needs memory only
// for the short side, and in float64 it still resolves singular values well under float32's threshold.
func (t *tensor) rank(ctx context.Context, model int) (rank, rank90 int, err error) {
	gram, err := t.gram(ctx, model)
	if err != nil {
		return 0, 0, err
	}
	squares, size := make([]float64, gram.N), []float64{0}
	lapack64.Syev(lapack.EVNone, gram, squares, size, -1)
	if work := make([]float64, int(size[0])); !lapack64.Syev(lapack.EVNone, gram, squares, work, len(work)) {
		return 0, 0, errors.New("the eigenvalues did not converge; --no-rank gives the other figures")
	}
	slices.Reverse(squares)

	const float32Epsilon = 0x1p-23
	threshold := float64(slices.Max(t.dims)) * float32Epsilon
	total, held := floats.Sum(squares), 0.0
	for _, square := range squares {
		if square > squares[0]*threshold*threshold {
			rank++
		}
		if held < 0.9*total {
			held, rank90 = held+square, rank90+1
		}
	}
	return rank, rank90, nil
}

// gram multiplies the update by its transpose, a band of the long side at a time.
func (t *tensor) gram(ctx context.Context, model int) (blas64.Symmetric, error) {
	const bandWidth = 128 // a band stays in the processor's cache
	rows, columns := t.dims[0], t.dims[1]
	short, long := min(rows, columns), max(rows, columns)
	gram := blas64.Symmetric{Uplo: blas.Upper, N: short, Stride: short, Data: make([]float64, short*short)}
	update, before := make([]float64, short*bandWidth), make([]float64, short*bandWidth)
	read := func(values []float64, first int) {
		t.readers[model](values, first)
		t.readers[0](before[:len(values)], first)
		floats.Sub(values, before[:len(values)])
	}
	for at := 0; at < long && ctx.Err() == nil; at += bandWidth {
		width := min(bandWidth, long-at)
		if rows >= columns {
			read(update[:width*columns], at*columns)
			blas64.Syrk(blas.Trans, 1, blas64.General{Rows: width, Cols: columns, Stride: columns, Data: update}, 1, gram)
			continue
		}
		for row := range rows {
			read(update[row*width:][:width], row*columns+at)
		}
		blas64.Syrk(blas.NoTrans, 1, blas64.General{Rows: rows, Cols: width, Stride: width, Data: update}, 1, gram)
	}
	return gram, ctx.Err()
}
