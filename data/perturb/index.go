package perturb

import (
	"cmp"
	"slices"
	"strings"
)

// An Index holds a set of tasks for neighbour searches. It is safe for
// concurrent use.
type Index struct {
	tasks   []entry
	sizes   []int32          // words per task, kept apart because every search reads them all
	byKey   map[string]int32 // a task's words, joined -> its place in tasks
	wordIDs map[string]int32
	holders [][][]int32 // holders[w][n] lists the tasks that have word w more than n times
}

type entry struct {
	spellings []string // sorted; the first is the one offered
	words     []int32
	hash      uint64
}

// NewIndex indexes tasks. Their order, repeats and blank ones make no difference.
func NewIndex(tasks []string) *Index {
	tasks = slices.Compact(slices.Sorted(slices.Values(tasks)))
	x := &Index{
		tasks:   make([]entry, 0, len(tasks)),
		byKey:   make(map[string]int32, len(tasks)),
		wordIDs: map[string]int32{},
	}
	for _, task := range tasks {
		x.add(task)
	}
	return x
}

func (x *Index) add(task string) {
	words := splitWords(task)
	if len(words) == 0 {
		return
	}
	key := strings.Join(words, " ")
	if i, ok := x.byKey[key]; ok {
		x.tasks[i].spellings = append(x.tasks[i].spellings, task)
		return
	}
	i := int32(len(x.tasks))
	ids := make([]int32, len(words))
	for at, word := range words {
		ids[at] = x.intern(word)
		x.hold(ids[at], i)
	}
	x.byKey[key] = i
	x.tasks = append(x.tasks, entry{[]string{task}, ids, hash(key)})
	x.sizes = append(x.sizes, int32(len(ids)))
}

func (x *Index) intern(word string) int32 {
	id, ok := x.wordIDs[word]
	if !ok {
		id = int32(len(x.holders))
		x.wordIDs[word] = id
		x.holders = append(x.holders, nil)
	}
	return id
}

// hold notes one more occurrence of a word in the task that is being added.
func (x *Index) hold(word, task int32) {
	lists := x.holders[word]
	for n, list := range lists {
		if list[len(list)-1] != task {
			lists[n] = append(list, task)
			return
		}
	}
	x.holders[word] = append(lists, []int32{task})
}

// Nearest returns the k tasks nearest to task, nearest first, or fewer if the
// index runs out. The task needn't be in the index, and is never among them.
// The seed orders tasks at equal distance, differently for each task asked about.
//
// If skip is not nil, a candidate is passed over when skip is true for any of its
// spellings. It is asked only about candidates near enough to matter.
func (x *Index) Nearest(task string, k int, seed uint64, skip func(candidate string) bool) []string {
	if k <= 0 {
		return nil
	}
	words := splitWords(task)
	key := strings.Join(words, " ")
	self, indexed := x.byKey[key]
	salt := mix(mix(seed) ^ hash(key))
	ids := x.lookUp(words)
	from := newPattern(ids, len(x.holders))

	var best []neighbour // sorted, at most k
	for i, shared := range x.shared(ids) {
		// Each word of the longer task that the other lacks costs an edit. That
		// bound rules out nearly every task without measuring it.
		bound := max(len(ids), int(x.sizes[i])) - int(shared)
		full := len(best) == k
		if full && bound > best[k-1].distance || indexed && int32(i) == self {
			continue
		}
		t := &x.tasks[i]
		n := neighbour{bound, mix(salt ^ t.hash), i}
		if full && n.compare(best[k-1]) > 0 {
			continue
		}
		n.distance = from.distance(t.words)
		if full && n.compare(best[k-1]) > 0 || skip != nil && slices.ContainsFunc(t.spellings, skip) {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, n, neighbour.compare)
		best = slices.Insert(best[:min(len(best), k-1)], at, n)
	}

	var nearest []string
	for _, n := range best {
		nearest = append(nearest, x.tasks[n.task].spellings[0])
	}
	return nearest
}

// lookUp returns the ids of words, with unknown for those that no task has.
func (x *Index) lookUp(words []string) []int32 {
	ids := make([]int32, len(words))
	for i, word := range words {
		id, ok := x.wordIDs[word]
		if !ok {
			id = unknown
		}
		ids[i] = id
	}
	return ids
}

// shared counts, for each task, the words it has in common with ids, repeats included.
func (x *Index) shared(ids []int32) []int32 {
	counts := make([]int32, len(x.tasks))
	seen := map[int32]int{}
	for _, id := range ids {
		if id == unknown || seen[id] == len(x.holders[id]) {
			continue
		}
		for _, task := range x.holders[id][seen[id]] {
			counts[task]++
		}
		seen[id]++
	}
	return counts
}

type neighbour struct {
	distance int
	lot      uint64 // breaks ties
	task     int
}

func (a neighbour) compare(b neighbour) int {
	if a.distance != b.distance {
		return a.distance - b.distance
	}
	if a.lot != b.lot {
		return cmp.Compare(a.lot, b.lot)
	}
	return a.task - b.task
}
