package configs

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Study is a grid of jobs: each arm with each seed.
type Study struct {
	Dir   string // output_dir, which holds a run folder for each job
	Seeds []int64
	Arms  []Arm // the first is the baseline
}

// An Arm is a job that is run with each of a study's seeds.
type Arm struct {
	Name string
	job  *Job
}

// Job is the arm's job for one seed, which begins its run or goes on with it. It shares its maps and lists with the arm's other jobs.
func (s *Study) Job(arm Arm, seed int64) *Job {
	job := *arm.job
	job.Seed, job.RunName, job.Resume = seed, arm.Name, "auto"
	job.OutputDir = filepath.Join(s.Dir, fmt.Sprintf("%s-seed%d", arm.Name, seed))
	return &job
}

// layers are what a study lays over its base job: shared before the command line's overrides, and arm after them.
type layers struct {
	source      string
	shared, arm []field
}

// studyReader reads the keys that are a study's own, and keeps the rest for its jobs.
type studyReader struct {
	Study
	source, base string
	shared, arms []field
	problems     []string
}

// LoadStudy reads the study at source, or the shipped one of that name, and loads every arm's job.
// The overrides change what the arms share, so an arm's own keys win over them. Its error is like that of [Load].
func LoadStudy(source string, overrides []string) (*Study, error) {
	text, err := shippedStudies.read(source)
	if err != nil {
		return nil, err
	}
	r := &studyReader{source: source}
	if root := parse(text, func(line int, problem string) { r.report(r.at(line), "%s", problem) }); root != nil {
		r.file(root)
	}
	if r.problems == nil {
		overrides = slices.DeleteFunc(slices.Clone(overrides), r.override)
		r.require()
	}
	if r.problems == nil {
		r.loadArms(overrides)
	}
	if r.problems != nil {
		return nil, errors.New(strings.Join(r.problems[:min(len(r.problems), maxProblems)], "\n"))
	}
	return &r.Study, nil
}

func (r *studyReader) at(line int) string {
	if line == 0 {
		return printable(r.source)
	}
	return fmt.Sprintf("%s:%d", printable(r.source), line)
}

func (r *studyReader) report(at, format string, args ...any) {
	r.problems = append(r.problems, at+": "+fmt.Sprintf(format, args...))
}

func (r *studyReader) file(root *node) {
	if !slices.ContainsFunc(root.fields, func(f field) bool { return f.name == "arms" }) {
		return // it is likely a job's, whose keys would only be misjudged
	}
	for _, f := range root.fields {
		if f.name == "arms" {
			r.readArms(f)
		} else if !r.set(f.name, f.value, r.at(f.line)) {
			r.shared = append(r.shared, f)
		}
	}
}

// override applies one that is for the study itself, and reports whether it was.
func (r *studyReader) override(override string) bool {
	name, text, _ := strings.Cut(override, "=")
	name, at := undashed(strings.TrimSpace(name)), "override "+quote(override)
	n := &node{text: text, quoted: true}
	switch name {
	case "arms":
		r.report(at, "arms are given in the file; --only NAME,... trains some of them")
		return true
	case "seeds":
		if n = parse([]byte("["+strings.Trim(text, "[] ")+"]"), func(_ int, problem string) { r.report(at, "%s", problem) }); n == nil {
			return true
		}
	}
	return r.set(name, n, at)
}

// set applies a key that is the study's own, and reports whether it was.
func (r *studyReader) set(name string, n *node, at string) bool {
	var problem string
	switch name {
	case "base":
		problem = key{field: &r.base, path: true}.decode(n)
	case "output_dir":
		problem = key{field: &r.Dir, path: true}.decode(n)
	case "seeds":
		problem = r.readSeeds(n)
	case "seed", "run_name", resumeKey:
		problem = "is set by the study for each run, from its arms and seeds"
	default:
		return false
	}
	if problem != "" {
		r.report(at, "%s %s", name, problem)
	}
	return true
}

func (r *studyReader) readSeeds(n *node) (problem string) {
	if r.Seeds = nil; n.kind != list {
		return "must be a list, as in [1, 2, 3], not " + n.describe()
	}
	for _, item := range n.items {
		seed, ok := item.integer()
		if !ok || seed < 0 {
			return "must be whole numbers from 0, not " + item.describe()
		}
		if slices.Contains(r.Seeds, seed) {
			return "has " + strconv.FormatInt(seed, 10) + " twice, and a repeated seed is no new evidence"
		}
		r.Seeds = append(r.Seeds, seed)
	}
	return ""
}

var armName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.+-]{0,49}$`)

func (r *studyReader) readArms(arms field) {
	if arms.value.kind != mapping {
		r.report(r.at(arms.line), "arms must give each arm's name and keys, as in {plain: {}, fast: {learning_rate: 1e-3}}, not %s",
			arms.value.describe())
	}
	for _, arm := range arms.value.fields {
		switch {
		case !armName.MatchString(arm.name):
			r.report(r.at(arm.line), "the arm %s names folders: use up to 50 letters, digits and _ . + -, and start with a letter or digit",
				quote(arm.name))
		case arm.value.kind != mapping && !arm.value.isNull():
			r.report(r.at(arm.line), "the arm %s must be keys with values, or {} for none, not %s", arm.name, arm.value.describe())
		}
		for _, f := range arm.value.fields {
			if slices.Contains([]string{"base", "output_dir", "seeds", "arms", "seed", "run_name", resumeKey}, f.name) {
				r.report(r.at(f.line), "%s is the study's to set, not an arm's", f.name)
			}
		}
		r.arms = append(r.arms, arm)
	}
}

func (r *studyReader) require() {
	if r.arms == nil {
		r.report(r.at(0), "a study needs arms, as in arms: {plain: {task_perturbation: null}, paper: {task_perturbation.weight: "+
			"0.3}}; a single job is for heed sft or heed grpo")
		return
	}
	if r.Seeds == nil {
		r.report(r.at(0), "a study needs seeds, as in seeds: [1, 2, 3]")
	}
	if strings.TrimSpace(r.Dir) == "" {
		r.report(r.at(0), "a study needs output_dir, the folder for its runs")
	}
}

// loadArms reports a fault once, however many arms have it.
func (r *studyReader) loadArms(overrides []string) {
	var faults []string
	having := map[string][]string{}
	for _, arm := range r.arms {
		l := newLoader()
		l.study = layers{r.source, r.shared, arm.value.fields}
		job, err := l.read(r.base, overrides)
		if err != nil {
			for _, fault := range strings.Split(err.Error(), "\n") {
				if having[fault] = append(having[fault], arm.name); len(having[fault]) == 1 {
					faults = append(faults, fault)
				}
			}
			continue
		}
		if i := slices.IndexFunc(r.Arms, func(other Arm) bool { return job.differences(other.job) == nil }); i >= 0 {
			r.report(r.at(arm.line), "the arm %s is the same job as %s; an arm's keys are laid over the base job's", arm.name,
				r.Arms[i].Name)
		}
		job.Recorded = nil // the base may be a run's own config.yaml
		r.Arms = append(r.Arms, Arm{arm.name, job})
	}
	for _, fault := range faults {
		if len(having[fault]) < len(r.arms) {
			fault += " (in " + strings.Join(having[fault], ", ") + ")"
		}
		r.problems = append(r.problems, fault)
	}
}

// ChangedFrom lists how the job differs from one that [Job.YAML] wrote, in whatever could change a figure that it ends with.
func (j *Job) ChangedFrom(yaml []byte) ([]string, error) {
	l := newLoader()
	l.stored = true
	past, err := l.load("the recorded job", yaml, nil)
	if err != nil {
		return nil, err
	}
	return j.differences(past), nil
}

func (j *Job) differences(past *Job) (changes []string) {
	before := past.keys()
	for _, k := range j.keys() {
		// A limit that the job leaves open is whatever its run chose.
		if Inert(k.name) || sectionOf(k.name) == recordedSection || k.name == "eval.max_completion_length" && k.value().IsZero() {
			continue
		}
		if was := before[indexOf(before, k.name)]; !same(was, k) && j.whyUnused(k.name) == "" {
			changes = append(changes, change(was, k))
		}
	}
	return changes
}
