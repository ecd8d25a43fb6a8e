package report

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/report/reporttest"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

// hostile is text that would act on a page or a terminal if it weren't kept as text. It can be a folder's name.
const hostile = "\"'><img src=x onerror=alert(1)>\x1b[2J\u202e"

type line = reporttest.Line

func load(t testing.TB, dirs ...string) *compare.Comparison {
	return golden.Must(compare.Load(t.Context(), golden.Must(run.Find(dirs, func(string) {}))))
}

func render(t testing.TB, c *compare.Comparison) (page, table string) {
	var html, text strings.Builder
	if err := Page(&html, c); err != nil {
		t.Fatal(err)
	}
	if err := Terminal(&text, c); err != nil {
		t.Fatal(err)
	}
	return html.String(), text.String()
}

// hostileRuns are two arms of two seeds, with text wherever text can stand.
func hostileRuns(t *testing.T, text string) string {
	root := t.TempDir()
	for i := range 4 {
		w := reporttest.Whole{Seed: i % 2, Weight: 0.3 * float64(i/2), Steps: 400, SaveSteps: 100, Layers: 6, Tokens: 40,
			Text: fmt.Sprint(text, i/2)}
		w.Write(t, filepath.Join(root, fmt.Sprint(i/2, hostile, "-", i%2)))
	}
	return root
}

func TestAPageHasEveryPartInOrderAndTextStaysText(t *testing.T) {
	page, table := render(t, load(t, hostileRuns(t, hostile)))
	rest := page
	for _, part := range []string{
		"exceeds the noise", "Acting: rank", "Dashed: even attention", "Training loss", "Dashed: the control", "System prompt", "Tools",
		"History by steps back", "Task attention by layer", "Checkpoint 0: ", "Checkpoint 400: ", "<mark>cool</mark>",
		"Settings that differ", "task_perturbation.weight",
	} {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing, or out of order", part)
		}
		rest = after
	}
	for _, bad := range []string{"<img", "\x1b", "\u202e", "ZgotmplZ", "NaN", "Inf"} {
		if strings.Contains(page, bad) || bad != "<img" && strings.Contains(table, bad) {
			t.Errorf("%q got through", bad)
		}
	}
	if !strings.Contains(page, `&lt;img src=x onerror=alert(1)&gt;\x1b[2J\u202e`) || !strings.Contains(table, `\x1b[2J`) {
		t.Error("the text isn't shown")
	}
}

func TestARunsOwnPageDependsOnItsFilesAlone(t *testing.T) {
	var pages []string
	for range 2 {
		dir := reporttest.Whole{Steps: 40, SaveSteps: 10, Layers: 2, Tokens: 9}.Write(t, filepath.Join(t.TempDir(), "run"))
		if err := WriteRun(dir); err != nil {
			t.Fatal(err)
		}
		pages = append(pages, string(golden.Must(os.ReadFile(filepath.Join(dir, "report.html")))))
	}
	if pages[0] != pages[1] || strings.Contains(pages[0], `class="claim`) || !strings.Contains(pages[0], "went from") {
		t.Error("the pages differ, or test a difference that one seed can't show")
	}
}

func TestRunsWithNextToNothingCanBeShown(t *testing.T) {
	var dirs []string
	for i, lines := range [][]line{
		nil,
		{reporttest.Checkpoint(0, 0)},
		{{"step": 5, "loss": nil}},
		{{"step": 1, "reward": -1, "kl": 0}, {"step": 2, "reward": -1, "kl": 1e-320}, {"step": 3, "reward": 1e308}},
		{{"step": 0, "attention/task": 0.1, "attention/back/2": 0.1, "probe/nll": "high"}},
	} {
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprint("method: ", i), lines...))
	}
	for _, some := range append(slices.Collect(slices.Chunk(dirs, 1)), dirs) {
		if page, table := render(t, load(t, some...)); strings.Contains(page+table, "NaN") || strings.Contains(page+table, "Inf") ||
			!strings.Contains(page, "</html>") {
			t.Errorf("%s:\n%s", some, table)
		}
	}
}

func TestTheTableLinesRunsUpAndShowsASpike(t *testing.T) {
	write := func(name string, steps int) string {
		lines := make([]line, steps+1)
		for step := range lines {
			lines[step] = line{"step": step, "loss": 1}
		}
		lines[steps/2+7]["loss"] = 8
		return reporttest.Run(t, filepath.Join(t.TempDir(), name), "method: "+name, lines...)
	}
	_, table := render(t, load(t, write("long", 2000), write("短い", 999)))
	want := `
        seeds  first  steps 0 to 2000       last  at step  against long
Training loss
  long      1   1.00  ▁▁▁▁▁▁▁▁▁▁█▁▁▁▁▁▁▁▁▁  1.00     2000
  短い      1   1.00  ▁▁▁▁▁█▁▁▁▁            1.00      999
`
	if !strings.HasSuffix(table, want) {
		t.Errorf("got\n%s\nwant\n%s", table, want)
	}
}

func TestTheHeatMapIsAMeanOverHeadsAndSeeds(t *testing.T) {
	var dirs []string
	for seed, table := range []string{"[[0.1,0.3],[0,0]]", "[[0.5,0.7],[0.2,0.2]]"} {
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprint("seed: ", seed), reporttest.Checkpoint(7, 0.2)))
		reporttest.File(t, filepath.Join(dirs[seed], "attention/step-7.json"), `{"format":1,"attention/task":`+table+"}")
	}
	c := load(t, dirs...)
	got := heatMaps([]armLayers{readLayers(c.Arms[0], result(c, compare.TaskKey, c.Arms[0]))})[0].Cells
	if diff := cmp.Diff([]cell{{0, 1, "1.00", "layer 0, step 7: 40.00%"}, {0, 0, "0.25", "layer 1, step 7: 10.00%"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestALongPromptKeepsItsTaskAndCountsTheRest(t *testing.T) {
	p := run.Prompt{Tokens: slices.Repeat([]string{"x"}, 5000), Regions: slices.Repeat([]string{"history"}, 5000),
		Attention: slices.Repeat([]float32{1.0 / 5000}, 5000)}
	p.Regions[2000] = "task"
	side, all := shade(p, 0, 1), 0
	for _, token := range side.Tokens {
		n := 1
		if token.IsGap {
			golden.Must(fmt.Sscanf(token.Text, "%d tokens left out", &n))
		}
		all += n
	}
	if all != 5000 || len(side.Tokens) > 600 || side.Task != "0.02%" || !slices.ContainsFunc(side.Tokens, func(t token) bool {
		return t.IsTask
	}) {
		t.Errorf("%d tokens shown for %d, with %s on the task", len(side.Tokens), all, side.Task)
	}
}

func TestTheWorstCasesComeFirst(t *testing.T) {
	base := line{"format": 1, "same": true, "step": 3}
	var dirs []string
	for seed, cases := range [][]line{
		{base.With(line{"episode": "once"}), base.With(line{"episode": "twice"}),
			base.With(line{"episode": "fine", "same": false, "first": true})},
		{base.With(line{"episode": "twice"}), base.With(line{"episode": "first", "first": true}),
			base.With(line{"episode": "first", "step": 4})},
	} {
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprint("seed: ", seed), reporttest.Checkpoint(7, 0.2)))
		reporttest.File(t, filepath.Join(dirs[seed], "probe/step-7/replaced.jsonl"), reporttest.JSONL(cases...))
	}
	c := load(t, dirs...)
	shown := worstCases(c.Arms[0], result(c, compare.ReplacedKey, c.Arms[0]))
	got := fmt.Sprint(shown.Failed, " of ", shown.All)
	for _, worst := range shown.Worst {
		got += fmt.Sprintf("; %s x%d", worst.Where, worst.Seeds)
	}
	if want := "5 of 6; row first, step 3 x1; row twice, step 3 x2; row once, step 3 x1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// manyRuns writes fifty runs of a 30-layer model with 2,000-token prompts, as arms of so many seeds.
func manyRuns(t testing.TB, seeds, steps, saveSteps int) string {
	root := t.TempDir()
	for i := range 50 {
		w := reporttest.Whole{Seed: i % seeds, Weight: float64(i/seeds) / 100, Steps: steps, SaveSteps: saveSteps, Layers: 30,
			Tokens: 2000, Text: "put a mug on the shelf"}
		w.Write(t, filepath.Join(root, fmt.Sprintf("arm%02d-seed%d", i/seeds, i%seeds)))
	}
	return root
}

// Fifty runs of 100,000 steps, each step logged, with 100 checkpoints: 3 GB of files. Run it with -benchtime 1x.
func BenchmarkFiftyLongRuns(b *testing.B) {
	for _, seeds := range []int{5, 1} {
		b.Run(fmt.Sprint(50/seeds, "arms"), func(b *testing.B) {
			root := manyRuns(b, seeds, 100_000, 1000)
			for b.Loop() {
				page, _ := render(b, load(b, root))
				if b.ReportMetric(float64(len(page))/1e6, "MB/page"); len(page) >= 10e6 {
					b.Errorf("the page has %d bytes", len(page))
				}
			}
		})
	}
}

func BenchmarkWriteRun(b *testing.B) {
	dir := reporttest.Whole{Steps: 100_000, SaveSteps: 1000, Layers: 30, Tokens: 2000}.Write(b, b.TempDir())
	for b.Loop() {
		if err := WriteRun(dir); err != nil {
			b.Fatal(err)
		}
	}
}

func TestADifferenceNamesItsStepWhenTheBaselineHasGoneFurther(t *testing.T) {
	page, table := render(t, load(t,
		reporttest.Run(t, t.TempDir(), "max_steps: 200", reporttest.Checkpoint(100, 0.2), reporttest.Checkpoint(200, 0.9)),
		reporttest.Run(t, t.TempDir(), "max_steps: 200\nmethod: running", reporttest.Checkpoint(100, 0.3))))
	if want := "+10.0 points at step 100"; !strings.Contains(table, want) ||
		!strings.Contains(page, strings.Replace(want, "+", "&#43;", 1)) {
		t.Errorf("the page or the table lacks %q:\n%s", want, table)
	}
}

func TestTheHitRateIsShownWithItsControl(t *testing.T) {
	hit := line{"step": 1, "probe/corrupted/hit": 0.5, "probe/corrupted/baseline": 0.25}
	page, _ := render(t, load(t, reporttest.Run(t, t.TempDir(), "seed: 1", hit, hit.With(line{"step": 2}))))
	if !strings.Contains(page, "Dashed: the control") || !strings.Contains(page, "under the true task) gives 25.0%") {
		t.Error("the control is missing from the chart or the table")
	}
}

func TestACharacterHasTheAttentionOfAllItsTokens(t *testing.T) {
	p := run.Prompt{Tokens: []string{"a", "蛋", "", "", "b"}, Regions: []string{"other", "task", "task", "task", "other"},
		Attention: []float32{0.1, 0.1, 0.2, 0.3, 0.3}}
	want := promptSide{Task: "60.00%", Tokens: []token{
		{Text: "a", Mass: "10.00%", Shade: "0.17"}, {Text: "蛋", Mass: "60.00%", Shade: "1.00", IsTask: true},
		{Text: "b", Mass: "30.00%", Shade: "0.50"},
	}}
	if diff := cmp.Diff(want, pair([]int{0}, []run.Prompt{p}).Sides[0]); diff != "" {
		t.Error(diff)
	}
}

func TestGamingIsShownOnThePageAndInTheTerminal(t *testing.T) {
	var lines []line
	for i := range 5 {
		lines = append(lines, line{"step": 10 * (i + 1), "kl": 0.125 * float64(i), "reward": i, "reward_std": 1,
			"rollout/success": 0.8 - 0.2*float64(i)})
	}
	const config = "{per_device_train_batch_size: 64, gradient_accumulation_steps: 1, num_generations: 4, num_iterations: 1}"
	page, table := render(t, load(t, reporttest.Run(t, filepath.Join(t.TempDir(), hostile), config, lines...)))
	for _, part := range []string{"the reward may be gamed", "Training reward against KL", "Success in training against KL"} {
		if !strings.Contains(page, part) || !strings.Contains(table, part) {
			t.Errorf("%q is missing from the page, or from\n%s", part, table)
		}
	}
	if !strings.Contains(page, "KL 0.375: 20.0%") || !regexp.MustCompile(`0 +80\.0% +█.*▁ +0\.0% +0\.5\n`).MatchString(table) {
		t.Errorf("success isn't drawn falling with KL:\n%s", table)
	}
	if strings.Contains(page, "<img") || strings.Contains(page+table, "\x1b") {
		t.Error("the run's name got through")
	}
}

func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order, in\n%.3000s", part, text)
		}
	}
}

func TestAReportOpensWithTheVerdictAndThenLossAccuracyAndReward(t *testing.T) {
	var dirs []string
	for seed, word := range []string{"follows", "ignores", "follows"} {
		measured := reporttest.Checkpoint(0, 0.5).With(line{"verdict": "cannot_act", "eval_loss": 2, "eval/data/action": 0.5,
			"eval_reward": 1})
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprint("seed: ", seed),
			measured, measured.With(line{"step": 9, "verdict": word, "verdict_reason": "It " + word + "."})))
		reporttest.File(t, filepath.Join(dirs[seed], run.ProbeFile(9, "replaced")), reporttest.JSONL(line{"format": 1, "task": "mild"},
			line{"format": 1, "worst": true, "task": "refund " + word, "swap": "track", "swapped_action": "<refund>",
				"expected": "<track>"}))
	}
	page, table := render(t, load(t, dirs...))
	figures := []string{"Validation loss", "Action accuracy", "Validation reward", "Task attention"}
	inOrder(t, table, append([]string{": ignores (1 of 3 seeds; follows in 2). It ignores. (run "}, figures...)...)
	inOrder(t, page, append([]string{"<body>", ">ignores<", "It ignores.", "<mark>ignores</mark>", "&lt;refund&gt;", "&lt;track&gt;"},
		figures...)...)
	if first, _, _ := strings.Cut(table, "\n"); !strings.Contains(first, "ignores") {
		t.Errorf("the terminal opens with %q", first)
	}
}

func TestOneCheckpointIsShownWithoutCharts(t *testing.T) {
	measured := reporttest.Checkpoint(7, 0.25).With(line{"attention/style": 0.125})
	page, table := render(t, load(t, reporttest.Run(t, t.TempDir(), "seed: 1", measured),
		reporttest.Run(t, t.TempDir(), "method: b", measured)))
	if strings.Contains(page, "<svg") || strings.ContainsAny(table, "▁▂▃▄▅▆▇█") {
		t.Errorf("there is a chart, on the page or in\n%s", table)
	}
	inOrder(t, page, "System prompt", "12.50%")
}

func TestNoSettingThatDiffersIsHidden(t *testing.T) {
	long := strings.Repeat("same ", 200)
	var dirs []string
	for i := range openStories + 2 {
		config := fmt.Sprintf("{a: %d, b: %[1]d, c: %[1]d, d: %[1]d, save_steps: %[1]d, z: %sarm%[1]d%[2]s}", i, long)
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), config, reporttest.Checkpoint(7, 0.25)))
	}
	c := load(t, dirs...)
	page, table := render(t, c)
	var study strings.Builder
	if err := Intervals(&study, c); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{page, table, study.String()} {
		inOrder(t, text, "d is 5 against 0", "save_steps is 5", "z is …", "arm5", "against", "arm0")
	}
}
