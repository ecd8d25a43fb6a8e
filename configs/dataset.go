package configs

import (
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/heed/heed/data"
)

// Data says how the data set is read.
type Data struct {
	Names   []string // dataset_name, where [Job.Dataset] can't hold it: as a list, or beside Mixture
	Mixture []Source // datasets

	Config                string // dataset_config
	TrainSplit, TestSplit string
	TestSize              float64 // test_split_size; 0: none

	// The columns section, which docs/data.md explains.
	Messages, Prompt, Completion                  string
	Steps, Observation, Response, Result, Episode string
	Trained, Masked, Reward                       string
	Ignore                                        []string

	TextField  string // dataset_text_field
	OnBadRow   string // stop or skip
	FailedRows string // skip or train
	MinReward  *float64

	AssistantOnly  *bool // assistant_only_loss; see [Job.TrainsEveryTurn]
	CompletionOnly *bool // completion_only_loss; nil is true
}

// A Source is one data set of those that a job trains on, with the fields of an item of TRL's datasets.
type Source struct {
	Path, Name, Dir string
	Files           map[string][]string // data_files: each split's patterns
	Split           string
	Columns         []string
	Fraction        float64 // 0: all its rows
	Weight          float64 // the share of its rows that are drawn; 0: all
}

func defaultData() Data {
	return Data{TrainSplit: "train", TestSplit: "test", TextField: "text", OnBadRow: "stop", FailedRows: "skip"}
}

// ConversationColumn is columns.messages, or else the column that dataset_text_field names.
func (d Data) ConversationColumn() string {
	if d.Messages+d.Prompt+d.Response == "" && d.TextField != "text" && d.TextField != "messages" {
		return d.TextField
	}
	return d.Messages
}

func (j *Job) datasetNames() []string {
	if j.Data.Names != nil || j.Data.Mixture != nil || j.Dataset == "" {
		return j.Data.Names
	}
	return []string{j.Dataset}
}

func (j *Job) setDatasets(names []string, mixture []Source) {
	j.Data.Names, j.Data.Mixture = names, mixture
	var paths []string
	for _, s := range mixture {
		paths = append(paths, s.Path)
	}
	if mixture == nil {
		if paths = names; len(names) < 2 {
			j.Data.Names = nil
		}
	}
	j.Dataset = strings.Join(paths, " + ")
}

// TrainsPrompt reports whether the prompt of a row that has a prompt and a completion is trained like any other turns.
func (j *Job) TrainsPrompt() bool { return j.Data.CompletionOnly != nil && !*j.Data.CompletionOnly }

// TrainsEveryTurn reports whether the loss is on more than the assistant's turns. In TRL, completion_only_loss: false
// alone means every token, so it does here.
func (j *Job) TrainsEveryTurn() bool {
	if only := j.Data.AssistantOnly; only != nil {
		return !*only
	}
	return j.TrainsPrompt()
}

func (j *Job) datasetKeys() []key {
	d := &j.Data
	size := limit{"a fraction under 1, or a whole number of rows", func(x float64) bool { return x >= 0 && (x < 1 || x == math.Trunc(x)) }}
	return []key{
		{name: "datasets", field: &mixtureField{j}, free: true, unset: "`dataset_name`",
			doc: "TRL's [mixture](data.md#files), in place of `dataset_name`: a list of `path`, with `name`, " +
				"`data_dir`, `data_files`, `split`, `columns`, `fraction` and `weight`."},
		{name: "dataset_config", field: &d.Config, unset: "the data set's default",
			doc: "Which configuration of a hub data set or a folder to read."},
		{name: "dataset_train_split", field: &d.TrainSplit,
			doc: "The [split](data.md#splits-and-held-out-rows) to train on. It may be a slice or a sum, as in `train[:10%]+validation`."},
		{name: "dataset_test_split", field: &d.TestSplit,
			doc: "The split that `eval_strategy` measures."},
		{name: "test_split_size", field: &d.TestSize, limit: size, unset: "none",
			doc: "Take this share, or this number, of the training rows to be the test split."},
		{name: "on_bad_row", field: &d.OnBadRow, choices: []string{"stop", "skip"},
			doc: "What a [row that can't be read or rendered](data.md) does. Skipped ones are counted by cause."},
		{name: "failed_rows", field: &d.FailedRows, choices: []string{"skip", "train"},
			doc: "What becomes of a [row that the data marks as failed](data.md#what-is-trained), by a label or a reward."},
		{name: "min_reward", field: &d.MinReward, unset: "above 0, if rewards are pass or fail",
			doc: "The least reward of a row to train on."},
		{name: "dataset_text_field", field: &d.TextField,
			doc: "The column of [text](data.md#layouts), for rows that are neither conversations nor prompts."},
		{name: "assistant_only_loss", field: &d.AssistantOnly, unset: "true, unless `completion_only_loss` is false",
			doc: "`false` puts the [loss on every token](data.md#what-is-trained), which is TRL's default."},
		{name: "completion_only_loss", field: &d.CompletionOnly, unset: "true",
			doc: "In a row with a prompt and a completion, leave the whole prompt untrained."},

		{name: "columns.messages", field: &d.Messages, unset: "told from the content",
			doc: "The column that holds the conversation. Dots lead into objects, as in `request.messages`. " +
				"A turn's `role`, `from` or `speaker` is `system` (or `developer`), `user` (`human`, `prompter`, `customer`), " +
				"`assistant` (`gpt`, `chatgpt`, `model`, `bot`, `chatbot`, `ai`, `agent`, `bing`, `bard`, `function_call`, `tool_call`) or " +
				"`tool` (`observation`, `function`, `ipython`, `environment`, `tool_response`, `tool_result`, `function_response`, " +
				"`function_result`)."},
		{name: "columns.prompt", field: &d.Prompt, unset: "told from the content",
			doc: "The column that holds the prompt, as text or as turns. " +
				"The usual names are `prompt`, `instruction`, `question`, `query`, `problem` and `input`. Alpaca's `input` and `history` are read too."},
		{name: "columns.completion", field: &d.Completion, unset: "told from the content",
			doc: "The column that holds the response to the prompt, or to the conversation's last turn. " +
				"The usual names are `completion`, `output`, `response`, `answer`, `solution`, `target` and `chosen`."},
		{name: "columns.steps", field: &d.Steps, unset: "none",
			doc: "The column that holds a [log of steps](data.md#layouts)."},
		{name: "columns.response", field: &d.Response, unset: "none",
			doc: "The field of a step that holds what the agent gave."},
		{name: "columns.observation", field: &d.Observation, unset: "none",
			doc: "The field of a step that holds what the agent saw before its response."},
		{name: "columns.result", field: &d.Result, unset: "none",
			doc: "The field of a step that holds what the agent saw after its response."},
		{name: "columns.episode", field: &d.Episode, unset: "a usual name, such as `session_id`",
			doc: "The column that tells episodes apart, in a file with [a record for each turn or " +
				"step](data.md#layouts)."},
		{name: "columns.reward", field: &d.Reward, unset: "the usual names",
			doc: "The column that says [how well a row went](data.md#what-is-trained): a number, or true or false. " +
				"The usual names include `success`, `won`, `solved`, `passed`, `correct`, `label`, `failed`, `mistake_index`, `reward`, " +
				"`score` and `rating`, also within `metadata` or `info`."},
		{name: "columns.trained", field: &d.Trained, unset: "the usual names",
			doc: "A further [flag](data.md#what-is-trained), on a row, a turn or a part, that is false where that is only context. " +
				"The usual names are `loss`, `weight`, `loss_weight`, `loss_scale`, `sample_weight`, `loss_mask`, `step_loss_mask`, " +
				"`compute_loss`, `train`, `training` and `trainable`. axolotl's `train_detail` is read too."},
		{name: "columns.masked", field: &d.Masked, unset: "the usual names",
			doc: "A further flag that is true where that is only context. The usual names are `masked`, `no_loss`, `ignore_loss` " +
				"and `is_demo`. In a `mask`, the value that the user's turns have means masked."},
		{name: "columns.ignore", field: &d.Ignore, unset: "none",
			doc: "Columns, and fields of turns, that have no bearing on training, whatever their names suggest."},
	}
}

func (j *Job) validateData(report func(key, problem string)) {
	d := &j.Data
	switch ofSteps := d.Steps+d.Observation+d.Result != ""; {
	case d.Messages != "" && d.Prompt+d.Response != "":
		report("columns.messages", "names a whole conversation, so it can't go with columns.prompt or columns.response; remove one")
	case ofSteps && d.Response == "":
		report("columns.response", "is required for a log of steps: name the field of a step that holds what the agent gave")
	case d.Response != "" && d.Observation+d.Result == "":
		report("columns.response", "is a field of a step, and needs columns.observation or columns.result; "+
			"the response to a prompt is columns.completion")
	case d.Response != "" && d.Completion != "":
		report("columns.completion", "can't go with columns.response, which names the response in each step; remove one")
	}
	if d.Trained != "" && strings.EqualFold(d.Trained, d.Masked) {
		report("columns.masked", "names the same flag as columns.trained; remove one")
	}
	for _, split := range []struct{ key, text string }{{"dataset_train_split", d.TrainSplit}, {"dataset_test_split", d.TestSplit}} {
		if data.ParseSplit(split.text) == nil {
			report(split.key, splitProblem(split.text))
		}
	}
}

func (j *Job) dataNotes() (notes []string) {
	if j.Method == "sft" && !j.TrainsEveryTurn() && j.Data.AssistantOnly == nil {
		notes = append(notes, "the loss is on assistant turns only (TRL's default is every token)")
	}
	if j.Data.Mixture != nil && j.Data.Names != nil {
		notes = append(notes, "dataset_name is ignored, as in TRL, since datasets is set; datasets=null turns that off")
	}
	return notes
}

func splitProblem(text string) string {
	return fmt.Sprintf("must be a split's name, or a slice or a sum such as train[:10%%]+validation, not %s", quote(text))
}

// namesField is dataset_name: a name, or a list of them.
type namesField struct{ job *Job }

func (f namesField) decode(n *node) (problem string) {
	names, problem := decodePaths(n)
	f.job.setDatasets(names, f.job.Data.Mixture)
	return problem
}

func (f namesField) value() any {
	switch names := f.job.datasetNames(); len(names) {
	case 0:
		return nil
	case 1:
		return names[0]
	default:
		return anyList(names)
	}
}

func (namesField) schema() map[string]any { return textOrList("null") }

func textOrList(more ...any) map[string]any {
	return map[string]any{"type": append([]any{"string", "array"}, more...), "items": map[string]any{"type": "string"}}
}

func anyList(texts []string) (list []any) {
	for _, text := range texts {
		list = append(list, text)
	}
	return list
}

// decodePaths reads a path or a list of paths.
func decodePaths(n *node) (paths []string, problem string) {
	items := n.items
	if n.kind != list {
		items = []*node{n}
	}
	for _, item := range items {
		if item.kind != scalar {
			return nil, "must be a name or a list of names, not " + item.describe()
		}
		var path string
		if problem := (key{path: true}).decodeText(&path, item); problem != "" {
			return nil, problem
		}
		if !item.isNull() && strings.TrimSpace(path) != "" {
			paths = append(paths, path)
		}
	}
	return paths, ""
}

// mixtureField is datasets.
type mixtureField struct{ job *Job }

func (f mixtureField) decode(n *node) (problem string) {
	if n.kind != list && !n.isNull() {
		return "must be a list of data sets, as in [{path: org/name}], not " + n.describe()
	}
	var mixture []Source
	for i, item := range n.items {
		s := Source{Split: "train"}
		if problem := s.decode(item); problem != "" {
			return fmt.Sprintf("has a fault in item %d: %s", i+1, problem)
		}
		if mixture = append(mixture, s); (s.Fraction == 0) != (mixture[0].Fraction == 0) {
			return "must give every item a fraction, or none"
		}
	}
	f.job.setDatasets(f.job.datasetNames(), mixture)
	return ""
}

// fields binds the names of an item's plain fields to those of s.
func (s *Source) fields() []key {
	return []key{
		{name: "path", field: &s.Path, path: true}, {name: "name", field: &s.Name}, {name: "data_dir", field: &s.Dir, path: true},
		{name: "split", field: &s.Split}, {name: "columns", field: &s.Columns}, {name: "fraction", field: &s.Fraction},
		{name: "weight", field: &s.Weight},
	}
}

func (s *Source) decode(n *node) (problem string) {
	if n.kind == scalar {
		n = &node{kind: mapping, fields: []field{{name: "path", value: n}}}
	}
	for _, f := range n.fields {
		switch i := indexOf(s.fields(), f.name); {
		case f.value.isNull():
		case f.name == "data_files":
			problem = s.decodeFiles(f.value)
		case i < 0:
			return quote(f.name) + " is none of path, name, data_dir, data_files, split, columns, fraction and weight"
		default:
			if problem = s.fields()[i].decode(f.value); f.name == "fraction" && !(s.Fraction > 0 && s.Fraction < math.MaxFloat32) {
				problem = "must be a number above 0"
			} else if f.name == "weight" && !share.ok(s.Weight) {
				problem = "must be a number " + share.text
			}
		}
		if problem != "" {
			return f.name + " " + problem
		}
	}
	switch {
	case strings.TrimSpace(s.Path) == "":
		return "path is required"
	case data.ParseSplit(s.Split) == nil:
		return "split " + splitProblem(s.Split)
	}
	return ""
}

func (s *Source) decodeFiles(n *node) (problem string) {
	splits := n.fields
	if n.kind != mapping {
		splits = []field{{name: "train", value: n}}
	}
	for _, split := range splits {
		patterns, problem := decodePaths(split.value)
		if problem != "" || patterns == nil {
			return "must be a pattern, a list of them, or a split's name with either"
		}
		put(&s.Files, split.name, patterns)
	}
	return ""
}

func (f mixtureField) value() any {
	var items []any
	for _, s := range f.job.Data.Mixture {
		item := map[string]any{}
		for _, k := range s.fields() {
			if !k.value().IsZero() {
				item[k.name] = k.value().Interface()
			}
		}
		if s.Files != nil {
			item["data_files"] = maps.Clone(s.Files)
		}
		items = append(items, item)
	}
	if items == nil {
		return nil
	}
	return items
}

func (mixtureField) schema() map[string]any {
	text := map[string]any{"type": []any{"string", "null"}}
	return map[string]any{"type": []any{"array", "null"}, "items": map[string]any{
		"type": []any{"object", "string"}, "required": []any{"path"}, "additionalProperties": false,
		"properties": map[string]any{
			"path": text, "name": text, "data_dir": text, "split": text, "data_files": textOrList("object", "null"),
			"columns": textOrList("null"), "fraction": map[string]any{"type": []any{"number", "null"}, "exclusiveMinimum": 0},
			"weight": map[string]any{"type": []any{"number", "null"}, "exclusiveMinimum": 0, "maximum": 1},
		},
	}}
}
