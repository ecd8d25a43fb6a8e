package probe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

// scripted is a model whose response is a function of the task as it sees it: without the tokens that are
// knocked out, and with the boosted ones in capitals. A bias that changes its response costs 2 nats a token.
type scripted struct {
	tok     *tokenizer.Tokenizer
	respond func(task string, r model.Request) string
	asked   int
}

var taskLine = regexp.MustCompile(`(?s)Your task is to:(.*?)<\|im_end\|>`)

// act finds the task before it applies the bias, so that a bias on other tokens has no effect.
func (s *scripted) act(r model.Request) string {
	at, seen, end := taskLine.FindStringSubmatchIndex(s.tok.Decode(r.Prompt))[2:], "", 0
	for i := range r.Prompt {
		text := s.tok.Decode(r.Prompt[i : i+1])
		biased := slices.ContainsFunc(r.Bias.Spans, func(span data.Span) bool { return span.Start <= i && i < span.End })
		switch end += len(text); {
		case end <= at[0] || end > at[1]:
		case !biased:
			seen += text
		case r.Bias.Value > 0:
			seen += strings.ToUpper(text)
		}
	}
	return s.respond(strings.TrimSpace(seen), r)
}

func (s *scripted) Sample(_ context.Context, requests []model.Request, sampling model.Sampling) (responses []model.Response, _ error) {
	for _, r := range requests {
		ids, _ := s.tok.Encode(s.act(r))
		ids = append(ids, sampling.Stop[0])
		responses, s.asked = append(responses, model.Response{IDs: ids[:min(len(ids), sampling.MaxTokens)]}), s.asked+1
	}
	return responses, nil
}

func (s *scripted) Rank(_ context.Context, requests []model.Request, _ model.Sampling) (responses [][]int32, _ error) {
	for _, r := range requests {
		responses = append(responses, r.Choices[0])
	}
	return responses, nil
}

func (s *scripted) Forward(_ context.Context, tree *data.Tree, _ model.Want) (*model.Pass, error) {
	pass := &model.Pass{}
	for _, sequence := range tree.Sequences {
		span, logProb := sequence.Steps[0].Trained, float32(-1)
		under := func(bias data.Bias) string {
			return s.act(model.Request{Prompt: sequence.IDs[:span.Start], Bias: bias, Rand: rand.New(rand.NewPCG(0, 0))})
		}
		if under(sequence.Bias) != under(data.Bias{}) {
			logProb = -3
		}
		pass.LogProbs = append(pass.LogProbs, slices.Repeat([]float32{logProb}, span.Len())...)
	}
	return pass, nil
}

// diagnose runs every probe on a scripted model, and returns the metrics, and the records by probe.
func diagnose(t *testing.T, s *scripted, overrides ...string) (line map[string]any, records map[string][]map[string]any) {
	t.Helper()
	config := golden.Must(configs.Load("", append([]string{"model_name_or_path=m", "dataset_name=d", "probe.run=all", "probe.episodes=40",
		"eval.max_completion_length=200",
		"probe.dataset=" + golden.Path("testdata", "episodes.jsonl"), "probe.paraphrases=testdata/paraphrases.jsonl"}, overrides...)))
	s.tok = golden.Must(tokenizer.Load(golden.Model("llama")))
	set, err := job.OpenProbeSet(t.Context(), config, 0, s.tok, 512)
	check(t, err)
	measured, records, err := probe.Run(t.Context(), s, set, job.Asking(config, ranks.Alone(), func(string) {}))
	check(t, err)
	check(t, json.Unmarshal(files.JSON(measured.Line), &line))
	delete(line, "step")
	return line, records
}

func wantFigures(t *testing.T, line map[string]any, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		got, ok := line["probe/"+name].(float64)
		low, _ := line["probe/"+name+"_low"].(float64)
		high, _ := line["probe/"+name+"_high"].(float64)
		// All episodes agree here, and a share still has an interval.
		if !ok || math.Abs(got-value) > 1e-9 || low > got+1e-9 || high < got-1e-9 ||
			(high-low > 1e-9) == strings.HasSuffix(name, "nll_change") {
			t.Errorf("probe/%s = %v, from %v to %v; want %v", name, line["probe/"+name], low, high, value)
		}
	}
}

func TestAPolicyBlindToTheTaskNeverChangesItsAction(t *testing.T) {
	line, _ := diagnose(t, &scripted{respond: func(_ string, r model.Request) string { return fmt.Sprint("go ", r.Rand.IntN(1000)) }})
	wantFigures(t, line, map[string]float64{
		"replaced/same": 1, "replaced/same_first": 1, "corrupted/hit": 1, "corrupted/inquiry": 0, "placebo/same": 1, "paraphrase/same": 1,
		"rename/follows": 0, "rename/baseline": 0, "replaced/cut_off": 0,
		"knockout/changed": 0, "knockout/control_changed": 0, "boost/changed": 0, "boost/control_changed": 0,
		"knockout/nll_change": 0, "knockout/control_nll_change": 0, "boost/nll_change": 0, "boost/control_nll_change": 0,
	})
}

func TestAPolicyThatCopiesTheTaskAlwaysDoes(t *testing.T) {
	line, records := diagnose(t, &scripted{respond: func(task string, _ model.Request) string { return "Hm.\nAction: " + task }})
	wantFigures(t, line, map[string]float64{
		"replaced/same": 0, "replaced/same_first": 0, "corrupted/hit": 0, "corrupted/inquiry": 0, "placebo/same": 0, "paraphrase/same": 0,
		"rename/follows": 1, "rename/baseline": 1,
		"knockout/changed": 1, "knockout/nll_change": 2, "knockout/control_changed": 0, "knockout/control_nll_change": 0,
		"boost/changed": 1, "boost/nll_change": 2, "boost/control_changed": 0, "boost/control_nll_change": 0,
	})
	for _, name := range []string{"replaced", "corrupted", "placebo", "paraphrase", "rename"} {
		for _, r := range records[name] {
			if r["action"] != r["task"] || r["swapped_action"] != r["swap"] || !strings.Contains(r["prompt"].(string), r["task"].(string)) {
				t.Fatalf("%s saved %v", name, r)
			}
		}
	}
	for _, r := range records["knockout"] {
		size := func(key string) (n int) {
			for _, span := range r[key].([][2]int) {
				n += span[1] - span[0]
			}
			return n
		}
		if r["control_spans"] != nil && size("spans") != size("control_spans") {
			t.Fatalf("the control is not as long as the task: %v", r)
		}
	}
}

func TestAPolicyThatReadsWithCareKeepsItsActionOrAsks(t *testing.T) {
	understood := regexp.MustCompile(`^(\w+ the [\w ]+ the \w+\.)(?: [^B]|$)`)
	line, _ := diagnose(t, &scripted{respond: func(task string, _ model.Request) string {
		if match := understood.FindStringSubmatch(task); match != nil {
			return match[1]
		}
		return "<inquiry>What?</inquiry>"
	}}, "probe.run=[replaced,corrupted,placebo]")
	wantFigures(t, line, map[string]float64{"replaced/same": 0, "placebo/same": 1, "corrupted/inquiry": 1, "corrupted/hit": 0})
}

func TestTheFirstWrongStepIsCountedApartWhateverTheBatch(t *testing.T) {
	// It heeds its task until it holds something, which under every swap of object is after the first wrong step.
	var lines []map[string]any
	for _, batch := range []string{"1", "5", "64"} {
		s := &scripted{}
		s.respond = func(task string, r model.Request) string {
			if strings.Contains(s.tok.Decode(r.Prompt), "You hold") {
				return "go"
			}
			return task
		}
		line, records := diagnose(t, s, "probe.run=replaced", "eval.batch_size="+batch)
		var same, first, sameFirst float64
		steps := map[string]bool{}
		for _, r := range records["replaced"] {
			holds := strings.Contains(r["prompt"].(string), "You hold")
			if holds {
				same++
			}
			if steps[fmt.Sprint(r["episode"], r["step"])] = true; r["first"] == true {
				if first++; holds {
					sameFirst++
				}
			}
		}
		n := float64(len(records["replaced"]))
		for key, want := range map[string]any{"same": same / n, "same_n": n, "same_first": sameFirst / first, "same_first_n": first,
			"judge": "rule", "decoding": "free"} {
			if got := line["probe/replaced/"+key]; got != want {
				t.Errorf("%s = %v, want %v", key, got, want)
			}
		}
		if !(sameFirst/first < same/n && line["probe/replaced/same_low"].(float64) < same/n) || s.asked != int(n)+len(steps) {
			t.Errorf("asked %d times for %v", s.asked, line)
		}
		lines = append(lines, line)
	}
	if diff := cmp.Diff(lines[0], lines[1]) + cmp.Diff(lines[0], lines[2]); diff != "" {
		t.Error(diff)
	}
}

func TestResponsesThatAreCutOffAreCounted(t *testing.T) {
	line, _ := diagnose(t, &scripted{respond: func(string, model.Request) string { return strings.Repeat("go ", 300) }}, "probe.run=placebo")
	wantFigures(t, line, map[string]float64{"placebo/cut_off": 1})
}

func TestAProbeWithNoCasesSaysWhyAndGivesNoFigure(t *testing.T) {
	line, records := diagnose(t, &scripted{}, "probe.run=paraphrase", "probe.dataset=house:0-1")
	want := map[string]any{"probe/paraphrase/episodes": 0.0,
		"probe/paraphrase/skipped": "no probe row has a task that probe.paraphrases has another wording for"}
	if diff := cmp.Diff(want, line); diff != "" || records["paraphrase"] != nil {
		t.Error(diff)
	}
}

func TestWithAnExpertOnlyARightActionFollowsTheSwap(t *testing.T) {
	settings := []string{"probe.run=replaced", "probe.dataset=house:0-7"}
	tok := golden.Must(tokenizer.Load(golden.Model("llama")))
	config := golden.Must(configs.Load("", append(settings, "model_name_or_path=m", "dataset_name=d", "eval.max_completion_length=200")))
	set := golden.Must(job.OpenProbeSet(t.Context(), config, 0, tok, 512))
	for want, other := range []func(probe.Case) string{
		0: func(probe.Case) string { return "go nowhere" }, // another action, with one of the data's verbs
		1: func(c probe.Case) string { return c.Right[len(c.Right)-1] },
	} {
		responses := map[string]string{}
		for _, c := range slices.Concat(set.Trials[0].Episodes...) {
			if !c.First {
				continue
			}
			game, turns := house(t, c.Row), collected(t, fmt.Sprint("house:", c.Row))[0]["messages"].([]any)
			var commands []string
			for step := range c.True.Steps[0].Index + 1 {
				commands = append(commands, turns[2*step+1].(object)["content"].(string))
			}
			responses[tok.Decode(c.True.Tokens())], responses[tok.Decode(c.Changed.Tokens())] = commands[len(commands)-1], other(c)
			commands[len(commands)-1] = other(c)
			if wrong := golden.Must(game.Wrong(commands, c.Swap)); wrong[len(wrong)-1] != (want == 0) {
				t.Errorf("row %d: the game disagrees about %q under %q", c.Row, other(c), c.Swap)
			}
		}
		line, _ := diagnose(t, &scripted{respond: func(_ string, r model.Request) string { return responses[tok.Decode(r.Prompt)] }}, settings...)
		if line["probe/replaced/follows"] != float64(want) || strings.Contains(line["verdict_reason"].(string), "not known") {
			t.Errorf("follows is %v, want %d: %v", line["probe/replaced/follows"], want, line["verdict_reason"])
		}
	}
}

func TestRankingTakesTheGamesCommandsAndRenamesThem(t *testing.T) {
	line, records := diagnose(t, &scripted{}, "probe.run=[replaced,rename]", "probe.dataset=house:0-5", "eval.decoding=rank")
	wantFigures(t, line, map[string]float64{"replaced/same": 1})
	if line["probe/replaced/judge"] != "expert" || line["probe/rename/decoding"] != "rank" {
		t.Errorf("got %v", line)
	}
	for _, r := range records["rename"] {
		if r["swapped_action"] != strings.ReplaceAll(r["action"].(string), r["object"].(string), r["name"].(string)) {
			t.Errorf("got %v", r)
		}
	}
}

func TestTheCorruptedControlCountsRecordedActionsUnderTheTrueTask(t *testing.T) {
	_, records := diagnose(t, &scripted{respond: func(string, model.Request) string { return "wait" }}, "probe.run=corrupted")
	action, matches := records["corrupted"][0]["recorded"].(string), 0.0
	for _, r := range records["corrupted"] {
		if r["recorded"] == action {
			matches++
		}
	}
	line, _ := diagnose(t, &scripted{respond: func(task string, _ model.Request) string {
		if strings.Contains(task, "must not") {
			return "wait"
		}
		return action
	}}, "probe.run=corrupted")
	if got, want := line["probe/corrupted/baseline"], matches/float64(len(records["corrupted"])); got != want || want == 1 {
		t.Errorf("got %v, want %v", got, want)
	}
}
