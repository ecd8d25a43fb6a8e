package configs

import (
	"strings"
	"testing"
)

func TestDataKeysAreCheckedBeforeAnyFileIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"datasets: org/name":                                 "must be a list of data sets",
		"datasets: [{name: a}]":                              "item 1: path is required",
		"datasets: [a, {path: b, share: 2}]":                 `item 2: "share" is none of`,
		"datasets: [{path: a, fraction: 0.5}, {path: b}]":    "every item a fraction, or none",
		"datasets: [{path: a, fraction: .nan}]":              "fraction must be a number above 0",
		"datasets: [{path: a, data_files: {train: [[b]]}}]":  "data_files must be a pattern",
		"dataset_name: [{path: a}]":                          "must be a name or a list of names",
		"dataset_name: a\ndataset_train_split: train[":       "must be a split's name",
		"dataset_name: a\ntest_split_size: 1.5":              "a fraction under 1, or a whole number",
		"dataset_name: a\ncolumns: {messages: a, prompt: b}": "remove one",
	} {
		if _, err := newLoader().load("job.yaml", []byte("model_name_or_path: m\n"+text), nil); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestDatasetsOutranksDatasetNameInEitherOrder(t *testing.T) {
	for _, text := range []string{"dataset_name: a\ndatasets: [b, c]", "datasets: [b, c]\ndataset_name: a"} {
		for want, overrides := range map[string][]string{"b + c": nil, "a": {"datasets=null"}} {
			job, err := newLoader().load("job.yaml", []byte("model_name_or_path: m\n"+text), overrides)
			if err != nil {
				t.Fatal(err)
			}
			if noted := strings.Contains(strings.Join(job.Notes(), "\n"), "dataset_name is ignored"); job.Dataset != want ||
				noted != (overrides == nil) {
				t.Errorf("%q with %q: got %q, and the notes %q", text, overrides, job.Dataset, job.Notes())
			}
		}
	}
}
