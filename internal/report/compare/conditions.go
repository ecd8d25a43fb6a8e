package compare

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/run"
)

const unrecorded = "not recorded"

// Conditions say how a figure was measured. Figures can be set against each other only where these are equal.
type Conditions struct {
	Way   string // of acting, where the model acts
	Set   string // the probe episodes
	Judge string // what decided that a swap makes an action wrong

	games, rows, setup, tokenizer string
	reader                        string // the model that labelled or embedded the responses
	prompt                        string // the settings that build it; "" if they are unknown
	remote                        bool   // the model is an endpoint
	episodes                      int    // that a probe found cases in
}

// source gives the prefix under which a key's way of acting and episodes are logged, or "" if training logged it.
func source(key string) (prefix string, isEval bool) {
	rest := strings.TrimPrefix(key, "holdout/")
	holdout, parts := key[:len(key)-len(rest)], strings.Split(rest, "/")
	switch {
	case parts[0] == "eval" && len(parts) > 2:
		return "eval/", true
	case parts[0] == "probe" && len(parts) > 2:
		return holdout + "probe/" + parts[1] + "/", false
	case parts[0] == "probe" || parts[0] == "attention":
		return holdout + "probe/", false
	}
	return "", false
}

// ConditionsOf gives the conditions of any metric, at each of a run's steps. It is nil for a metric of training, which has none.
func ConditionsOf(r *run.Results, key string) func(step int) Conditions {
	if isValidation(key) || strings.HasPrefix(key, testPrefix) {
		fixed := conditionsOnRows(r, key)
		return func(step int) Conditions {
			if isValidation(key) {
				return fixed
			}
			return fixed.guided(r, "eval/", step)
		}
	}
	prefix, isEval := source(key)
	if prefix == "" {
		return nil
	}
	pick := func(keys ...string) string { return settingsUnder(r, keys...) } // what a line doesn't record
	var fixed Conditions
	var sampling, length string
	if isEval {
		fixed.games = pick("eval.games."+strings.Split(key, "/")[1], "eval.episodes", "env.max_steps")
		sampling, length = pick("eval.top_k", "eval.top_p"), pick("eval.max_completion_length")
	} else {
		fixed.Set = fmt.Sprintf("inferred-%08x", crc32.ChecksumIEEE([]byte(pick(dataKey(r), "probe.dataset", "probe.episodes", "holdout"))))
		fixed.prompt, fixed.remote = promptSettings(r), isEndpoint(r)
	}
	if strings.Contains(key, "holdout/") || strings.Contains(key, "/trained/") {
		fixed.setup = pick("holdout")
	}
	if strings.HasSuffix(key, "probe/nll") { // a mean over tokens
		fixed.tokenizer = r.Config["heed.fingerprints.tokenizer"]
	}
	var counts *run.Series
	if name := strings.Split(prefix, "/")[1]; strings.HasPrefix(prefix, "probe/") && name != "" {
		fixed.setup, counts = pick(probeKeys[name]...), r.Numbers[prefix+"episodes"]
	}

	ways, temperatures, judges := r.Texts[prefix+"decoding"], r.Numbers[prefix+"temperature"], r.Texts[prefix+"judge"]
	if strings.Contains(key, "nll_change") { // teacher-forced
		ways = nil
	}
	readers := r.Texts[readerKey(key)]
	return func(step int) Conditions {
		c := fixed
		n, _ := counts.At(step)
		c.Way, c.Judge, c.episodes = ways[step], judges[step], int(n)
		if c.reader = readers[step]; strings.HasPrefix(c.Way, "free") {
			c.setup += length
		}
		if t, _ := temperatures.At(step); t > 0 {
			c.Way, c.setup = fmt.Sprintf("%s at T=%g", c.Way, t), c.setup+sampling
		}
		if isEval {
			c.Way = cmp.Or(c.Way, unrecorded)
		} else {
			c.Set = cmp.Or(r.Texts["probe/set"][step], c.Set)
		}
		if ways[step] != "" {
			return c.guided(r, prefix, step)
		}
		return c
	}
}

// readerKey is where a line names the other model that gave a probe's figure, or "" if none did.
func readerKey(key string) string {
	for _, p := range probe.All() {
		for _, f := range p.Figures {
			if prefix := "probe/" + p.Name + "/"; f.By != "" && key == prefix+f.Name {
				return prefix + f.By
			}
		}
	}
	return ""
}

// guided adds the guidance, if there was any, that a step's line records under prefix.
func (c Conditions) guided(r *run.Results, prefix string, step int) Conditions {
	guide := agent.Labelled(prefix, func(key string) float64 {
		x, _ := r.Numbers[key].At(step)
		return x
	})
	c.Way, c.setup = guide.Way(c.Way, 0), c.setup+r.Texts[prefix+"contrasts"][step]
	return c
}

// testPrefix begins the keys of the scores on eval.dataset.
const testPrefix = "eval/data/"

// isValidation reports whether a key is one of those that TRL logs on the validation split.
func isValidation(key string) bool { return strings.HasPrefix(key, "eval_") }

// conditionsOnRows are those of a figure on the validation split or on eval.dataset.
func conditionsOnRows(r *run.Results, key string) (c Conditions) {
	if c.rows = settingsUnder(r, "eval.dataset"); isValidation(key) {
		c.rows = settingsUnder(r, dataKey(r), "dataset_config", "dataset_test_split")
	}
	switch {
	case strings.Contains(key, "reward"):
		c.setup = settingsUnder(r, "reward", "reward_funcs", "reward_weights")
	case isValidation(key): // a mean over the trained tokens
		c.prompt, c.tokenizer = promptSettings(r), r.Config["heed.fingerprints.tokenizer"]
		c.setup = settingsUnder(r, "assistant_only_loss", "completion_only_loss")
	}
	return c
}

// settingsUnder joins a run's settings that are, or are under, the given keys. A run with no config matches no other.
func settingsUnder(r *run.Results, keys ...string) string {
	if r.Config == nil {
		return r.Name
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(r.Config)) {
		if isUnder(name, keys) {
			pairs = append(pairs, name+"="+r.Config[name])
		}
	}
	return strings.Join(pairs, "\n")
}

// promptSettings are those that build a run's prompts, or "" if they are unknown.
func promptSettings(r *run.Results) string {
	switch {
	case r.Config == nil:
		return ""
	case r.Config["prompt.format"] == "stepwise": // no other format uses the rest of the section
		return settingsUnder(r, "prompt") + "\n" + settingsUnder(r, promptKeys...)
	}
	return "\n" + settingsUnder(r, promptKeys...)
}

// probeKeys are the config keys that change what a probe measures.
var probeKeys = map[string][]string{
	"replaced": {"probe.swap_column", "probe.wrong_column"}, "paraphrase": {"probe.paraphrases"}, "boost": {"probe.boost"},
}

// promptKeys are the config keys, outside the prompt section, that change what the model reads of an episode.
var promptKeys = []string{"max_length", "max_observation_length", "chat_template_kwargs"}

// isUnder reports whether a config key is one of names, or in a section that is.
func isUnder(key string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return key == name || strings.HasPrefix(key, name+".") })
}

func dataKey(r *run.Results) string {
	if r.Config["heed.fingerprints.data"] != "" {
		return "heed.fingerprints.data"
	}
	return "dataset_name"
}

func isEndpoint(r *run.Results) bool { return endpoint.Is(r.Config["model_name_or_path"]) }

var lengthSetting = regexp.MustCompile(`\nmax_length=\d+`)

// promptFor gives the prompt settings that other must share. An endpoint has no max_length, and a local model always records one.
func (c Conditions) promptFor(other Conditions) string {
	if c.prompt != "" && (c.remote || other.remote) {
		return "\n" + strings.TrimSpace(lengthSetting.ReplaceAllString(c.prompt, ""))
	}
	return c.prompt
}

// mismatch says why figures measured under c and under other can't be compared, or "" if they can.
func (c Conditions) mismatch(other Conditions) string {
	switch {
	case c.Way != other.Way:
		return "different ways of acting"
	case c.Way == unrecorded:
		return "way of acting " + unrecorded
	case c.Set != other.Set:
		return "different probe sets"
	case c.promptFor(other) != other.promptFor(c) && c.prompt != "" && other.prompt != "":
		return "different prompt settings"
	case c.Judge != other.Judge || c.reader != other.reader:
		return "different judges"
	case c.games != other.games:
		return "different games"
	case c.rows != other.rows:
		return "different data"
	case c.episodes != other.episodes:
		return "different cases"
	case c.tokenizer != other.tokenizer && c.tokenizer != "" && other.tokenizer != "":
		return "different tokenizers"
	case c.setup != other.setup:
		return "measured with different settings"
	}
	return ""
}

// episodes is how many episodes a figure rests on, or 0 if that is not recorded.
func episodes(r *run.Results, key string, step int) int {
	prefix, isEval := source(key)
	if isEval {
		prefix = key[:strings.LastIndexByte(key, '/')+1]
	}
	n, _ := r.Numbers[prefix+"episodes"].At(step)
	if prefix == testPrefix { // it has no count of episodes, but a figure over them
		n, _ = cmp.Or(r.Numbers[prefix+"episode_n"], r.Numbers[key+"_n"]).At(step)
	}
	if cases, logged := r.Numbers[key+"_n"].At(step); logged {
		n = min(n, cases)
	}
	return int(n)
}
