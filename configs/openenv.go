package configs

// OpenEnv describes an environment server.
type OpenEnv struct{}

func defaultOpenEnv() OpenEnv { return OpenEnv{} }

func (j *Job) openEnvKeys() []key { return nil }

func (j *Job) validateOpenEnv(report func(key, problem string)) {}
