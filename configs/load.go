package configs

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const paperWeight = 0.3 // of a task_perturbation section that gives none

// Load reads the YAML file at source, or the shipped recipe of that name, and
// applies overrides in order. With an empty source there are only the overrides.
//
// An override is key=value, with a dot after a section. A key that takes text
// takes the value as it stands; any other reads it as YAML. In the file and in an
// override alike, null restores a key's default and turns a section off.
//
// The error has a line for each mistake, starting with its place.
func Load(source string, overrides []string) (*Job, error) {
	return newLoader().read(source, overrides)
}

// LoadAs is [Load] for a job whose method is known, "sft" or "grpo". It refuses a config that is for the other.
// An empty method leaves it to the config.
func LoadAs(method, source string, overrides []string) (*Job, error) {
	l := newLoader()
	l.method = method
	return l.read(source, overrides)
}

// LoadToPlay is [Load] for a job that plays games and trains nothing, and so need not name a model or a data set.
func LoadToPlay(source string, overrides []string) (*Job, error) {
	l := newLoader()
	l.optional = []string{modelKey, datasetKey}
	for _, k := range l.job.rewardKeys() { // a reward may choose among actions, however the model was trained
		l.keys[indexOf(l.keys, k.name)].grpo = false
	}
	return l.read(source, overrides)
}

func (l *loader) read(source string, overrides []string) (*Job, error) {
	var text []byte
	if source != "" {
		var err error
		if text, err = shippedRecipes.read(source); err != nil {
			return nil, err
		}
	}
	return l.load(source, text, overrides)
}

type loader struct {
	job            *Job
	keys, defaults []key
	given          map[string]place   // the keys and sections that are set, and where
	excused        map[string]bool    // the top-level keys and sections with a setting that could not be read
	optional       []string           // required keys that this job can do without
	method         string             // the command's; "" leaves it to the config
	stored         bool               // heed wrote the text, so it has every key, used or not
	probeRemoved   bool               // the one section that is on by default, and so stays on when its keys are reset
	waiting        map[string]setting // TRL's keys that are judged once the overrides are in
	study          layers
	ignored        []string
	problems       []problem
}

func newLoader() *loader {
	l := &loader{job: Default(), defaults: allKeys(), given: map[string]place{}, excused: map[string]bool{}, waiting: map[string]setting{}}
	l.job.Recorded = &Recorded{}
	l.keys = l.job.keys()
	return l
}

func (l *loader) load(source string, text []byte, overrides []string) (*Job, error) {
	readable := source == "" || l.file(text)
	if format := l.job.Recorded.Format; format > Format {
		// Its other keys may mean something else now, so they go unremarked.
		return nil, fmt.Errorf("%s was written by a newer heed: it has heed.format %d, and this version reads format %d; upgrade heed",
			printable(source), format, Format)
	}
	inStudy := len(overrides) + 1
	l.setAll(l.study.shared, inStudy)
	for i, override := range overrides {
		l.override(override, place{override: i + 1})
	}
	l.setAll(l.study.arm, inStudy)
	if !l.has(recordedSection) {
		l.job.Recorded = nil
	}
	l.settleMethod()
	l.settleTRL()
	if l.job.Method != "grpo" && l.has(perturbationSection) && !l.has(weightKey) {
		l.job.Perturbation.Weight = paperWeight
	}
	if l.probeRemoved && !l.has(probeSection) {
		l.job.Probe.Episodes = 0
	}
	for _, k := range l.keys {
		if v := k.value(); v.Kind() == reflect.Map && v.Len() == 0 {
			v.SetZero()
		}
	}
	if l.has("probe.run") && l.job.Probe.Run == nil { // [] is not the default
		l.job.Probe.Run = []string{"none"}
	}
	if !l.stored && l.job.Recorded == nil {
		l.refuseUnused()
	}
	l.job.validate(func(name, problem string) {
		// A key may be missing only because its line is already reported as unreadable.
		aboutMissingKey := !l.has(name) || sectionOf(name) == "holdout"
		excused := !readable || l.excused[cmp.Or(sectionOf(name), name)] || slices.Contains(l.optional, name)
		if !aboutMissingKey || !excused {
			l.report(l.given[name], "%s %s", name, problem)
		}
	})
	if len(l.problems) > 0 {
		return nil, l.error(source, overrides)
	}
	return l.job, nil
}

// settleMethod decides between SFT and GRPO, refuses the other's keys, and applies the defaults that differ.
func (l *loader) settleMethod() {
	j := l.job
	grpoKeys := slices.DeleteFunc(slices.Clone(l.keys), func(k key) bool { return !k.grpo || !l.has(k.name) })
	switch {
	case l.has(methodKey):
		if l.method != "" && l.method != j.Method && slices.Contains(l.keys[indexOf(l.keys, methodKey)].choices, j.Method) {
			l.report(l.given[methodKey], "this is a config for heed %s, not heed %s", j.Method, l.method)
		}
	case l.method != "":
		j.Method = l.method
	case len(grpoKeys) > 0:
		j.Method = "grpo"
	}
	if j.Method == "grpo" {
		j.grpoDefaults(l.has)
		return
	}
	for _, k := range grpoKeys {
		l.report(l.given[k.name], "%s is a key of GRPO: remove it, or run heed grpo", k.name)
		l.reset(indexOf(l.keys, k.name)) // its value is beside the point
	}
}

func (l *loader) file(text []byte) (readable bool) {
	root := parse(text, func(line int, problem string) { l.report(place{line: line}, "%s", problem) })
	if root == nil {
		return false
	}
	if root.kind != mapping {
		l.report(place{line: root.line}, "a config is lines of `key: value`, with a space after the colon, not %s", root.describe())
		return false
	}
	l.setAll(root.fields, 0)
	return true
}

// setAll applies the lines of a file.
func (l *loader) setAll(fields []field, override int) {
	var translated []field
	for _, f := range fields {
		if _, ok := translationOf(f.name); ok {
			translated = append(translated, f)
		} else if holdsAnchor := strings.HasPrefix(f.name, "x-") && f.value.anchored; !holdsAnchor && f.name != "$schema" {
			l.set(f.name, f.value, place{override, f.line})
		}
	}
	for _, f := range translated {
		l.set(f.name, f.value, place{override, f.line})
	}
}

func (l *loader) override(override string, at place) {
	name, text, ok := strings.Cut(override, "=")
	if name = strings.TrimSpace(name); !ok || name == "" {
		l.report(at, "an override is key=value, with no spaces around the =")
		return
	}
	if !utf8.ValidString(override) {
		l.report(at, "not UTF-8 text")
		l.excuse(name)
		return
	}
	name = undashed(name)
	n := &node{text: strings.TrimSpace(text)}
	if l.takesText(name, n.text) {
		n = &node{text: text, quoted: text != "null"}
	} else if strings.IndexAny(n.text, `[{"'`) == 0 {
		n = parse([]byte(n.text), func(_ int, problem string) { l.report(at, "%s", problem) })
	}
	if n == nil {
		l.excuse(name)
		return
	}
	l.set(name, n, at)
}

func (l *loader) takesText(name, text string) bool {
	i := indexOf(l.keys, name)
	if i < 0 {
		return strings.HasPrefix(name, splitsKey+".") || strings.HasPrefix(name, "env.")
	}
	if _, ok := l.keys[i].field.(selfCoded); ok { // a glob may start with [ too, and then rarely ends with ]
		return !bracketed.MatchString(text)
	}
	_, ok := l.keys[i].field.(*string)
	return ok
}

var bracketed = regexp.MustCompile(`(?s)^(\[.*\]|\{.*\})$`)

// set applies a value to a key, a section, a split or an entry of a key such as chat_template_kwargs.
func (l *loader) set(name string, n *node, at place) {
	if len(l.problems) > maxProblems || l.sftLoss(name, setting{n, at}) {
		return
	}
	head, variable, _ := strings.Cut(name, ".")
	if i := indexOf(l.keys, name); i >= 0 {
		l.setKey(i, n, at)
	} else if leavesIn(l.keys, name) != nil {
		l.setSection(name, n, at)
	} else if kwargs := l.kwargs(head); kwargs != nil && variable != "" {
		if strings.Count(name, ".")+n.depth() >= maxDepth {
			l.report(at, "%s", tooDeep)
			return
		}
		putNested(kwargs, variable, n)
		if at.override > 0 {
			l.given[head] = at
		}
	} else if split, ok := strings.CutPrefix(name, splitsKey+"."); ok {
		l.setSplit(split, n, at)
	} else if !l.setTRL(name, setting{n, at}) {
		l.unknown(name, n, at)
	}
}

// kwargs returns the field of a key that holds free names and values, and nil for any other name.
func (l *loader) kwargs(name string) (field *map[string]any) {
	if i := indexOf(l.keys, name); i >= 0 {
		field, _ = l.keys[i].field.(*map[string]any)
	}
	return field
}

func (l *loader) setKey(i int, n *node, at place) {
	k := l.keys[i]
	l.state(k.name)
	if first, ok := l.given[k.name]; ok && at.override == 0 {
		// Once in its section and once with a dot, which YAML takes for two keys.
		l.report(at, "duplicate key %s: it is already on line %d", quote(k.name), first.line)
		return
	}
	if n.isNull() {
		l.reset(i)
		return
	}
	if l.kwargs(k.name) != nil && at.override > 0 { // the whole is replaced, as on TRL's command line
		l.reset(i)
	}
	if strings.Count(k.name, ".")+n.depth() >= maxDepth { // as it would be in the run's config.yaml
		l.report(at, "%s", tooDeep)
		return
	}
	if problem := k.decode(n); problem != "" {
		l.report(at, "%s %s", k.name, problem)
		l.reset(i)
		l.excuse(k.name)
		return
	}
	l.given[k.name] = at
	if section := sectionOf(k.name); section != "" {
		l.given[section] = at
	}
}

func (l *loader) setSplit(split string, n *node, at place) {
	switch {
	case n.isNull():
		delete(l.job.Eval.Games, split)
	case n.kind == scalar:
		put(&l.job.Eval.Games, split, n.text)
		l.given[splitsKey] = at
	default:
		l.report(at, "%s.%s must be text, not %s", splitsKey, printable(split), n.describe())
	}
}

func (l *loader) setSection(name string, n *node, at place) {
	leaves := leavesIn(l.keys, name)
	heading := n.isNull() && n.text == "" && at.line > 0 // a name with nothing under it
	switch {
	case n.kind == mapping || heading:
		l.given[name] = at
		for _, f := range n.fields {
			l.set(name+"."+f.name, f.value, place{at.override, f.line})
		}
	case n.isNull():
		delete(l.given, name)
		l.probeRemoved = l.probeRemoved || name == probeSection
		for _, leaf := range leaves {
			l.reset(indexOf(l.keys, name+"."+leaf))
			l.state(name + "." + leaf)
		}
	case name == "env": // whose value may be a secret
		l.report(at, "env is a section: give it keys and variables, as in env: {max_steps: 30, HF_HOME: /data/hf}")
	default:
		l.report(at, "%s is a section, and can't be %s: set its keys (%s), as in %s.%s=..., or remove it with null",
			name, n.describe(), strings.Join(leaves, ", "), name, leaves[0])
	}
}

func (l *loader) unknown(name string, n *node, at place) {
	keys := slices.DeleteFunc(slices.Clone(l.keys), func(k key) bool { return k.grpo && l.method == "sft" })
	advice, meant := advise(name, keys)
	if advice == "" && n.anchored && sectionOf(name) == "" {
		advice = "; to only hold an anchor, start its name with x-"
	}
	l.report(at, "unknown key %s%s", quote(name), advice)
	for _, m := range meant {
		l.excuse(m)
	}
	// Go on into a misspelt section, so that its own mistakes needn't wait for another try.
	if len(meant) == 1 && n.kind == mapping && leavesIn(l.keys, meant[0]) != nil {
		l.setSection(meant[0], n, at)
	}
}

func (l *loader) reset(i int) {
	if field, ok := l.keys[i].field.(selfCoded); ok {
		field.decode(&node{})
	} else {
		l.keys[i].value().Set(l.defaults[i].value())
	}
	delete(l.given, l.keys[i].name)
}

func (l *loader) has(name string) bool {
	_, ok := l.given[name]
	return ok
}

func (l *loader) excuse(name string) {
	l.excused[cmp.Or(sectionOf(name), name)] = true
}
