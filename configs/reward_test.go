package configs

import (
	"slices"
	"strings"
	"testing"
)

func loadRewards(overrides ...string) (*Job, error) {
	return LoadAs("grpo", "", append([]string{"model_name_or_path=m", "dataset_name=d"}, overrides...))
}

func TestMistakesInRewardsGetTheNearestAlternative(t *testing.T) {
	for overrides, want := range map[string]string{
		"reward_funcs=accuracy_reward":                                        "numeric is the nearest",
		"reward_funcs=[numeric, think_format_reward]":                         "the nearest is regex",
		"reward_funcs=get_soft_overlong_punishment":                           "rollout.format_penalty",
		"reward_funcs=my_lib.rewards.custom":                                  "reward.command",
		"reward_funcs=numerc":                                                 "did you mean numeric",
		"reward_funcs=[exact, exact]":                                         "twice",
		"reward_funcs=env":                                                    "no environment",
		"reward_funcs=exact|dataset_name=null":                                "give dataset_name",
		"reward_funcs=program":                                                "needs reward.command",
		"reward_funcs=regex":                                                  "needs reward.pattern",
		"reward_funcs=exact|reward.command=./score":                           "add program to reward_funcs",
		"reward_funcs=regex|reward.pattern=a(?=b)":                            "no look-around",
		"reward_funcs=regex|reward.pattern=(?P<answer>.)|dataset_name=null":   "group named answer",
		"reward_funcs=program|reward.command=python r.py > log":               "no shell",
		"reward_funcs=exact|reward_weights=[1, 2]":                            "so 1 and not 2",
		"reward_funcs=exact|reward_weights=[heavy]":                           "finite numbers",
		"reward_funcs=exact|reward_weights=[.nan]":                            "finite",
		"reward_funcs=program|reward.command=./score|reward.timeout=1e300000": "finite",
	} {
		if _, err := loadRewards(strings.Split(overrides, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", overrides, err, want)
		}
	}
}

func TestAResumeNoticesThatRewardsHaveSwappedWeights(t *testing.T) {
	past, err := loadRewards("reward_funcs=[exact, numeric]", "reward_weights=[1, 5e-1]")
	if err != nil || !slices.Equal(past.Reward.Weights, []float64{1, 0.5}) {
		t.Fatal(past, err)
	}
	now := *past
	now.Reward.Funcs = []string{"numeric", "exact"}
	if changes := now.Changed(past); len(changes) != 1 {
		t.Errorf("changes: %q", changes)
	}
}
