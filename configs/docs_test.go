package configs

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite schema.json and docs/keys.md")

const referenceOpening = `<!-- Written from the table of keys in configs/ by: go test ./configs -update -->
# Keys

This page lists every key that a job's config may hold, and then [what heed makes of TRL's other keys](#trls-other-keys).
'heed keys NAME' prints the same for one key or one section. A dot in a name leads into a section, so 'eval.episodes' is
'episodes' under 'eval:' in a YAML file.

A key marked GRPO is refused in an SFT job, and a key that only SFT uses is refused in GRPO. In GRPO, 'learning_rate' defaults
to 1e-6 and 'dataset_name' is optional. A default of null is described in words. The last column ticks the keys that may change
when a run is resumed; a path among them may lead to a new place, but the contents there must be the same.
A run writes the 'heed' section into its own 'config.yaml', so don't write that one yourself.

A config is one YAML or JSON document of up to 512 KiB. Anchors and merges work, and a top-level key that starts with 'x-' may
exist only to hold an anchor. Duplicate keys and custom tags are refused. As in Python's YAML, 'yes' and 'no' are booleans.
'warmup_steps', 'logging_steps', 'eval_steps' and 'save_steps' take a number of updates or, under 1, a fraction of the run.

On the command line, a switch may stand alone, as '--use_peft' or '--no_use_peft', and a list may be written as
'--lora_target_modules q_proj v_proj'. An override that the command would not use is refused, but a file may hold the keys of
other commands, so that one config serves them all.

## Keys outside any section
`

const trlOpening = `
## TRL's other keys

Each key of 'trl sft' and 'trl grpo' in TRL 1.20, and each older one below, is either one of the keys above, or is translated,
refused or ignored. A key that would change what is learned is refused, unless it asks for what heed does anyway; an override
such as 'deepspeed=null' undoes it. A key that cannot change what is learned is ignored, and one notice lists all such keys.

In 'env', a name that starts with a capital or ends in '_proxy' is an environment variable, as in TRL. Its value is never written
to the run folder, so 'heed resume' needs it in its own environment.
`

// quoted turns the quotes round a name into backticks, which a raw string cannot hold.
func quoted(text string) string {
	return regexp.MustCompile(`(^|\s)'([^']+)'`).ReplaceAllString(text, "$1`$2`")
}

func reference() string {
	const header = "\n| key | default | meaning | may change on resume |\n|---|---|---|---|\n"
	text, section := quoted(referenceOpening)+header, ""
	for _, k := range allKeys() {
		if s := sectionOf(k.name); s != section {
			section = s
			text += "\n## " + section + "\n" + header
		}
		free := ""
		if k.free && section != recordedSection {
			free = "✓"
		}
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.name, k.defaultText(), cell(k.meaning()), free)
	}
	return text
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

func trlReference() string {
	text := quoted(trlOpening) + "\n### Translated\n\n| key | in heed |\n|---|---|\n"
	for _, t := range translations() {
		text += fmt.Sprintf("| `%s` | %s |\n", t.name, t.doc)
	}
	text += "\n### Refused\n\n| keys | accepted at null, and | why, and what to use |\n|---|---|---|\n"
	for _, f := range refusedKeys() {
		text += fmt.Sprintf("| %s | %s | %s |\n", codes(f.keys()), strings.TrimPrefix(codes(strings.Fields(f.same)), "``"), f.refusal)
	}
	text += "\n### Ignored\n\n| keys | remark |\n|---|---|\n"
	for _, f := range ignoredKeys() {
		text += fmt.Sprintf("| %s | %s |\n", codes(f.keys()), f.remark)
	}
	return text
}

func TestTheDocsListEveryKeyAsItIs(t *testing.T) {
	checkCurrent(t, "../docs/keys.md", reference()+trlReference())
}

// checkCurrent holds a generated file to what it should say or, with -update, writes it.
func checkCurrent(t *testing.T, path, want string) {
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of step with the keys: run go test ./configs -update", path)
	}
}
