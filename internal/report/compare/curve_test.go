package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/heed/heed/internal/report/reporttest"
)

func TestSeedsOfDifferentCadenceAndLengthLineUp(t *testing.T) {
	c := load(t,
		reporttest.Run(t, t.TempDir(), "seed: 1", line{"step": 0, "reward": 0}, line{"step": 40, "reward": 4},
			line{"step": 60, "reward": 9}),
		reporttest.Run(t, t.TempDir(), "seed: 2", line{"step": 0, "reward": 2}, line{"step": 10, "reward": 5},
			line{"step": 40, "reward": 2}))
	want := []Curve{
		{Points: []Point{{0, 1, 0, 2, 1, 2, 1}, {10, 3, 1, 5, 3, 2, 1}, {40, 3, 2, 4, 3, 2, 1}}},
		{Points: []Point{{40, 3, 2, 4, 3, 2, 1}, {60, 9, 9, 9, 9, 1, 1}}, Partial: true},
	}
	if diff := cmp.Diff(want, c.Panel(c.Headlines()[0], 100).Curves, cmpopts.IgnoreFields(Curve{}, "Arm")); diff != "" {
		t.Error(diff)
	}
}

func TestEvenAttentionIsOneLineUnlessItDiffers(t *testing.T) {
	for uniform, want := range map[float64]int{0.05: 1, 0.07: 2} {
		c := load(t, slices.Concat(arm(t, "plain", "", nil, 0.2), arm(t, "other", "", line{"attention/task_uniform": uniform}, 0.3))...)
		baselines := slices.DeleteFunc(c.Panel(c.Headlines()[2], 50).Curves, func(c Curve) bool { return !c.Reference })
		if last := baselines[len(baselines)-1].Points[1]; len(baselines) != want || last.X != 100 || last.Value != uniform {
			t.Errorf("with %g: %v", uniform, baselines)
		}
	}
}

func TestThinningKeepsSpikesAndCountsWhatItCantDraw(t *testing.T) {
	lines := make([]line, 5000)
	for step := range lines {
		lines[step] = line{"step": step, "loss": 1}
	}
	lines[1234]["loss"], lines[4321]["loss"], lines[77]["loss"] = 900, 0.001, nil
	c := load(t, reporttest.Run(t, t.TempDir(), "seed: 1", lines...))
	panel := c.Panel(c.Headlines()[0], 50)
	points := panel.Curves[0].Points
	if len(points) != 50 || points[12].High != 900 || points[43].Low != 0.001 || points[20].High != 1 || panel.Y.Max < 900 || !panel.Y.Log {
		t.Errorf("axis %v, points %v", panel.Y, points)
	}
	if caveats := c.Caveats(); len(caveats) != 1 || !strings.Contains(caveats[0], "at 1 step, first at step 77") {
		t.Errorf("got %q", caveats)
	}
}

func TestAWayOfActingChangedOnResumeGetsItsOwnPanel(t *testing.T) {
	c := load(t, reporttest.Run(t, t.TempDir(), "seed: 1", checkpoint(50, 0.9),
		checkpoint(100, 0.2).With(line{"eval/decoding": "free", "probe/set": "set2"})))
	var got []string
	for _, m := range c.Headlines() {
		got = append(got, fmt.Sprint(m.Label(), " ", m.Results[0].Mean, " ", c.Panel(m, 50).Warning))
	}
	want := []string{
		"Success on new games (acting: rank) 0.9 ", "Success on new games (acting: free) 0.2 ",
		"Same action under another task (acting: rank) 0.2 different probe sets", "Task attention 0.2 different probe sets",
	}
	if diff := cmp.Diff(want, got); diff != "" || len(c.Caveats()) != 2 {
		t.Error(diff, c.Caveats())
	}
}

func TestGuidedFiguresAreNeverSetAgainstPlainOnes(t *testing.T) {
	guided := func(strength float64, contrasts string) line {
		return checkpoint(50, 0.5).With(line{"eval/guidance": strength, "eval/contrasts": contrasts,
			"probe/replaced/guidance": strength, "probe/replaced/contrasts": contrasts})
	}
	lines := []line{checkpoint(50, 0.5), guided(1, "training"), guided(2, "training"), guided(1, "empty"),
		guided(1, "training").With(line{"eval/guidance_margin": 1, "probe/replaced/guidance_margin": 1})}
	for i, l := range lines {
		l["step"] = i
	}
	r := load(t, reporttest.Run(t, t.TempDir(), "seed: 1", lines...)).Arms[0].Runs[0]
	for key, way := range map[string]string{"eval/new/success": "rank, guided at 1", ReplacedKey: "rank, guided at 1",
		"eval/data/action": "guided at 1"} {
		at := ConditionsOf(r, key)
		for a := range lines {
			for b := range lines {
				if why := at(a).mismatch(at(b)); (why == "") != (a == b) {
					t.Errorf("%s, lines %d and %d: the mismatch is %q", key, a, b, why)
				}
			}
		}
		if at(1).Way != way {
			t.Errorf("%s is labelled %q", key, at(1).Way)
		}
	}
}
