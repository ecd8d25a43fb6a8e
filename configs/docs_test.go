package configs

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite schema.json, and the tables in docs/configuration.md")

const docPath = "../docs/configuration.md"

func readDoc(t *testing.T) string {
	text, err := os.ReadFile(docPath)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func reference() string {
	const header = "\n| key | default | meaning | may change on resume |\n|---|---|---|---|\n"
	text, section := header, ""
	for _, k := range allKeys() {
		if s := sectionOf(k.name); s != section {
			section = s
			text += "\n### " + section + "\n" + header
		}
		free := ""
		if k.free && section != recordedSection {
			free = "✓"
		}
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.name, k.defaultText(), cell(k.meaning()), free)
	}
	return text + "\n"
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

func trlReference() string {
	text := "\n### Translated\n\n| key | in heed |\n|---|---|\n"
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
	return text + "\n"
}

func TestTheDocsListEveryKeyAsItIs(t *testing.T) {
	doc := readDoc(t)
	for name, table := range map[string]string{"keys": reference(), "TRL's keys": trlReference()} {
		at := regexp.MustCompile(`(?s)<!-- ` + name + `: .*? -->\n(.*)<!-- end of ` + name + ` -->`).FindStringSubmatchIndex(doc)
		if at == nil {
			t.Fatalf("the markers round the %s are gone", name)
		}
		doc = doc[:at[2]] + table + doc[at[3]:]
	}
	checkCurrent(t, docPath, doc)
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

func TestTheDocsExamplesHold(t *testing.T) {
	doc := readDoc(t)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(doc)[1]
	mustLoad(t, example)

	_, err := loadText(base+"learning_rte: 1e-4\nload_in_4bit: true\nsave_strategy: epochs\nprobe:\n  weight: 0.3\n", "max_steps=1.5")
	if !strings.Contains(doc, fmt.Sprintf("```text\n%v\n```", err)) {
		t.Errorf("the docs don't show these messages:\n%v", err)
	}
	for _, name := range recipeNames() {
		if !strings.Contains(doc, "../configs/"+name+".yaml") {
			t.Errorf("the docs don't list the recipe %s", name)
		}
	}
}
