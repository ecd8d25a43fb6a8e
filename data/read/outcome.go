package read

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// The columns that say how a row went.
var (
	// passColumns are true, or say "success", in a row to imitate.
	passColumns = []string{
		"label", "labels", "kto_tag", "desirable", "success", "successful", "is_success", "task_success", "succeeded", "won", "solved",
		"resolved",
		"passed", "pass", "correct", "is_correct", "target", "outcome", "result", "verdict", "status", "exit_status",
	}
	// failColumns are true in a row that is not.
	failColumns = []string{"failed", "undesirable"}
	// vagueColumns may as well hold a class or an answer, unless their value is true, false or a word for the outcome.
	vagueColumns  = []string{"label", "labels", "target", "outcome", "result", "verdict", "status", "exit_status"}
	rewardColumns = []string{
		"reward", "total_reward", "final_reward", "episode_reward", "episode_return", "rewards", "score", "final_score", "rating",
	}
	// infoColumns are objects that may hold any of those.
	infoColumns = []string{"metadata", "meta", "info", "extra_info", "extra", "result", "outcome", "reward_info", "metrics", "evaluation"}

	passWords = []string{"success", "successful", "succeeded", "pass", "passed", "won", "win", "good", "correct", "desirable", "chosen",
		"resolved", "solved", "ok", "completed", "positive", "yes"}
	failWords = []string{"failure", "fail", "failed", "unsuccessful", "lost", "bad", "incorrect", "wrong", "undesirable", "rejected",
		"unresolved"}
	// vagueWords may tell of the agent's work, or of what it worked on.
	vagueWords = []string{"error", "timeout", "negative", "no"}
)

// mistakeColumn gives the first wrong step of a row that has one.
const mistakeColumn = "mistake_index"

func isOutcomeColumn(name string) bool {
	return among(name, passColumns) || among(name, failColumns) || among(name, rewardColumns)
}

// An outcome is what a row says of how it went. Each column is "" if the row has none of that kind.
type outcome struct {
	verdictColumn string
	failed        bool

	rewardColumn string
	reward       float64

	vagueColumn string
	vagueValue  string // what might mean failure; "" for any other value
	err         error  // a reward is no number
	isClass     bool   // the value is a number that no verdict would be
}

// asBool reads true or false however a table spells it, and 1 or 0.
func asBool(value jsonval.Value) (is, ok bool) {
	if n, ok := asNumber(value); ok {
		return n == 1, n == 0 || n == 1
	}
	text, _ := jsonval.AsText(value)
	text = strings.ToLower(strings.TrimSpace(text))
	return text == "true", text == "true" || text == "false"
}

// decimalComma matches a number as a spreadsheet writes it in much of Europe, unless the comma may set off thousands.
var decimalComma = regexp.MustCompile(`^-?(?:0,\d+|\d+,(?:\d\d?|\d{4,}))$`)

func asNumber(value jsonval.Value) (float64, bool) {
	text, _ := jsonval.AsText(value)
	if text = strings.TrimSpace(text); decimalComma.MatchString(text) {
		text = strings.Replace(text, ",", ".", 1)
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !math.IsNaN(n)
}

// asReward reads a number, or sums a list of them.
func asReward(value jsonval.Value) (sum float64, ok bool) {
	var rewards []float64
	if !jsonval.LooksNested(value) || jsonval.Decode(value, &rewards) != nil {
		return asNumber(value)
	}
	for _, r := range rewards {
		sum += r
	}
	return sum, len(rewards) > 0
}

// outcome reads the column that the options name, or else the usual ones.
func (p *rowParser) outcome() (o outcome, err error) {
	if p.Reward != "" {
		return p.namedOutcome()
	}
	p.findOutcome(&o, p.row, "", 3)
	// A log of steps may state the outcome in its last, and a reward in each.
	total := outcome{}
	for i, step := range p.steps {
		var one outcome
		p.findOutcome(&one, step, "", 2)
		total.rewardColumn, total.reward = cmp.Or(one.rewardColumn, total.rewardColumn), total.reward+one.reward
		if i == len(p.steps)-1 && o.verdictColumn == "" {
			o.verdictColumn, o.failed = one.verdictColumn, one.failed
		}
	}
	if o.rewardColumn == "" {
		o.rewardColumn, o.reward = total.rewardColumn, total.reward
	}
	if p.row.First(mistakeColumn) != "" && !o.failed {
		o.verdictColumn, o.failed = mistakeColumn, true
	}
	return o, o.err
}

func (p *rowParser) namedOutcome() (outcome, error) {
	value := p.cells.At(p.Reward)
	if n, ok := asReward(value); ok {
		return outcome{rewardColumn: p.Reward, reward: n}, nil
	}
	text, ok := jsonval.AsText(value)
	if !ok {
		return outcome{}, jsonval.MustBe(p.Reward, "a number, true or false, since columns.reward names it", value, nil)
	} else if text == "" {
		return outcome{}, nil
	}
	passed, _ := asBool(value)
	return outcome{verdictColumn: p.Reward, failed: !passed && !among(strings.TrimSpace(text), passWords)}, nil
}

func (p *rowParser) findOutcome(o *outcome, fields jsonval.Record, prefix string, depth int) {
	names := slices.Sorted(maps.Keys(fields))
	for _, name := range names {
		if among(name, passColumns) || among(name, failColumns) {
			p.readVerdict(o, prefix+name, name, fields.Get(name))
		}
	}
	for _, name := range fields.Find(rewardColumns...) {
		text, _ := jsonval.AsText(fields[name])
		switch n, ok := asReward(fields[name]); {
		case o.rewardColumn != "" || p.uses(prefix+name):
		case ok:
			o.rewardColumn, o.reward = prefix+name, n
		case strings.ContainsAny(text, "0123456789") && !jsonval.LooksNested(fields[name]):
			o.err = jsonval.Faultf(jsonval.WrongType,
				"`%s` is %s, which is no plain number; if it does not say how well the row went, set columns.ignore=%[1]s",
				prefix+name, jsonval.Excerpt(fields[name]))
		default:
			p.readVerdict(o, prefix+name, name, fields[name])
		}
	}
	for _, name := range names {
		var inner jsonval.Record
		if depth > 1 && among(name, infoColumns) && jsonval.LooksNested(fields[name]) && jsonval.Decode(fields[name], &inner) == nil {
			p.dropIgnored(inner, prefix+name+".")
			p.findOutcome(o, inner, prefix+name+".", depth-1)
		}
	}
}

func (p *rowParser) readVerdict(o *outcome, path, name string, value jsonval.Value) {
	text, _ := jsonval.AsText(value)
	text, turns := strings.TrimSpace(text), p.episode.Turns
	// A label that is the response itself is the right answer to a question.
	isAnswer := len(turns) > 0 && text != "" && strings.EqualFold(text, strings.Trim(turns[len(turns)-1].Content, " .\n"))
	if value == nil || p.uses(path) || isAnswer && among(name, vagueColumns) {
		return
	}
	verdict := func(failed bool) {
		if !o.failed {
			o.verdictColumn, o.failed = path, failed
		}
	}
	vague := func(mayFail bool) {
		if mayFail && o.vagueValue == "" || o.vagueColumn == "" {
			if o.vagueColumn = path; mayFail {
				o.vagueValue = text
			}
		}
	}
	is, isBool := asBool(value)
	n, isNumber := asNumber(value)
	isStatus, isVague := strings.HasSuffix(strings.ToLower(name), "status"), among(name, vagueColumns)
	var steps []bool // TRL's stepwise supervision has a label for each step
	switch {
	case isStatus:
		vague(among(text, failWords) || among(text, vagueWords))
	case isNumber && isVague:
		vague(n == 0 || n == -1)
		o.isClass = o.isClass || n != 0 && math.Abs(n) != 1
	case isBool:
		verdict(is == among(name, failColumns))
	case isNumber:
		if o.rewardColumn == "" && !among(name, failColumns) {
			o.rewardColumn, o.reward = path, n
		}
	case among(text, vagueWords) && isVague:
		vague(true)
	case among(name, failColumns):
	case among(text, failWords) || among(text, vagueWords):
		verdict(true)
	case among(text, passWords) && !isVague:
		verdict(false)
	case jsonval.LooksNested(value) && jsonval.Decode(value, &steps) == nil && len(steps) > 0:
		verdict(slices.Contains(steps, false))
	}
}
