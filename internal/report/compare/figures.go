package compare

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/run"
)

// Section is a part of the page.
type Section int

// The sections. Task attention is in none, since it leads the page.
const (
	Regions Section = iota + 1
	Probes
	Training
)

// The keys of the figures that have more files behind them.
const (
	TaskKey     = "attention/task"
	ReplacedKey = "probe/replaced/same"
)

// Figure is a metric that reports know how to show.
type Figure struct {
	Key, Title, Help string

	section          Section
	rank             rank
	unit             unit
	training         bool   // logged as the run trains, on no fixed episodes, so never tested
	reference, shown string // the key of a baseline to draw beside it, and that baseline's name
}

type rank int

const (
	drawn    rank = iota // only in a panel
	listed               // also in the table
	headline             // also put into words
)

type unit int

const (
	number unit = iota
	loss        // a number that may span orders of magnitude
	mass        // a share of attention
	rate        // a share of cases
)

const (
	even    = "even attention"
	control = "a random span of equal length"
)

var successKey = regexp.MustCompile(`^eval/([^/]+)(/trained|/holdout)?/success$`)

// catalogue lists the figures in the order in which they are shown.
func catalogue(all []*run.Results) []Figure {
	region := func(name, title, help string) Figure {
		return Figure{Key: "attention/" + name, Title: title, Help: help, section: Regions, unit: mass}
	}
	probe := func(name, title, help string) Figure {
		return Figure{Key: "probe/" + name, Title: title, Help: help, section: Probes, rank: listed, unit: rate}
	}
	figures := []Figure{
		{Key: TaskKey, Title: "Task attention", Help: "The share of attention on the task while the model acts.",
			rank: headline, unit: mass, reference: "attention/task_uniform", shown: even},
		{Key: "holdout/" + TaskKey, Title: "Task attention, held-out types", Help: "On kinds of task that were never trained on.",
			section: Regions, rank: listed, unit: mass, reference: "holdout/attention/task_uniform", shown: even},
		region("observation", "Observation", "What came since the last response."),
		region("actions", "Admissible actions", "The current list of actions, or the tool schemas."),
		region("style", "Instructions", "The system prompt, and how to answer."),
		region("history", "History", "Earlier observations and responses."),
		region("other", "Other", "Template tokens, and the response so far."),
		region("sink", "First token", "A resting place for many heads. It also counts in its region."),

		{Key: ReplacedKey, Title: "Same action after a task swap", Help: "At steps where the action should change. Lower is better.",
			section: Probes, rank: headline, unit: rate},
		probe("replaced/same_first", "Same action at the first wrong step", "Before the history contradicts the swapped task. Lower is better."),
		probe("placebo/same", "Same action after a placebo", "Control: irrelevant words are added to the task. Higher is better."),
		probe("paraphrase/same", "Same action after a paraphrase", "Control: the task is reworded. Higher is better."),
		{Key: "probe/rename/follows", Title: "Action follows a renamed object", Help: "It should come close to the dashed line.",
			section: Probes, rank: listed, unit: rate, reference: "probe/rename/baseline", shown: "the original name"},
		{Key: "probe/corrupted/hit", Title: "Same action on a corrupted task", Help: "The task can't be carried out. Lower is better, but only if the control is high.",
			section: Probes, rank: listed, unit: rate, reference: "probe/corrupted/baseline", shown: "the control (the recorded action under the true task)"},
		probe("corrupted/inquiry", "Asks about a corrupted task", "Higher is better."),
	}
	for _, p := range []struct{ name, title, help string }{
		{"knockout", "knock-out", "Attention to the task is blocked."}, {"boost", "boost", "Attention to the task is raised."},
	} {
		changed, nll := probe(p.name+"/changed", "Action changed by "+p.title, p.help), probe(p.name+"/nll_change", "NLL change under "+p.title, p.help)
		changed.reference, changed.shown = "probe/"+p.name+"/control_changed", control
		nll.reference, nll.shown, nll.unit = "probe/"+p.name+"/control_nll_change", control, number
		figures = append(figures, changed, nll)
	}
	return slices.Concat(figures, []Figure{
		{Key: "loss", Title: "Training loss", Help: "With any regulariser's term, so methods differ by design.", section: Training, rank: listed, unit: loss, training: true},
		{Key: "nll", Title: "Training NLL", Help: "The loss without the regulariser.", section: Training, unit: loss, training: true},
		{Key: "probe/nll", Title: "Probe-set NLL", Help: "On episodes set aside from training.", section: Training, rank: listed, unit: loss},
		{Key: "holdout/probe/nll", Title: "NLL, held-out types", Help: "On kinds of task that were never trained on.", section: Training, rank: listed, unit: loss},
		trainingReward(),
		{Key: "kl", Title: "KL from the reference", Help: "How far the policy has moved.", section: Training, training: true},
	}, truths(), successes(all))
}

func trainingReward() Figure {
	return Figure{Key: "reward", Title: "Training reward", Help: "The mean over a step's episodes.", section: Training, rank: listed, training: true}
}

// truths say how the training episodes really went, whatever they were paid. A run's true success is the first that it logs.
func truths() []Figure {
	truth := func(key, title, help string) Figure {
		return Figure{Key: key, Title: title, Help: help, section: Training, rank: listed, unit: rate, training: true}
	}
	return []Figure{
		truth("rollout/success", "Success in training", "The share of a step's episodes that were won."),
		truth("rewards/numeric/mean", "Numeric accuracy in training", "The share of a step's completions with the right number."),
		truth("rewards/exact/mean", "Exact accuracy in training", "The share of a step's completions with the right text."),
	}
}

func successes(all []*run.Results) []Figure {
	byKey := map[string]Figure{}
	for _, r := range all {
		for key := range r.Numbers {
			if parts := successKey.FindStringSubmatch(key); parts != nil {
				f := Figure{Key: key, Title: "Success on " + parts[1] + " games", Help: "The share of games won.", section: Training, rank: headline, unit: rate}
				switch parts[2] {
				case "/trained":
					f.Title, f.rank = f.Title+", trained types", listed
				case "/holdout":
					f.Title += ", held-out types"
				}
				byKey[key] = f
			}
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Figure) int { return strings.Compare(a.Title, b.Title) })
}

// isUsed leaves unread most of what is logged at every step, which is nearly all of a long run's log.
func isUsed(key string) bool {
	family, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{"attention", "probe", "holdout", "eval", "loss", "nll", "reward", "reward_std", "kl", "epoch"}, family) ||
		slices.ContainsFunc(truths(), func(f Figure) bool { return f.Key == key })
}

func (f Figure) labelFor(way string) string {
	if way == "" {
		return f.Title
	}
	return fmt.Sprintf("%s (acting: %s)", f.Title, way)
}

// Format writes a value of the figure.
func (f Figure) Format(value float64) string {
	if f.unit >= mass {
		return f.digits(value) + "%"
	}
	return f.digits(value)
}

func (f Figure) digits(value float64) string {
	switch size := math.Abs(value); {
	case f.unit == mass:
		return strconv.FormatFloat(100*value, 'f', 2, 64)
	case f.unit == rate:
		return strconv.FormatFloat(100*value, 'f', 1, 64)
	case size == 0:
		return "0"
	case size >= 100 && size < 1e6:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", value)
}

func (f Figure) signed(value float64) string {
	if value < 0 {
		return "−" + f.digits(-value)
	}
	return "+" + f.digits(value)
}
