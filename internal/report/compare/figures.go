package compare

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/run"
)

// Section is a part of the page.
type Section int

// The sections, which hold the figures that are not headlines.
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
	better           probe.Direction
	training         bool   // logged as the run trains, on no fixed episodes, so never tested
	reference, shown string // the key of a baseline to draw beside it, and that baseline's name
}

type rank int

const (
	drawn    rank = iota // only in a panel
	listed               // also in the table
	headline             // also put into words
)

const higher, lower = probe.Higher, probe.Lower

type unit int

const (
	number unit = iota
	loss        // a number that may span orders of magnitude
	mass        // a share of attention
	rate        // a share of cases
)

const (
	even       = "even attention"
	followsKey = "probe/replaced/follows"
)

var successKey = regexp.MustCompile(`^eval/([^/]+)(/trained|/holdout)?/success$`)

// catalogue lists the figures in the order in which they are shown.
func catalogue(all []*run.Results) []Figure {
	figures := slices.Concat(validations(), successes(all), probes(), regions(), trainings())
	// A report leads with a loss, an accuracy and a reward: for each, the first of these that the runs logged.
	for _, keys := range [][]string{
		{"eval_loss", "probe/nll"},
		{testPrefix + "action", "eval_mean_token_accuracy"},
		{testPrefix + "reward", "eval_reward", "reward"},
	} {
		if i := slices.IndexFunc(keys, func(key string) bool { return logged(all, key) }); i >= 0 {
			figures[slices.IndexFunc(figures, func(f Figure) bool { return f.Key == keys[i] })].rank = headline
		}
	}
	return figures
}

func logged(all []*run.Results, key string) bool {
	return slices.ContainsFunc(all, func(r *run.Results) bool { return r.Numbers[key] != nil })
}

// validations are the losses, accuracies and rewards.
func validations() []Figure {
	figures := []Figure{
		{Key: "eval_loss", Title: "Validation loss", Help: "On the validation split.", unit: loss, better: lower},
		{Key: "probe/nll", Title: "Loss on the probe episodes", Help: "The mean NLL of their responses' tokens.", unit: loss,
			better: lower},
		{Key: testPrefix + "action", Title: "Action accuracy", Help: "The steps of eval.dataset with the right action.", unit: rate},
		{Key: testPrefix + "tool", Title: "Tool accuracy", Help: "The calls of eval.dataset with the right tool.", unit: rate},
		{Key: testPrefix + "episode", Title: "Episode accuracy", Help: "The episodes of eval.dataset with every step right.", unit: rate},
		{Key: "eval_mean_token_accuracy", Title: "Validation token accuracy", Help: "How often the likeliest token is the right one.",
			unit: rate},
		{Key: testPrefix + "reward", Title: "Reward on the test prompts", Help: "The mean over eval.dataset."},
		{Key: "eval_reward", Title: "Validation reward", Help: "The mean over the validation split."},
		trainingReward(),
	}
	for i := range figures {
		figures[i].section, figures[i].rank = Training, listed
	}
	return figures
}

// probes are the figures that the probes name. A control is drawn beside its figure, and has no panel of its own.
func probes() (figures []Figure) {
	for _, p := range probe.All() {
		prefix := "probe/" + p.Name + "/"
		for _, own := range p.Figures {
			if slices.ContainsFunc(p.Figures, func(other probe.Figure) bool { return other.Control == own.Name }) {
				continue
			}
			f := Figure{Key: prefix + own.Name, Title: own.Label, section: Probes, rank: listed, unit: rate, better: own.Better}
			f.Help = "From the probe named " + p.Name + "." + own.Better.Advice()
			if own.Unit != probe.Share {
				f.unit = number
			}
			if f.Key == ReplacedKey || f.Key == followsKey {
				f.rank = headline
			}
			if i := slices.IndexFunc(p.Figures, func(other probe.Figure) bool { return other.Name == own.Control }); i >= 0 {
				label := p.Figures[i].Label
				f.reference, f.shown = prefix+own.Control, "the control ("+strings.ToLower(label[:1])+label[1:]+")"
			}
			figures = append(figures, f)
		}
	}
	return figures
}

// regions are the shares of attention, under the names that users know.
func regions() []Figure {
	region := func(r data.Region, help string) Figure {
		return Figure{Key: "attention/" + r.String(), Title: strings.ToUpper(r.Label()[:1]) + r.Label()[1:], Help: help,
			section: Regions, unit: mass}
	}
	return []Figure{
		{Key: TaskKey, Title: "Task attention",
			Help: "The share of attention on the task while the model acts. It can fall even as the model learns to follow the task.",
			rank: headline, unit: mass, reference: "attention/task_uniform", shown: even},
		{Key: "holdout/" + TaskKey, Title: "Task attention, held-out types", Help: "On kinds of task that were never trained on.",
			section: Regions, rank: listed, unit: mass, reference: "holdout/attention/task_uniform", shown: even},
		region(data.Style, "With any other instructions on how to answer."),
		region(data.Actions, "The tools' schemas or, in a game, the list of admissible actions."),
		region(data.Observation, "What came since the last response: a tool's result, a message or the game's text."),
		region(data.History, "Earlier observations and responses."),
		region(data.Other, "Template tokens, and the response so far."),
		{Key: "attention/sink", Title: "First token", Help: "A resting place for many heads. It also counts in its region.",
			section: Regions, unit: mass},
	}
}

func trainings() []Figure {
	return append([]Figure{
		{Key: "loss", Title: "Training loss", section: Training, rank: listed, unit: loss, training: true,
			Help: "With any regulariser's term, so methods differ by design. In GRPO it stays near 0 and does not show progress."},
		{Key: "nll", Title: "Training NLL", Help: "The loss without the regulariser.", section: Training, rank: listed, unit: loss,
			training: true},
		{Key: "holdout/probe/nll", Title: "Loss on held-out types", Help: "On kinds of task that were never trained on.",
			section: Training, rank: listed, unit: loss, better: lower},
		{Key: "kl", Title: "KL from the reference", Help: "How far the policy has moved.", section: Training, training: true},
	}, truths()...)
}

func trainingReward() Figure {
	return Figure{Key: "reward", Title: "Training reward", Help: "The mean over a step's episodes.", section: Training, rank: listed,
		training: true}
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
				f := Figure{Key: key, Title: "Success on " + parts[1] + " games", Help: "The share of games won.", section: Training,
					rank: headline, unit: rate}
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
	return slices.Contains([]string{"attention", "probe", "holdout", "eval", "loss", "nll", "reward", "reward_std", "kl", "epoch"},
		family) ||
		isValidation(key) || strings.HasPrefix(key, "verdict") ||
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
