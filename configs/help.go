package configs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file describes the keys and the recipes, for the command line. The manual's tables are made from the same words.

// A Help says what a key or a recipe is for.
type Help struct {
	Name    string
	Meaning string // as plain text
	Default string // of one of heed's own keys
}

// Recipes lists the shipped recipes, each with the opening words of its first comment.
func Recipes() (list []Help) {
	opening := regexp.MustCompile(`^# (.*?)(?:[.:]\s|\n)`)
	for _, name := range recipeNames() {
		text, _ := Recipe(name)
		list = append(list, Help{Name: name, Meaning: string(opening.FindSubmatch(text)[1])})
	}
	return list
}

// Studies names the shipped studies, as heed study takes them.
func Studies() []string { return shippedStudies.names() }

// Recipe is the text of a shipped recipe or, for studies/NAME, of a shipped study.
func Recipe(name string) ([]byte, error) {
	text, err := recipes.ReadFile(name + ".yaml")
	if err == nil {
		return text, nil
	}
	names := recipeNames()
	for _, study := range Studies() {
		names = append(names, shippedStudies.dir+study)
	}
	meant := closest(strings.TrimSuffix(name, ".yaml"), names)
	if slices.Contains(Studies(), name) {
		meant = []string{shippedStudies.dir + name}
	}
	return nil, fmt.Errorf("%s is not a shipped recipe (%s)%s", printable(name), strings.Join(names, ", "), didYouMean(meant))
}

// Keys describes a key, the keys of a section or, for "", all that a job may set. It also says what heed makes of a key of TRL's.
func Keys(name string) (list []Help, _ error) {
	name = strings.ReplaceAll(name, "-", "_")
	for _, k := range Default().keys() {
		if section := sectionOf(k.name); section != recordedSection && (name == "" || name == k.name || name == section) {
			list = append(list, Help{k.name, plain(k.meaning()), plain(k.defaultText())})
		}
	}
	if list != nil {
		return list, nil
	}
	if meaning := trlMeaning(name); meaning != "" {
		return []Help{{Name: name, Meaning: plain(meaning)}}, nil
	}
	advice, _ := advise(name, Default().keys())
	return nil, fmt.Errorf("there is no key %s%s", printable(name), advice)
}

func trlMeaning(name string) string {
	for _, t := range translations() {
		if t.name == name {
			return "Translated. In heed: " + t.doc + "."
		}
	}
	for _, f := range foreignKeys() {
		switch {
		case !slices.Contains(f.keys(), name):
		case f.refusal != "" && f.same != "":
			return "Refused, except at null and " + strings.Join(strings.Fields(f.same), ", ") + ": " + f.refusal + "."
		case f.refusal != "":
			return "Refused: " + f.refusal + "."
		default:
			return strings.TrimSuffix("Accepted and ignored: "+f.remark, ": ") + "."
		}
	}
	return ""
}

// meaning says in Markdown what the key does, and which values it takes.
func (k key) meaning() string {
	text := k.doc
	if k.grpo {
		text = "GRPO. " + text
	}
	if k.choices != nil {
		return text + " One of " + codes(k.choices) + "."
	} else if k.limit.text != "" && sectionOf(k.name) != recordedSection {
		return text + " Must be " + k.limit.text + "."
	}
	return text
}

// defaultText gives in Markdown the value of a key of [Default].
func (k key) defaultText() string {
	switch {
	case sectionOf(k.name) == recordedSection:
		return ""
	case k.required && (k.value().IsZero() || k.name == datasetKey):
		return "**required**"
	case k.unset != "":
		return k.unset
	}
	return "`" + strings.Trim(k.text(), `"`) + "`"
}

func codes(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

var markdownLink = regexp.MustCompile(`\[([^\[\]]+)\]\([^()\s]+\)`)

// plain drops Markdown's links and marks.
func plain(text string) string {
	return strings.NewReplacer("`", "", "**required**", "required").Replace(markdownLink.ReplaceAllString(text, "$1"))
}
