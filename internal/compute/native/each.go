package native

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Each calls do for every number below n, in order of beginning and on all cores. A panic in any call is raised again in the caller.
func Each(n int, do func(i int)) {
	var taken atomic.Int64
	var failure atomic.Pointer[any]
	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				failure.Store(&cause)
			}
		}()
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}
