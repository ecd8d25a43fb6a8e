package perturb

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

// editDistance is the textbook table.
func editDistance(a, b []string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// checkExact compares a search with measuring every task.
func checkExact(t rapid.TB, x *Index, tasks []string, query string, k int, seed uint64, skip func(string) bool) {
	t.Helper()
	from := splitWords(query)
	var want []int
	seen := map[string]bool{"": true, strings.Join(from, " "): true}
	for _, task := range tasks {
		words := splitWords(task)
		if key := strings.Join(words, " "); !seen[key] && !skip(task) {
			seen[key] = true
			want = append(want, editDistance(from, words))
		}
	}
	slices.Sort(want)
	want = want[:min(k, len(want))]

	nearest := x.Nearest(query, k, seed, skip)
	var got []int
	for i, task := range nearest {
		if skip(task) || !slices.Contains(tasks, task) || slices.Contains(nearest[:i], task) {
			t.Fatalf("Nearest(%q) offers %q, which is skipped, unknown or repeated", query, task)
		}
		got = append(got, editDistance(from, splitWords(task)))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("Nearest(%q) = %q at distances %v, want %v", query, nearest, got, want)
	}
}

func sentences(letters string, shortest, longest int) *rapid.Generator[string] {
	words := rapid.SliceOfN(rapid.SampledFrom(strings.Split(letters, "")), shortest, longest)
	return rapid.Map(words, func(w []string) string { return strings.Join(w, " ") })
}

func TestNearestAgreesWithBruteForce(t *testing.T) {
	for _, size := range []struct{ shortest, longest, tasks int }{{0, 8, 40}, {60, 70, 8}, {124, 200, 5}} {
		t.Run(fmt.Sprint(size.shortest, "-", size.longest, " words"), rapid.MakeCheck(func(t *rapid.T) {
			tasks := rapid.SliceOfN(sentences("abcde", size.shortest, size.longest), size.tasks/2, size.tasks).Draw(t, "tasks")
			query := rapid.OneOf(rapid.SampledFrom(tasks), sentences("abcdez", size.shortest, size.longest)).Draw(t, "query")
			banned := rapid.SampledFrom([]string{"a", "b c", "z"}).Draw(t, "banned")
			k, seed := rapid.IntRange(1, 12).Draw(t, "k"), rapid.Uint64().Draw(t, "seed")
			skip := func(task string) bool { return strings.HasPrefix(task, banned) }
			x := NewIndex(tasks)
			checkExact(t, x, tasks, query, k, seed, skip)

			// Asking for every task prunes nothing, so this checks that pruning respects ties.
			all := x.Nearest(query, math.MaxInt, seed, skip)
			if got := x.Nearest(query, k, seed, skip); !slices.Equal(got, all[:min(k, len(all))]) {
				t.Fatalf("the nearest %d are %q, which don't begin %q", k, got, all)
			}
		}))
	}
}

func TestOrderAndRepeatsOfTasksMakeNoDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := rapid.SliceOfN(sentences("abAB.", 0, 4), 5, 30).Draw(t, "tasks")
		shuffled := rapid.Permutation(slices.Concat(tasks, tasks[:3])).Draw(t, "shuffled")
		got, want := NewIndex(shuffled).Nearest(tasks[0], 5, 7, nil), NewIndex(tasks).Nearest(tasks[0], 5, 7, nil)
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestTiesAreBrokenEvenlyBySeedAndByTask(t *testing.T) {
	x := NewIndex([]string{"take mug", "take pen", "take cup", "take egg"})
	for name, pick := range map[string]func(i int) []string{
		"seed": func(i int) []string { return x.Nearest("take box", 1, uint64(i), nil) },
		"task": func(i int) []string { return x.Nearest(fmt.Sprint("take box", i), 1, 0, nil) },
	} {
		wins := map[string]int{}
		for i := range 2000 {
			wins[pick(i)[0]]++
		}
		for task, n := range wins {
			if n < 420 || n > 580 {
				t.Errorf("by %s, %q wins %d of 2000 four-way ties", name, task, n)
			}
		}
	}
}

func TestAnotherSpellingOfTheTaskIsNotANeighbour(t *testing.T) {
	same := []string{"put a café mug on desk", "Put a CAFÉ mug on desk.", " put\ta  cafe\u0301\u00a0mug on\ndesk ! ", "put a café mug on desk…"}
	x := NewIndex(append([]string{"put a pen on desk", "Put a pen on desk.", "", " . "}, same...))
	for _, task := range same {
		if got, want := x.Nearest(task, 10, 0, nil), []string{"Put a pen on desk."}; !slices.Equal(got, want) {
			t.Errorf("Nearest(%q) = %q, want %q", task, got, want)
		}
	}
	if got := x.Nearest(same[0], 10, 0, func(task string) bool { return task == "put a pen on desk" }); got != nil {
		t.Errorf("skipping one spelling still offers %q", got)
	}
}

func TestTasksWithoutSpacesGetNearNeighbours(t *testing.T) {
	x := NewIndex([]string{"在台灯下看书。", "把杯子加热后放进柜子。", "把鸡蛋冷却后放进柜子。", "把杯子冷却后放进柜子。"})
	got, want := x.Nearest("把杯子加热后放进柜子", 2, 0, nil), []string{"把杯子冷却后放进柜子。", "把鸡蛋冷却后放进柜子。"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingToOffer(t *testing.T) {
	for name, got := range map[string][]string{
		"empty index": NewIndex(nil).Nearest("a", 3, 0, nil),
		"only itself": NewIndex([]string{"a"}).Nearest("a", 3, 0, nil),
		"k of 0":      NewIndex([]string{"a", "b"}).Nearest("a", 0, 0, nil),
	} {
		if got != nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestConcurrentSearchesAreExact(t *testing.T) {
	tasks := templated(2000)
	x := NewIndex(tasks)
	got := make([][]string, 16)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() { got[i] = x.Nearest(tasks[i], 10, 1, nil) })
	}
	wg.Wait()
	for i := range got {
		checkExact(t, x, tasks, tasks[i], 10, 1, func(string) bool { return false })
		if want := x.Nearest(tasks[i], 10, 1, nil); !slices.Equal(got[i], want) {
			t.Errorf("got %q beside other searches, and %q alone", got[i], want)
		}
	}
}

// distinct calls next until it has given n different tasks.
func distinct(n int, next func(*rand.Rand) string) []string {
	rng := rand.New(rand.NewPCG(1, 2))
	seen := map[string]bool{}
	var tasks []string
	for len(tasks) < n {
		if task := next(rng); !seen[task] {
			seen[task] = true
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// templated returns household tasks that differ in a word or two, so ties abound.
func templated(n int) []string {
	forms := []string{"put a %s in %s.", "heat some %s and put it in %s.", "cool some %s and put it in %s.",
		"put a clean %s in %s.", "find two %s and put them in %s.", "look at %s under the %s."}
	return distinct(n, func(rng *rand.Rand) string {
		return fmt.Sprintf(forms[rng.IntN(len(forms))], fmt.Sprint("thing", rng.IntN(300)), fmt.Sprint("place", rng.IntN(100)))
	})
}

// freeText returns unrelated sentences with the word frequencies of a language.
func freeText(n, shortest, longest int) []string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.2, 2, 20000)
	return distinct(n, func(rng *rand.Rand) string {
		var task strings.Builder
		for range shortest + rng.IntN(longest-shortest) {
			fmt.Fprint(&task, "w", zipf.Uint64(), " ")
		}
		return task.String()
	})
}

func benchmark(b *testing.B, tasks []string) {
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			NewIndex(tasks)
		}
	})
	b.Run("query", func(b *testing.B) {
		x := NewIndex(tasks)
		for i := 0; b.Loop(); i++ {
			x.Nearest(tasks[i%len(tasks)], 10, 42, nil)
		}
	})
}

func BenchmarkTemplated(b *testing.B) { benchmark(b, templated(100_000)) }
func BenchmarkFreeText(b *testing.B)  { benchmark(b, freeText(100_000, 8, 28)) }
func BenchmarkLongText(b *testing.B)  { benchmark(b, freeText(100_000, 50, 100)) }
