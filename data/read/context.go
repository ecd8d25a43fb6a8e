package read

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// This file reads the columns that the chat template takes beside the turns.

// instructionColumns are what services call a system prompt that they take apart from the turns.
var instructionColumns = []string{"instructions", "system_instruction", "system_instructions", "systemInstruction", "system_message"}

// addSystem puts a column's system prompt before turns that have none of their own, and a service's instructions before any.
func (p *rowParser) addSystem() error {
	e, column := p.episode, p.row.First(systemColumns...)
	if column == "" && !p.Format1 {
		column = p.row.First(instructionColumns...)
	}
	if column == "" || len(e.Turns) == 0 || e.Document || !p.Format1 && p.uses(column) ||
		e.Turns[0].IsSystem() && among(column, systemColumns) {
		return nil
	}
	value, t := p.row[column], data.Turn{Role: "system"}
	if parts := p.row.At(column + ".parts"); parts != nil && !p.Format1 {
		value = parts
	} else if parts := recordsIn(value); parts != nil && typeOf(parts[0]) == "text" && !p.Format1 { // a span holds them as a string
		value = jsonval.Marshal(parts)
	}
	if err := p.parseContent(&t, value, jsonval.Record{}); err != nil {
		return fmt.Errorf("`%s`: %w", column, err)
	}
	switch first := &e.Turns[0]; {
	case t.Content == "":
		return nil
	case among(column, instructionColumns) && strings.Contains(first.Content, t.Content):
	case first.IsSystem():
		first.Content = t.Content + "\n\n" + first.Content
	default:
		e.Turns = slices.Insert(e.Turns, 0, data.Turn{Role: "system", Content: t.Content})
	}
	p.used = slices.Insert(p.used, 0, cmp.Or(p.paths[column], column))
	return nil
}

// addTools keeps the schemas as they are, down to the order of their keys, since templates print them.
func (p *rowParser) addTools() error {
	column := p.row.First(toolColumns...)
	if column == "" {
		return nil
	}
	tools, err := objectsIn(p.row[column])
	if err != nil {
		return jsonval.MustBe(column, "a list of schemas", p.row[column], err)
	}
	if !p.Format1 {
		var schemas []jsonval.Value
		for _, tool := range tools {
			schemas = append(schemas, schemasOf(tool)...)
		}
		tools = schemas
	}
	if p.heeded = append(p.heeded, column); len(tools) > 0 {
		p.episode.Tools = jsonval.Marshal(tools)
	}
	return nil
}

// kwargColumns are variables of chat templates that verl and others give columns of their own.
var kwargColumns = []string{"enable_thinking", "reasoning_effort", "thinking_budget"}

// addKwargs reads the row's variables for the chat template.
func (p *rowParser) addKwargs() error {
	e, kwargs := p.episode, p.row.Get("chat_template_kwargs")
	if err := jsonval.Decode(kwargs, &e.Kwargs); err != nil {
		return jsonval.MustBe("chat_template_kwargs", "an object", kwargs, err)
	}
	p.heeded = append(p.heeded, "chat_template_kwargs")
	for _, name := range kwargColumns {
		column := p.row.First(name)
		if column == "" || p.Format1 || e.Kwargs[name] != nil {
			continue
		}
		var value any = plainText(p.row[column])
		if n, ok := asNumber(p.row[column]); ok {
			value = n
		}
		if name == "enable_thinking" {
			var ok bool
			if value, ok = asBool(p.row[column]); !ok {
				return jsonval.MustBe(column, "true or false", p.row[column], nil)
			}
		}
		if e.Kwargs == nil {
			e.Kwargs = map[string]any{}
		}
		e.Kwargs[name], p.heeded = value, append(p.heeded, column)
	}
	return nil
}
