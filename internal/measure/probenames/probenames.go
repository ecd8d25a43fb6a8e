// Package probenames names the probes of behaviour, for the config that chooses them and the code that runs and shows them.
package probenames

import "slices"

// All lists every probe, in the order in which they are run and shown.
func All() []string {
	return []string{"replaced", "corrupted", "placebo", "paraphrase", "rename", "knockout", "boost"}
}

// Chosen lists those that a job runs, given its probe.run and probe.paraphrases.
func Chosen(run []string, paraphrases string) []string {
	return slices.DeleteFunc(All(), func(name string) bool {
		if len(run) == 0 {
			return name != "replaced" && (name != "paraphrase" || paraphrases == "")
		}
		return !slices.Contains(run, name) && !slices.Contains(run, "all")
	})
}
