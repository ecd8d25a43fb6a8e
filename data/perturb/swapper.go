package perturb

import (
	"slices"
	"strings"
	"sync"
)

// Meanings groups the tasks that mean the same, which are never swapped for each other. A task may be in several groups.
type Meanings map[string][]string

// Add puts a task in a group. An empty name is no group.
func (m Meanings) Add(task, group string) {
	task = stem(task)
	if i, known := slices.BinarySearch(m[task], group); !known && group != "" {
		m[task] = slices.Insert(m[task], i, group)
	}
}

// Same reports whether two tasks are one, or share a group.
func (m Meanings) Same(a, b string) bool {
	a, b = stem(a), stem(b)
	return a == b || slices.ContainsFunc(m[a], func(group string) bool {
		_, shared := slices.BinarySearch(m[b], group)
		return shared
	})
}

// Others returns the candidates that are not blank, and don't mean the same as the task.
func (m Meanings) Others(task string, candidates []string) (others []string) {
	for _, c := range candidates {
		if stem(c) != "" && !m.Same(task, c) && Key(c) != Key(task) {
			others = append(others, c)
		}
	}
	return others
}

// stem is a task without its full stop, which does not make it another task.
func stem(task string) string { return strings.TrimSuffix(task, ".") }

// Options says how a [Swapper] chooses.
type Options struct {
	Neighbours int    // how many near tasks a swap is drawn from
	Seed       uint64 // orders the tasks that are equally near
	Meanings   Meanings
}

// A Swapper chooses the tasks that may stand in for a task: in SFT's hinge, in GRPO's swap, in relabelling and in the probes.
// It is safe for concurrent use.
type Swapper struct {
	Options
	tasks   []string // distinct and sorted
	index   func() *Index
	nearest sync.Map // task -> []string
	alone   sync.Map // a task's groups -> bool
	sample  *sample  // nil until Learn is called
}

// NewSwapper returns a swapper that offers these tasks. Their order and repeats make no difference.
func NewSwapper(tasks []string, o Options) *Swapper {
	s := &Swapper{Options: o, tasks: slices.Compact(slices.Sorted(slices.Values(tasks)))}
	s.index = sync.OnceValue(func() *Index { return NewIndex(s.tasks) })
	return s
}

// Len is the number of distinct tasks on offer.
func (s *Swapper) Len() int { return len(s.tasks) }

// Nearest lists the tasks nearest by edit distance, which is the paper's choice. The caller must not change the list.
func (s *Swapper) Nearest(task string) []string {
	if nearest, ok := s.nearest.Load(task); ok {
		return nearest.([]string)
	}
	nearest := s.NearestWhere(task, func(string) bool { return true })
	s.nearest.Store(task, nearest)
	return nearest
}

// NearestWhere is [Swapper.Nearest] among the tasks that fit.
func (s *Swapper) NearestWhere(task string, fits func(string) bool) []string {
	return s.index().Nearest(task, s.Neighbours, s.Seed, func(other string) bool { return s.Meanings.Same(task, other) || !fits(other) })
}

// Any picks, by a random number, a task that is not the same as this one, however far it is. It is "" if there is none.
func (s *Swapper) Any(task string, number uint64) string {
	n := uint64(len(s.tasks))
	for i := range n {
		if others := s.Meanings.Others(task, s.tasks[(number%n+i)%n:][:1]); others != nil {
			return others[0]
		}
	}
	return ""
}

// Alone reports whether every task means the same as this one.
func (s *Swapper) Alone(task string) bool {
	groups := strings.Join(s.Meanings[stem(task)], "\x00")
	if alone, ok := s.alone.Load(groups); ok {
		return alone.(bool)
	}
	alone := s.Any(task, 0) == ""
	if groups != "" { // the search passes over a whole group, so it is done once for all its members
		s.alone.Store(groups, alone)
	}
	return alone
}
