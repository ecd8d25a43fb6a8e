package configs

// Data says how the data set is read.
type Data struct{}

func defaultData() Data { return Data{} }

func (j *Job) datasetKeys() []key { return nil }

func (j *Job) validateData(report func(key, problem string)) {}
