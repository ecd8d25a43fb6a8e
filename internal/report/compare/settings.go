package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Setting is a config key that differs between arms.
type Setting struct {
	Key    string
	Values []string // by arm; "" where it is unset
}

func settings(arms []*Arm) (differing []Setting) {
	values := map[string][]string{}
	for _, arm := range arms {
		bearing := effective(arm.Runs[0])
		for key, value := range arm.Runs[0].Config {
			// Even a setting that changes no result is listed. What only names a run, or records its circumstances, is not.
			if bearing[key] == "" && isUnder(key, []string{"seed", "output_dir", "run_name", "resume_from_checkpoint", "heed"}) {
				continue
			}
			if values[key] == nil {
				values[key] = make([]string, len(arms))
			}
			values[key][arm.Index] = value
		}
	}
	differs := func(key string) bool { return len(slices.Compact(slices.Clone(values[key]))) > 1 }
	for _, key := range slices.Sorted(maps.Keys(values)) {
		// A fingerprint is news only where the input's name is the same, and where every run recorded one.
		isOld := strings.HasPrefix(key, "heed.fingerprints.") && slices.Contains(values[key], "") ||
			slices.ContainsFunc(fingerprinted[key], differs)
		if differs(key) && !isOld {
			differing = append(differing, Setting{key, shown(arms, key, values[key])})
		}
	}
	return differing
}

// shown gives a setting's values without their credentials. Values that differ only there are numbered, so that they still differ.
func shown(arms []*Arm, key string, values []string) []string {
	texts := make([]string, len(arms))
	variants := map[string][]string{}
	for i, arm := range arms {
		if values[i] == "" {
			continue
		}
		if texts[i] = arm.Runs[0].Shown[key]; !slices.Contains(variants[texts[i]], values[i]) {
			variants[texts[i]] = append(variants[texts[i]], values[i])
		}
	}
	for i, text := range texts {
		if len(variants[text]) > 1 {
			texts[i] = fmt.Sprintf("%s (variant %d)", text, 1+slices.Index(variants[text], values[i]))
		}
	}
	return texts
}

// SettingsOf lists every setting in which an arm differs from the first.
func (c *Comparison) SettingsOf(arm *Arm) (changes []string) {
	if arm.Runs[0].Config == nil || c.Arms[0].Runs[0].Config == nil {
		return []string{"how the settings differ is unknown"}
	}
	partial := isEndpoint(arm.Runs[0]) || isEndpoint(c.Arms[0].Runs[0]) // how an endpoint's model was trained is unknown, and not unset
	for _, s := range c.Settings {
		if this, base := s.Values[arm.Index], s.Values[0]; this != base && !(partial && (this == "" || base == "")) {
			this, base = cmp.Or(this, "unset"), cmp.Or(base, "unset")
			changes = append(changes, fmt.Sprintf("%s is %s against %s", s.Key, whereItDiffers(this, base), whereItDiffers(base, this)))
		}
	}
	if changes == nil {
		return []string{"no setting differs"}
	}
	return changes
}

// whereItDiffers shortens a long value to the part in which it first differs from other.
func whereItDiffers(value, other string) string {
	const most, context = 80, 20
	text, others := []rune(value), []rune(other)
	if len(text) <= most {
		return value
	}
	same := 0
	for same < min(len(text), len(others)) && text[same] == others[same] {
		same++
	}
	start := min(max(same-context, 0), len(text)-most)
	part := string(text[start : start+most])
	if start > 0 {
		part = "…" + part
	}
	if start+most < len(text) {
		part += "…"
	}
	return part
}
