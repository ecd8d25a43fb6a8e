package compare

import (
	"cmp"
	"fmt"
	"image/color"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Arm is the runs that differ only in their seed.
type Arm struct {
	Index int
	Name  string
	Runs  []*run.Results

	repeats *Arm // an earlier arm with the same settings and one of the same seeds
}

// fingerprinted gives the keys that name an input, by the key of that input's fingerprint.
var fingerprinted = map[string][]string{
	"heed.fingerprints.data":      {"dataset_name", "probe.dataset"},
	"heed.fingerprints.model":     {"model_name_or_path", "model_revision"},
	"heed.fingerprints.reference": {"task_perturbation.reference"},
}

// effective is a run's config without its seed and its inert keys.
func effective(r *run.Results) run.Config {
	config := maps.Clone(r.Config)
	maps.DeleteFunc(config, func(key, _ string) bool {
		return key == "seed" || key == "probe.run" || configs.Inert(key) // a probe that only some runs have is compared among those
	})
	if strings.HasPrefix(config["model_name_or_path"], "scratch:") { // its weights are drawn from the seed
		delete(config, "heed.fingerprints.model")
	}
	return config
}

// identity is what the seeds of an arm have in common. An input is known by its contents, since it may have moved.
func identity(r *run.Results) run.Config {
	config := effective(r)
	if name := r.Config["run_name"]; name != "" && r.Config["seed"] == "" {
		// Models that were trained elsewhere have no seed on record, so only the user's name for them can join them.
		config["run_name"], config["model_name_or_path"] = name, ""
	}
	for fingerprint, names := range fingerprinted {
		if config[fingerprint] != "" {
			for _, name := range names {
				delete(config, name)
			}
		}
	}
	return config
}

// studied is [identity] for a study's runs, whose settings the study vouches for. A later heed may have written more keys.
func studied(r *run.Results) run.Config {
	config := effective(r)
	maps.DeleteFunc(config, func(key, _ string) bool { return !strings.HasPrefix(key, "heed.fingerprints.") })
	if config != nil {
		config["run_name"] = r.Config["run_name"]
	}
	return config
}

func seed(r *run.Results) string { return cmp.Or(r.Config["seed"], r.Config["model_name_or_path"]) }

// group sorts runs into arms, in the order of their first runs. A repeated seed is no new evidence, so it starts another arm.
func group(all []*run.Results, identity func(*run.Results) run.Config) (arms []*Arm) {
	var identities []run.Config
next:
	for _, r := range all {
		id := identity(r)
		var repeats *Arm
		for i, arm := range arms {
			if id == nil || identities[i] == nil || !maps.Equal(id, identities[i]) {
				continue
			}
			if !slices.ContainsFunc(arm.Runs, func(other *run.Results) bool { return seed(other) == seed(r) }) {
				arm.Runs = append(arm.Runs, r)
				continue next
			}
			repeats = cmp.Or(repeats, arm)
		}
		arms, identities = append(arms, &Arm{Index: len(arms), Runs: []*run.Results{r}, repeats: repeats}), append(identities, id)
	}
	return arms
}

// nameArms gives each arm the first of these that no other has: what its runs are called apart from their seeds, their
// parent folder, or the first run's name.
func nameArms(arms []*Arm) {
	taken := map[string]bool{"": true}
	for _, candidate := range []func(*Arm) string{
		func(a *Arm) string { return a.common(func(r *run.Results) string { return r.Config["run_name"] }) },
		func(a *Arm) string { return a.common(func(r *run.Results) string { return r.Name }) },
		(*Arm).parent,
		func(a *Arm) string {
			if len(a.Runs) == 1 {
				return ""
			}
			return fmt.Sprintf("%s and %d more", a.Runs[0].Name, len(a.Runs)-1)
		},
		func(a *Arm) string { return fmt.Sprintf("%s (%d)", a.Runs[0].Name, a.Index+1) },
	} {
		names, uses := make([]string, len(arms)), map[string]int{}
		for i, arm := range arms {
			names[i] = candidate(arm)
			uses[names[i]]++
		}
		for i, arm := range arms {
			if arm.Name == "" && uses[names[i]] == 1 && !taken[names[i]] {
				arm.Name, taken[names[i]] = names[i], true
			}
		}
	}
}

var seedMark = regexp.MustCompile(`(?i)([-_/=.,]|^)(seed|run|s)?[-_=]?\d+$|([-_/=.,]|^)(seed|s)[-_=]?\d+|\d+$`)

// common is the name that the arm's runs share, once seeds are taken out of their names.
func (a *Arm) common(name func(*run.Results) string) string {
	var whole, bare []string
	for _, r := range a.Runs {
		whole, bare = append(whole, name(r)), append(bare, strings.Trim(seedMark.ReplaceAllString(name(r), ""), "-_/"))
	}
	for _, names := range [][]string{whole, bare} {
		if names = slices.Compact(names); len(names) == 1 {
			return names[0]
		}
	}
	return ""
}

func (a *Arm) parent() string {
	return a.common(func(r *run.Results) string { return ui.OneLine(filepath.Base(filepath.Dir(r.Dir))) })
}

// Seeds says how many runs the arm has.
func (a *Arm) Seeds() string { return ui.Plural(len(a.Runs), "seed") }

func (a *Arm) unfinished() bool { return slices.ContainsFunc(a.Runs, (*run.Results).Unfinished) }

// Colour is the arm's in every view. The first few stay apart for colour-blind readers.
func (a *Arm) Colour() color.NRGBA {
	first := []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xb5589a, 0xc99700, 0x4ba6dd, 0x6f4bb8, 0x7a7a7a}
	if a.Index < len(first) {
		rgb := first[a.Index]
		return color.NRGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 255}
	}
	const goldenAngle = 2.39996
	channel := func(third float64) uint8 {
		return uint8(125 + 85*math.Cos(goldenAngle*float64(a.Index)+2*math.Pi*third/3))
	}
	return color.NRGBA{channel(0), channel(1), channel(2), 255}
}
