// Package parallel spreads work on the host over all its cores.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Map applies f to each item. Its error is that of the first item that fails, whichever core is faster.
func Map[In, Out any](ctx context.Context, items []In, f func(In) (Out, error)) ([]Out, error) {
	results, errs := make([]Out, len(items)), make([]error, len(items))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(items) && running.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer func() {
				// The command's own recover does not reach this goroutine.
				if cause := recover(); cause != nil {
					err = fmt.Errorf("internal error, please report it: %v", cause)
				}
				errs[i] = err
			}()
			results[i], err = f(items[i])
			return err
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(errs...)
	}
	return results, ctx.Err()
}
