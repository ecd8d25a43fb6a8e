package configs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

const schemaPath = "schema.json"

type object = map[string]any

// schema describes a config for editors. It knows each key alone, and not the rules between keys.
func schema() object {
	section := func() object {
		return object{"type": []string{"object", "null"}, "properties": object{}, "additionalProperties": false}
	}
	root, patterns := section(), object{"^x-": true, `^\$schema$`: true}
	properties := root["properties"].(object)
	for _, k := range allKeys() {
		within := properties
		if s := sectionOf(k.name); s != "" {
			if properties[s] == nil {
				properties[s], patterns["^"+s+`\.`] = section(), true
			}
			within = properties[s].(object)["properties"].(object)
		}
		within[leafOf(k.name)] = keySchema(k)
	}
	properties["env"].(object)["patternProperties"] = object{variableName.String(): object{"description": "An environment variable, " +
		"as in TRL."}}
	for _, t := range translations() {
		patterns["^"+t.name+"$"] = object{"description": "TRL's key. In heed: " + t.doc + "."}
	}
	for _, f := range foreignKeys() {
		s := object{"description": strings.TrimSuffix("TRL's key, which heed ignores: "+f.remark, ": ") + "."}
		if f.refusal != "" {
			allowed := []any{nil, "", "None", []any{}, object{}}
			for same := range strings.FieldsSeq(f.same) {
				if allowed = append(allowed, (&node{text: same}).free()); same == "0" && f.switches != "" {
					allowed = append(allowed, false)
				}
			}
			s = object{"description": "Not supported: " + f.refusal + ".", "enum": allowed}
		}
		patterns["^("+strings.Join(f.keys(), "|")+")$"] = s
	}
	maps.Copy(root, object{"$schema": "http://json-schema.org/draft-07/schema#", "title": "A heed job", "type": "object",
		"patternProperties": patterns})
	return root
}

func keySchema(k key) object {
	s := object{"description": markdownLink.ReplaceAllString(k.meaning(), "$1")}
	if k.unset != "" {
		s["description"] = fmt.Sprintf("%s Default: %s.", s["description"], k.unset)
	} else if !k.required && sectionOf(k.name) != recordedSection {
		s["default"] = k.value().Interface()
	}
	if field, ok := k.field.(selfCoded); ok {
		if _, hasDefault := s["default"]; hasDefault {
			s["default"] = field.value()
		}
		s["anyOf"] = []any{field.schema(), object{"type": "null"}}
		return s
	}

	var choices []any
	for _, choice := range k.choices {
		choices = append(choices, choice)
	}
	// What else TRL's files say for these keys.
	for _, word := range map[string][]string{
		"loss_type": {"nll", "chunked_nll"}, "scale_rewards": {"true", "false"}, "report_to": append(otherTrackers(), "all"),
	}[k.name] {
		choices = append(choices, (&node{text: word}).free())
	}
	if slices.Contains(k.choices, "no") {
		choices = append(choices, false)
	}

	text := []string{"string", "number", "boolean"}
	t := k.value().Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Slice:
		item := object{"type": text}
		if choices != nil {
			item = object{"enum": choices}
		} else if t.Elem().Kind() == reflect.Float64 {
			item = object{"type": "number"}
		}
		s["anyOf"] = []any{object{"type": []string{"array", "null"}, "items": item}, item}
	case choices != nil:
		s["enum"] = append(choices, nil)
	case kind == reflect.String:
		s["type"] = append(text, "null")
	case kind == reflect.Bool:
		s["type"] = []string{"boolean", "null"}
	case kind == reflect.Map:
		s["type"], s["pattern"] = []string{"object", "string", "null"}, `^\{`
	case kind == reflect.Float64:
		s["type"] = []string{"number", "null"}
		maps.Copy(s, bounds(k.limit))
	default:
		s["type"] = []string{"integer", "null"}
		maps.Copy(s, bounds(k.limit))
	}
	return s
}

// bounds finds out what a limit allows, by trying it around the numbers that it speaks of.
func bounds(l limit) object {
	s := object{}
	if l.ok == nil {
		return s
	}
	marks := []float64{0, 1}
	for _, word := range regexp.MustCompile(`-?\d+`).FindAllString(strings.ReplaceAll(l.text, "a million", "1000000"), -1) {
		x, _ := (&node{text: word}).number()
		marks = append(marks, x)
	}
	slices.Sort(marks)
	const far, near = 1e9, 1e-6
	if !l.ok(-far) {
		least := marks[slices.IndexFunc(marks, func(x float64) bool { return l.ok(x) || l.ok(x+near) })]
		s[map[bool]string{true: "minimum", false: "exclusiveMinimum"}[l.ok(least)]] = least
		if least < 0 && !l.ok(0) {
			s["not"] = object{"const": 0}
		}
	}
	if slices.Reverse(marks); !l.ok(far) {
		most := marks[slices.IndexFunc(marks, func(x float64) bool { return l.ok(x) || l.ok(x-near) })]
		s[map[bool]string{true: "maximum", false: "exclusiveMaximum"}[l.ok(most)]] = most
	} else if !l.ok(far + 0.5) {
		s["anyOf"] = []any{object{"multipleOf": 1}, object{"exclusiveMaximum": 1}}
	}
	return s
}

func TestTheSchemaIsCurrent(t *testing.T) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(schema()); err != nil {
		t.Fatal(err)
	}
	checkCurrent(t, schemaPath, text.String())
}

// schemaChecker validates YAML as an editor would, with the shipped file.
func schemaChecker(t *testing.T) func(text string) error {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var config any
		if err := yaml.Load([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(config)
	}
}

func TestTheSchemaAcceptsWhatHeedShipsWritesAndTakesFromTRL(t *testing.T) {
	check := schemaChecker(t)
	texts := map[string]string{"variables and anchors": "env: {HF_HOME: /hf}\nx-a: &a 1\nprobe.episodes: 0\nreport_to: " +
		"[wandb]\nwarmup_ratio: 0.1"}
	for _, name := range recipeNames() {
		text, _ := shippedRecipes.read(name)
		texts[name] = string(text)
	}
	for method, trl := range trlScripts(t) {
		written, err := mustLoadAs(t, method, "heed: {format: 1}").YAML()
		if err != nil {
			t.Fatal(err)
		}
		texts["a run of "+method], texts["TRL's defaults for "+method] = string(written), asJSON(trl.Defaults)
	}
	for name, text := range texts {
		if err := check(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSchemaRefusesMistakes(t *testing.T) {
	check := schemaChecker(t)
	for _, text := range []string{
		"learning_rte: 1", "probe: {weight: 1}", "probe: 3", "bf16: maybe", "device: gpu", "report_to: [tensorbord]", "run_name: {a: b}",
		"holdout: {values: [[a]]}", "chat_template_kwargs: thinking", "load_in_4bit: true", "deepspeed: ds.json", "top_p: 0.9",
		"env: {game: a}",
	} {
		if check(text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}

func TestTheSchemaAndTheLoaderAgreeOnEveryNumber(t *testing.T) {
	check := schemaChecker(t)
	for _, k := range allKeys() {
		if k.limit.ok == nil {
			continue
		}
		for _, number := range []string{"-2", "-1", "0", "0.5", "1", "1.5", "2", "2000000"} {
			text := k.name + ": " + number
			if s := sectionOf(k.name); s != "" {
				text = fmt.Sprintf("%s: {%s: %s}", s, leafOf(k.name), number)
			}
			if taken := k.decode(&node{text: number}) == "" && k.problem() == ""; taken != (check(text) == nil) {
				t.Errorf("%s is taken by heed: %v, and the schema disagrees", text, taken)
			}
		}
	}
}
