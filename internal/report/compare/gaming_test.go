package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/report/reporttest"
)

// policy gives the chance of a win, and the mean reward, once a share of the run is done.
type policy func(done float64) (success, reward float64)

func gaming(done float64) (_, _ float64) { return 0.5 - 0.45*done, 2 * done }

// drawnRun writes a run of 40 steps and that many groups a round. A round serves that many steps, and a group's
// episodes all go alike, which is the noisiest that they can be. Reward and success are drawn apart.
func drawnRun(t *testing.T, seed uint64, groups, iterations int, p policy, change line) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var lines []line
	var won, paid float64
	for step := range 40 {
		if step%iterations == 0 {
			success, reward := p(float64(step) / 39)
			won, paid = 0, reward+random.NormFloat64()/math.Sqrt(float64(groups))
			for range groups {
				if random.Float64() < success {
					won += 1 / float64(groups)
				}
			}
		}
		lines = append(lines, line{"step": step + 1, "kl": 0.01 * float64(step), "reward": paid, "reward_std": 1,
			"rollout/success": won}.With(change))
	}
	config := fmt.Sprintf("{per_device_train_batch_size: %d, gradient_accumulation_steps: 2, num_generations: 4, num_iterations: %d}",
		2*groups, iterations)
	return reporttest.Run(t, filepath.Join(t.TempDir(), "run"), config, lines...)
}

func TestGamingIsNamedOnlyWhenRewardRisesAndSuccessFalls(t *testing.T) {
	steady := func(float64) (_, _ float64) { return 0.4, 1 }
	for name, c := range map[string]struct {
		policy             policy
		groups, iterations int
		least, most        int // warnings in 50 runs
	}{
		"gamed": {gaming, 16, 1, 50, 50},
		"gamed after a good start": {func(done float64) (_, _ float64) {
			return 0.1 + 0.7*math.Sin(math.Pi*done), 3 * done
		}, 16, 1, 50, 50},
		"gamed at once": {func(done float64) (_, _ float64) {
			if done < 0.1 {
				return 0.4, 0
			}
			return 0, 2
		}, 16, 1, 50, 50},
		"healthy":                     {func(done float64) (_, _ float64) { return 0.2 + 0.6*done, 2 * done }, 16, 1, 0, 0},
		"collapsed":                   {func(done float64) (_, _ float64) { return 0.8 - 0.7*done, -2 * done }, 16, 1, 0, 0},
		"noise":                       {steady, 16, 1, 0, 0},
		"noise in repeated rounds":    {steady, 24, 4, 0, 0},
		"only the reward moves":       {func(done float64) (_, _ float64) { return 0.4, 2 * done }, 24, 4, 0, 2},
		"only success moves":          {func(done float64) (_, _ float64) { return 0.8 - 0.7*done, 1 }, 24, 4, 0, 2},
		"gamed, but on too few games": {func(done float64) (_, _ float64) { return 1 - done, 99 * done }, 1, 2, 0, 0},
	} {
		warned := 0
		for seed := range uint64(50) {
			warned += len(load(t, drawnRun(t, seed, c.groups, c.iterations, c.policy, nil)).Gamed())
		}
		if warned < c.least || warned > c.most {
			t.Errorf("%s: %d of 50 runs have a warning, want %d to %d", name, warned, c.least, c.most)
		}
	}
}

func TestAGamedRunIsDrawnAgainstKLAndPutIntoWords(t *testing.T) {
	at := func(step int, kl, reward, right float64) line {
		return line{"step": step, "kl": kl, "reward": reward, "reward_std": 0.5, "rewards/numeric/mean": right}
	}
	c := load(t, reporttest.Run(t, filepath.Join(t.TempDir(), "run"),
		"{per_device_train_batch_size: 64, gradient_accumulation_steps: 1, num_generations: 4, num_iterations: 1}",
		at(10, 0.01, 0.5, 0.3), at(20, 0.4, 1, 0.6), at(30, 0.25, 2, 0.1)))
	const want = "run: the reward may be gamed. From steps 11–20 to steps 21–30 it rose from 1.00 to 2.00 " +
		"while numeric accuracy in training fell from 60.0% to 10.0%, as KL went from 0.400 to 0.250."
	if got := c.Gamed(); len(got) != 1 || !strings.HasPrefix(got[0], want) {
		t.Errorf("got %q", got)
	}
	var got []string
	for _, panel := range c.AgainstKL() {
		for _, p := range panel.Curves[0].Points {
			got = append(got, fmt.Sprintf("%.2f:%s", p.X, panel.Format(p.Value)))
		}
	}
	if want := "0.01:0.500 0.25:2.00 0.40:1.00 0.01:30.0% 0.25:10.0% 0.40:60.0%"; strings.Join(got, " ") != want {
		t.Errorf("the points are %s, want %s", got, want)
	}
}

func TestTheGamesOfAllProcessesCountAgainstTheNoise(t *testing.T) {
	at := func(step int, reward, won float64) line {
		return line{"step": step, "reward": reward, "reward_std": 0.5, "rollout/success": won}
	}
	for processes, want := range map[int]int{1: 0, 8: 1} { // 20 games in a line, or 160
		config := fmt.Sprintf("{per_device_train_batch_size: 8, gradient_accumulation_steps: 1, num_generations: "+
			"4, num_iterations: 1, num_processes: %d}", processes)
		c := load(t, reporttest.Run(t, filepath.Join(t.TempDir(), "run"), config, at(10, 1, 0.6), at(20, 2, 0.3)))
		if got := c.Gamed(); len(got) != want {
			t.Errorf("%d processes: got %q, want %d warnings", processes, got, want)
		}
	}
}

func TestWhatALogLacksForGamingIsSaid(t *testing.T) {
	for _, c := range []struct {
		without, caveat  string
		warnings, panels int
	}{
		{"nothing", "", 1, 2},
		{"kl", "beta above 0", 1, 0},
		{"reward_std", "not tested", 0, 2},
		{"rollout/success", "with a weight of 0", 0, 0},
		{"reward", "", 0, 0},
	} {
		loaded := load(t, drawnRun(t, 0, 16, 1, gaming, line{c.without: nil}))
		caveats := strings.Join(loaded.Caveats(), "\n")
		if len(loaded.Gamed()) != c.warnings || len(loaded.AgainstKL()) != c.panels || !strings.Contains(caveats, c.caveat) ||
			c.caveat == "" && caveats != "" {
			t.Errorf("without %s: warnings %q, %d panels, caveats %q", c.without, loaded.Gamed(), len(loaded.AgainstKL()), caveats)
		}
	}
}
