package device

import (
	"reflect"
	"slices"

	"github.com/gomlx/go-xla/pkg/stablehlo"
	"github.com/gomlx/gomlx/pkg/core/graph"
)

// This file adds what XLA can do and GoMLX can't ask for, by reaching into the StableHLO program that a graph keeps privately.

func builderOf(g *graph.Graph) reflect.Value {
	return reflect.ValueOf(g).Elem().FieldByName("builder").Elem().Elem()
}

// Program is the main function of a graph that is being built.
func Program(g *graph.Graph) *stablehlo.Function {
	return (*stablehlo.Function)(builderOf(g).FieldByName("mainFn").Elem().FieldByName("fn").UnsafePointer())
}

// alias lets each of a graph's first n outputs lie where the input of that number does.
func alias(g *graph.Graph, n int) {
	for i := range n {
		Program(g).Inputs[i].Attributes = map[string]any{"tf.aliasing_output": int32(i)}
	}
}

// SetRows replaces the rows of a matrix at the places, which must all differ. A place outside the matrix is passed over.
// It has no gradient, and can't be used in a [Loop].
func SetRows(matrix, places, rows *graph.Node) *graph.Node {
	out := graph.ScatterSum(matrix, graph.InsertAxes(places, -1), rows, false, true)
	main := Program(out.Graph())
	scatter, second := main.Statements[len(main.Statements)-1], main.Closure()
	scalar := scatter.FunctionParameters[0].Inputs[0].Shape()
	must(second.NamedInput("old", scalar))
	if err := second.Return(must(second.NamedInput("new", scalar))); err != nil {
		panic(err)
	}
	scatter.FunctionParameters[0] = second
	return out
}

// Loop applies step to the state for each i from 0 up to n, an int32 scalar, so that one compilation serves every n.
// It has no gradient, and loops don't nest.
func Loop(n *graph.Node, state []*graph.Node, step func(i *graph.Node, state []*graph.Node) []*graph.Node) []*graph.Node {
	g := n.Graph()
	state = append([]*graph.Node{graph.ZerosLike(n)}, state...)
	closure := func(body func(i *graph.Node, state []*graph.Node) []*graph.Node) *graph.Function {
		forgetShared(g)
		defer forgetShared(g)
		return graph.NewClosure(g, func(g *graph.Graph) []*graph.Node {
			defer lendValues(g)()
			in := make([]*graph.Node, len(state))
			for j, x := range state {
				in[j] = graph.Parameter(g, "", x.Shape())
			}
			return body(in[0], in[1:])
		})
	}
	more := closure(func(i *graph.Node, _ []*graph.Node) []*graph.Node { return []*graph.Node{graph.LessThan(i, n)} })
	next := closure(func(i *graph.Node, state []*graph.Node) []*graph.Node {
		return append([]*graph.Node{graph.OnePlus(i)}, step(i, state)...)
	})
	return graph.While(more, next, state...)[1:]
}

// lendValues has the main function's values belong to the closure that is being built, until the result is called.
// StableHLO lets a closure read them, but go-xla refuses to add one to a value of the closure's own.
func lendValues(g *graph.Graph) (takeBack func()) {
	current := reflect.ValueOf(g).Elem().FieldByName("currentFunc").Elem().FieldByName("backendFunc").Elem().Elem()
	closure, main := (*stablehlo.Function)(current.FieldByName("fn").UnsafePointer()), Program(g)
	values := slices.Clone(main.Inputs)
	for _, s := range main.Statements {
		values = append(values, s.Outputs...)
	}
	before := make([]stablehlo.Value, len(values))
	for i, v := range values {
		before[i] = *v
		*v = *must(closure.UseParentValue(v))
	}
	return func() {
		for i, v := range values {
			*v = before[i]
		}
	}
}

// forgetShared empties GoMLX's stores of constants and reducers. It would hand them out beyond the function that they belong to.
func forgetShared(g *graph.Graph) {
	for _, store := range []reflect.Value{reflect.ValueOf(g).Elem().FieldByName("scalars"), builderOf(g).FieldByName("cacheReductions")} {
		reflect.NewAt(store.Type(), store.Addr().UnsafePointer()).Elem().Clear()
	}
}
