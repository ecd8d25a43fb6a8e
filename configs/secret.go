package configs

import "github.com/heed/heed/internal/ui"

// validateSecrets keeps credentials out of config.yaml, the report and the trackers, which record every key.
func (j *Job) validateSecrets(report func(key, problem string)) {
	for _, k := range j.keys() {
		if ui.HasSecret(k.text()) {
			report(k.name, "holds a password or a token, which the run's config.yaml and its trackers would record; "+
				"pass it in an environment variable, such as HF_TOKEN or one that your program reads")
		}
	}
}
