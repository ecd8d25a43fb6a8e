package configs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A setting is a value, and where it was given.
type setting struct {
	*node
	at place
}

// A translation is a key of TRL's that heed has under another name or in another form.
type translation struct {
	name     string
	isSwitch bool
	late     bool // it depends on other keys, so it waits until the overrides are in
	apply    func(l *loader, name string, s setting)
	doc      string
}

func translations() []translation {
	renamed := func(old, name string) translation {
		return translation{name: old, doc: "`" + name + "`", apply: func(l *loader, old string, s setting) { l.rename(old, name, s) }}
	}
	return []translation{
		renamed("max_seq_length", "max_length"),
		renamed("evaluation_strategy", "eval_strategy"),
		renamed("dataset_config_name", "dataset_config"),
		renamed("dataset_prompt_column", "columns.prompt"),
		renamed("per_gpu_train_batch_size", "per_device_train_batch_size"),
		renamed("per_gpu_eval_batch_size", "per_device_eval_batch_size"),
		{name: "gradient_checkpointing", isSwitch: true, apply: (*loader).checkpointing,
			doc: "`activation_checkpointing`, which wins if one file has both"},
		{name: "warmup_ratio", apply: (*loader).warmupRatio,
			doc: "`warmup_steps`, as a fraction. In one file, a `warmup_steps` above 0 wins"},
		{name: "use_cpu", isSwitch: true, apply: (*loader).useCPU, doc: "`device: cpu`"},
		{name: "no_cuda", isSwitch: true, apply: (*loader).useCPU, doc: "`device: cpu`"},
		{name: "chat_template_path", apply: (*loader).templatePath,
			doc: "`chat_template`, read from a `.jinja` or `.j2` file; or `with_tools`, as for `chat_template`"},
		{name: "dataset_mixture", apply: (*loader).mixture,
			doc: "`datasets` and `test_split_size`. It is the Alignment Handbook's and Open R1's key"},
		{name: "model_init_kwargs", apply: (*loader).modelKwargs, doc: "each of its entries, as a key of its own"},
		{name: "torch_dtype", apply: func(l *loader, _ string, s setting) { l.set("dtype", s.node, s.at) }, doc: "`dtype`"},
		{name: "dtype", late: true, apply: (*loader).dtype,
			doc: "`bfloat16` is `bf16: true`, unless `bf16` is given. Trained weights stay float32, with a notice. `float16` is refused"},
		{name: generationBatchKey, late: true, apply: (*loader).generationBatch,
			doc: "`steps_per_generation` times `per_device_train_batch_size` times the processes"},
		{name: "packing", isSwitch: true, late: true, apply: (*loader).packing,
			doc: "accepted, and [needless](training.md#coming-from-trl): a batch is never padded"},
		{name: "metric_for_best_model", late: true, apply: (*loader).bestModel,
			doc: "ignored, but refused beside `save_total_limit` and validation, where TRL would spare the best checkpoint and heed " +
				"would delete it"},
		{name: "disable_dropout", isSwitch: true, late: true, apply: (*loader).disableDropout,
			doc: "`lora_dropout: 0`; there is no other dropout"},
		{name: "data_seed", late: true, apply: (*loader).dataSeed, doc: "accepted if it equals `seed`, which orders the data"},
		{name: "shuffle_dataset", isSwitch: true, late: true, apply: (*loader).shuffle,
			doc: "each epoch is shuffled anyway; `false` is refused in GRPO, where TRL would keep the order"},
		{name: "dataset_kwargs", late: true, apply: (*loader).datasetKwargs, doc: "accepted if its entries are all false"},
	}
}

func translationOf(name string) (_ translation, ok bool) {
	for _, t := range translations() {
		if t.name == name {
			return t, true
		}
	}
	return translation{}, false
}

// trlNames lists the keys that heed knows but does not have.
func trlNames() (names []string) {
	for _, t := range translations() {
		names = append(names, t.name)
	}
	for _, f := range foreignKeys() {
		names = append(names, f.keys()...)
	}
	return names
}

// variableName tells the environment variables that TRL takes in its env section from the keys of heed's.
var variableName = regexp.MustCompile(`^([A-Z_][A-Za-z0-9_]*|[a-z]+_proxy)$`)

// setTRL takes a setting that is TRL's and not heed's, and reports whether it was one.
func (l *loader) setTRL(name string, s setting) bool {
	if variable, ok := strings.CutPrefix(name, "env."); ok && variableName.MatchString(variable) {
		if s.kind != scalar || strings.Contains(s.text, "\x00") {
			l.report(s.at, "%s is an environment variable, and must be text", name)
		} else if put(&l.job.Variables, variable, s.text); s.isNull() {
			delete(l.job.Variables, variable)
		}
		return true
	}
	t, translated := translationOf(name)
	if translated && !t.late {
		t.apply(l, name, s)
		return true
	}
	if _, ok := foreignKey(name); !ok && !translated {
		return false
	}
	l.waiting[name] = s // an override may yet change it
	return true
}

// settleTRL applies, ignores or refuses the settings that waited.
func (l *loader) settleTRL() {
	for _, name := range slices.Sorted(maps.Keys(l.waiting)) {
		s := l.waiting[name]
		if t, ok := translationOf(name); ok {
			if !s.isEmpty() {
				t.apply(l, name, s)
			}
			continue
		}
		switch f, _ := foreignKey(name); {
		case f.asksNothing(s.node):
		case f.refusal != "":
			l.refuse(name, s, f.refusal)
			if name == "dataset_mixer" {
				l.excuse(datasetKey)
			}
		default:
			l.ignore(name, f.remark)
		}
	}
	l.settleTrackers()
	if l.ignored != nil {
		l.remark("these settings can't change what is learned, and are ignored: " + strings.Join(l.ignored, ", "))
	}
	if len(l.job.Variables) == 0 {
		l.job.Variables = nil
	} else {
		l.remark("the config sets " + strings.Join(slices.Sorted(maps.Keys(l.job.Variables)), ", ") +
			" in the environment; the run folder keeps no such values")
	}
}

// settleTrackers leaves report_to with each of heed's own trackers at most once.
func (l *loader) settleTrackers() {
	var kept []string
	for _, name := range l.job.ReportTo {
		switch {
		case strings.EqualFold(name, "none"):
		case name == "all":
			kept = append(kept, "tensorboard") // the one that needs no server
		case slices.Contains(otherTrackers(), name):
			l.ignore(name+" in report_to", "metrics are in metrics.jsonl; see docs/training.md")
		default:
			kept = append(kept, name)
		}
	}
	l.job.ReportTo = slices.Compact(slices.Sorted(slices.Values(kept)))
}

// otherTrackers are the values of report_to that transformers has and heed lacks.
func otherTrackers() []string {
	return strings.Fields("wandb trackio comet_ml neptune clearml dagshub dvclive swanlab codecarbon azure_ml flyte kubeflow")
}

func (l *loader) remark(text string) { l.job.Remarks = append(l.job.Remarks, text) }

func (l *loader) ignore(name, remark string) {
	if remark != "" {
		name += " (" + strings.ReplaceAll(remark, "`", "") + ")"
	}
	l.ignored = append(l.ignored, name)
}

func (l *loader) refuse(name string, s setting, advice string) {
	if s.kind == scalar && len(s.text) < 40 {
		name += ": " + printable(s.text)
	}
	l.report(s.at, "%s is not supported: %s", name, strings.ReplaceAll(advice, "`", ""))
}

// rename sets a key by its older name. A file's older names are read last, so that they meet the newer ones.
func (l *loader) rename(old, name string, s setting) {
	if s.at.override > 0 || !l.has(name) {
		l.set(name, s.node, s.at)
	} else if !s.isNull() && !s.equals(&node{text: fmt.Sprint(l.keys[indexOf(l.keys, name)].value())}) {
		l.report(s.at, "%s is the older name of %s, which line %d sets to something else; remove one", old, name, l.given[name].line)
	}
}

// checkpointing is no plain rename: TRL has both keys, with different defaults, so a file that it wrote has them at odds.
func (l *loader) checkpointing(old string, s setting) {
	const name = "activation_checkpointing"
	if on := l.isOn(old, s); s.at.override > 0 || !l.has(name) {
		l.set(name, &node{text: fmt.Sprint(on)}, s.at)
	} else if on != l.job.ActivationCheckpointing && !s.isNull() {
		l.ignore(old, name+" wins")
	}
}

func (l *loader) warmupRatio(name string, s setting) {
	switch ratio, ok := s.number(); {
	case !s.isNull() && !(ok && 0 <= ratio && ratio < 1):
		l.report(s.at, "%s must be at least 0 and under 1, not %s", name, s.describe())
	case s.at.override > 0 || l.job.WarmupSteps == 0:
		delete(l.given, "warmup_steps")
		l.set("warmup_steps", s.node, s.at)
	case ratio > 0:
		l.ignore(name, "warmup_steps wins, as it did in TRL")
	}
}

// isOn reads a switch.
func (l *loader) isOn(name string, s setting) bool {
	on, ok := s.boolean()
	if !ok && !s.isNull() {
		l.report(s.at, "%s must be true or false, not %s", name, s.describe())
	}
	return on
}

func (l *loader) useCPU(name string, s setting) {
	if l.isOn(name, s) {
		if s.at.override == 0 && l.job.Device == "cuda" {
			l.report(s.at, "%s is at odds with device: cuda; remove one", name)
		}
		l.job.Device = "cpu"
	} else if s.at.override > 0 && l.job.Device == "cpu" {
		l.reset(indexOf(l.keys, "device"))
	}
}

// WithTools is the value of chat_template_path, and then of Job.ChatTemplate, that adds tools to a model's template if it has none.
const WithTools = "with_tools"

// templatePath reads the template now, so that the run's config.yaml holds it.
func (l *loader) templatePath(name string, s setting) {
	if s.isEmpty() {
		l.rename(name, templateKey, setting{&node{}, s.at})
		return
	}
	if s.text == WithTools {
		l.rename(name, templateKey, s)
		return
	}
	if !strings.HasSuffix(s.text, ".jinja") && !strings.HasSuffix(s.text, ".j2") {
		l.refuse(name, s, "another model's tokens can't be added: name a .jinja file with a template for this model's tokens, "+
			"and its eos_token; or say "+WithTools+", which adds tools to the model's own template")
		return
	}
	text, err := readFile(s.text)
	if err != nil {
		l.report(s.at, "%s can't be read: %s", name, printable(err.Error()))
	} else if template, ok := asText(text); !ok {
		l.report(s.at, "%s names a file that is not UTF-8 text", name)
	} else if s.at.override == 0 && l.has(templateKey) {
		l.report(s.at, "%s and %s both give the template; remove one", name, templateKey)
	} else {
		l.set(templateKey, &node{text: template, quoted: true}, s.at)
	}
}

func (l *loader) modelKwargs(name string, s setting) {
	kwargs := s.unwrapped()
	if kwargs.kind != mapping && !kwargs.isEmpty() {
		l.report(s.at, "%s must be names and values, as in {dtype: bfloat16}", name)
	}
	for _, f := range kwargs.fields {
		switch f.name {
		case "revision":
			l.rename(name+".revision", "model_revision", setting{f.value, s.at})
		case "token":
			l.set("hub_token", f.value, s.at)
		case "dtype", "torch_dtype", "attn_implementation", "trust_remote_code", "use_cache", "device_map", "low_cpu_mem_usage",
			"load_in_4bit", "load_in_8bit":
			l.set(f.name, f.value, s.at)
		default:
			l.report(s.at, "%s.%s is not supported: the model is loaded as its config.json describes it, "+
				"so change that in a copy of its folder", name, printable(f.name))
		}
	}
}

func (l *loader) dtype(name string, s setting) {
	switch strings.TrimPrefix(s.text, "torch.") {
	case "float32":
	case "bfloat16":
		l.job.BF16 = cmp.Or(l.job.BF16, new(true))
		fallthrough
	case "auto":
		l.remark("trained weights are kept in float32, and bf16 decides how they are computed with " +
			"(TRL keeps them in dtype: " + s.text + ")")
	default:
		l.refuse(name, s, "use bfloat16 or float32")
	}
}

func (l *loader) packing(name string, s setting) {
	if l.isOn(name, s) {
		l.remark(fmt.Sprintf("packing is needless, since no batch is padded. A batch stays %d rows, where TRL's is that many blocks of "+
			"max_length tokens, so an epoch has the same rows in more updates", l.job.BatchSize))
	}
}

func (l *loader) bestModel(name string, s setting) {
	if l.job.SaveTotalLimit > 0 && l.job.Validates() {
		l.refuse(name, s, "save_total_limit keeps the newest checkpoints, and would delete the best: remove one of the two, "+
			"and choose by eval_loss in metrics.jsonl")
	} else {
		l.ignore(name, "")
	}
}

func (l *loader) disableDropout(name string, s setting) {
	if l.isOn(name, s) {
		l.job.LoRA.Dropout = 0
	}
}

func (l *loader) dataSeed(name string, s setting) {
	if seed, ok := s.integer(); !ok || seed != l.job.Seed {
		l.refuse(name, s, "seed decides the order of the data too: set that")
	}
}

func (l *loader) shuffle(name string, s setting) {
	if !l.isOn(name, s) && l.job.Method == "grpo" {
		l.refuse(name, s, "each epoch is shuffled, by seed: for a curriculum, train on each stage in turn, from the last one's checkpoint")
	}
}

func (l *loader) datasetKwargs(name string, s setting) {
	kwargs := s.unwrapped()
	if kwargs.kind != mapping || slices.ContainsFunc(kwargs.fields, func(f field) bool { return !f.value.equals(&node{text: "false"}) }) {
		l.refuse(name, s, "heed renders and tokenises each row itself, and adds no token that the chat template doesn't: "+
			"give the rows as conversations")
	}
}

// sftLoss takes loss_type as TRL's SFT trainer has it, and reports whether it was that and not GRPO's.
func (l *loader) sftLoss(name string, s setting) bool {
	if name != "loss_type" || l.method == "grpo" || !slices.Contains(sftLosses(), s.text) {
		return false
	}
	if l.reset(indexOf(l.keys, name)); s.text == "dft" {
		l.refuse(name, s, "SFT's loss is nll")
	}
	return true
}

func sftLosses() []string { return []string{"nll", "chunked_nll", "dft"} }
