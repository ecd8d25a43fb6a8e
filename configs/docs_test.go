package configs

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the key reference in docs/configuration.md")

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
		value, meaning, free := "`"+k.text()+"`", k.doc, ""
		switch {
		case section == recordedSection:
			value = ""
		case k.required && k.value().IsZero():
			value = "**required**"
		case k.unset != "":
			value = k.unset
		}
		if k.choices != nil {
			meaning += " One of `" + strings.Join(k.choices, "`, `") + "`."
		} else if k.limit.text != "" && section != recordedSection {
			meaning += " Must be " + k.limit.text + "."
		}
		if k.free && section != recordedSection {
			free = "✓"
		}
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.name, value, meaning, free)
	}
	return text + "\n"
}

func TestTheDocsListEveryKeyAsItIs(t *testing.T) {
	doc := readDoc(t)
	at := regexp.MustCompile(`(?s)<!-- keys: .*? -->\n(.*)<!-- end of keys -->`).FindStringSubmatchIndex(doc)
	if at == nil {
		t.Fatal("the markers round the key reference are gone")
	}
	want := doc[:at[2]] + reference() + doc[at[3]:]
	if *update {
		if err := os.WriteFile(docPath, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if doc != want {
		t.Error("docs/configuration.md is out of step with keys.go: run go test ./configs -update")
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
