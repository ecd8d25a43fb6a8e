package configs

import (
	"maps"
	"slices"
	"strings"
)

// inherited lists the keys that belong to a trained model as much as to a job: how episodes were put to it, and which it never saw.
// The chat template and eos_token are not among them, since a model's tokenizer files carry those.
func inherited() []string {
	return []string{
		"chat_template_kwargs", "max_length", "max_observation_length", "task.column", "task.pattern", "task.role", "task.allow_guess",
		"prompt.format", "prompt.history", "prompt.template", "prompt.task_boost", "holdout.column", "holdout.values",
	}
}

// state notes that the config sets a key, be it to null or to its default, so that the key is not inherited.
func (l *loader) state(name string) {
	if slices.Contains(inherited(), name) || isAdapterKey(name) || name == evalDecodingKey {
		put(&l.job.stated, name, true)
	}
}

// Inherit takes from the job that trained the model its prompt format, its holdout and the like, wherever this job leaves them open.
// It returns what it changed, each as "key: value", and where this job says otherwise, each as "key: was X, now Y".
func (j *Job) Inherit(trained *Job) (taken, unlike []string) {
	keys, theirs, usual := j.keys(), trained.keys(), allKeys()
	ownHoldout := j.Holdout.Column != "" || j.stated["holdout.column"] || j.stated["holdout.values"]
	for _, name := range inherited() {
		k, was := keys[indexOf(keys, name)], theirs[indexOf(theirs, name)]
		open := !j.stated[name] && same(k, usual[indexOf(usual, name)])
		switch {
		case same(k, was), name == "max_length" && trained.MaxLength == 0, name == "prompt.template" && j.Prompt.Format != "stepwise":
			continue
		case name == "chat_template_kwargs" && !j.stated[name]: // an override of one variable leaves the others open
			merged := map[string]any{}
			maps.Copy(merged, trained.ChatTemplateKwargs)
			maps.Copy(merged, j.ChatTemplateKwargs)
			if len(merged) > len(j.ChatTemplateKwargs) {
				j.ChatTemplateKwargs, taken = merged, append(taken, name+": "+was.text())
			}
		case open && !(ownHoldout && sectionOf(name) == "holdout"):
			k.value().Set(was.value())
			if text := k.text(); strings.Contains(text, `\n`) { // a template is too long to show
				taken = append(taken, name)
			} else {
				taken = append(taken, name+": "+text)
			}
		}
		if !same(k, was) {
			unlike = append(unlike, change(was, k))
		}
	}
	return taken, unlike
}

// ModelYAML writes what a trained model carries with it: the keys that [Job.Inherit] takes, the model that it was trained from,
// the limit on its responses, and the heed section's format and fingerprints. [LoadToPlay] reads it.
func (j *Job) ModelYAML() ([]byte, error) {
	return j.YAML(append(inherited(), modelKey, "eval.max_completion_length", "heed.format", "heed.fingerprints")...)
}
