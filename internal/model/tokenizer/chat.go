package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer/internal/jinja"
)

// A Chat holds the arguments of transformers' apply_chat_template.
type Chat struct {
	Messages []data.Message
	Tools    json.RawMessage // a JSON list of schemas, or nil
	// Kwargs are more variables for the template, such as enable_thinking. The
	// keys of a map within it are sorted; a json.RawMessage keeps its order.
	Kwargs              map[string]any
	AddGenerationPrompt bool
}

// Render returns the text that the model's chat template makes of a chat. A
// template that needs something unsupported is an error.
//
// The result never depends on the clock, or a resumed run would train on other
// text than it began with. See [StopClock].
func (t *Tokenizer) Render(chat Chat) (string, error) {
	variables, err := t.chat.variables(chat)
	if err != nil {
		return "", err
	}
	chosen := t.chat.plain
	if t.chat.toolUse != nil && variables["tools"] != nil {
		chosen = *t.chat.toolUse
	}
	if chosen.err != nil {
		return "", chosen.err
	}
	text, err := chosen.Render(variables)
	if err != nil {
		return "", fmt.Errorf("chat template: %w", err)
	}
	return text, nil
}

type chatTemplates struct {
	plain    chatTemplate
	toolUse  *chatTemplate  // for chats with tools, if the model has one
	specials map[string]any // bos_token and the like
}

// A chatTemplate is a template, or the reason that there is none.
type chatTemplate struct {
	*jinja.Template
	source string
	err    error
}

const templateAdvice = "put it in " + templateFile + " in a local copy of the model's folder"

func newChatTemplates(files map[string][]byte, config *config) chatTemplates {
	c := chatTemplates{specials: map[string]any{}}
	for name, token := range config.named {
		c.specials[name] = token.Content
	}
	if _, ok := files[toolUseFile]; ok {
		c.toolUse = &chatTemplate{err: fmt.Errorf("%s is not supported; to use it, move it to %s", toolUseFile, templateFile)}
	}
	if source, ok := files[templateFile]; ok {
		c.plain = parseTemplate(templateFile, string(source))
		return c
	}
	const where = "the chat_template of " + configFile
	var single string
	var named []struct{ Name, Template string }
	switch {
	case json.Unmarshal(config.ChatTemplate, &single) == nil && single != "":
		c.plain = parseTemplate(where, single)
	case json.Unmarshal(config.ChatTemplate, &named) == nil && len(named) > 0:
		c.plain.err = errors.New(`none of the model's chat templates is named "default"; choose one and ` + templateAdvice)
	default:
		c.plain.err = errors.New("the model has no chat template; use its instruct variant, or write a template and " + templateAdvice)
	}
	for _, entry := range named {
		switch entry.Name {
		case "default":
			c.plain = parseTemplate(where, entry.Template)
		case "tool_use":
			c.toolUse = new(parseTemplate(where, entry.Template))
		}
	}
	return c
}

func parseTemplate(where, source string) chatTemplate {
	parsed, err := jinja.Parse(StopClock(source))
	if err != nil {
		err = fmt.Errorf("%s: %w; to use another template, %s", where, err, templateAdvice)
	}
	return chatTemplate{parsed, source, err}
}

func (c *chatTemplates) variables(chat Chat) (map[string]any, error) {
	if len(chat.Messages) == 0 {
		return nil, errors.New("a chat needs at least one message")
	}
	messages := make([]any, len(chat.Messages))
	for i, message := range chat.Messages {
		var err error
		if messages[i], err = messageValue(message); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	variables := map[string]any{"tools": nil, "documents": nil}
	maps.Copy(variables, c.specials)
	for _, name := range slices.Sorted(maps.Keys(chat.Kwargs)) {
		if name == "messages" || name == "add_generation_prompt" || name == "chat_template" {
			return nil, fmt.Errorf("chat_template_kwargs can't set %s", name)
		}
		var err error
		if variables[name], err = jinja.FromGo(chat.Kwargs[name]); err != nil {
			return nil, fmt.Errorf("chat_template_kwargs: %q: %w", name, err)
		}
	}
	if len(chat.Kwargs) > 0 { // for a template that passes them on, whatever their names
		variables["heed_kwargs"], _ = jinja.FromGo(chat.Kwargs) // each has been converted once
	}
	if len(chat.Tools) > 0 {
		tools, err := jinja.FromJSON(chat.Tools)
		if err != nil {
			return nil, fmt.Errorf("tools: %w", err)
		}
		if tools != nil && !isListOfObjects(tools) {
			return nil, errors.New("tools must be a list of JSON objects")
		}
		variables["tools"] = tools
	}
	variables["messages"] = messages
	variables["add_generation_prompt"] = chat.AddGenerationPrompt
	return variables, nil
}

func isListOfObjects(v any) bool {
	items, isList := v.([]any)
	return isList && !slices.ContainsFunc(items, func(item any) bool {
		_, isObject := item.(*jinja.Dict)
		return !isObject
	})
}

// value returns the message as transformers shows it to a template: without
// its null fields, and with any reasoning under the names that templates read.
func messageValue(m data.Message) (*jinja.Dict, error) {
	extra := &jinja.Dict{}
	if len(m.Extra) > 0 {
		parsed, err := jinja.FromJSON(m.Extra)
		if err != nil {
			return nil, err
		}
		var ok bool
		if extra, ok = parsed.(*jinja.Dict); !ok {
			return nil, errors.New("its extra fields must be a JSON object")
		}
	}
	fields := &jinja.Dict{}
	var reasoning any
	for _, name := range []string{"reasoning_content", "thinking", "reasoning"} {
		if reasoning, _ = extra.Get(name); reasoning != nil {
			fields.Set("thinking", reasoning)
			break
		}
	}
	fields.Set("role", m.Role)
	if _, replaced := extra.Get("content"); !replaced {
		fields.Set("content", m.Content)
	}
	for name, field := range extra.All() {
		if field != nil {
			fields.Set(name, field)
		}
	}
	if reasoning != nil {
		fields.Set("reasoning_content", reasoning)
	}
	return fields, nil
}
