package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
)

// With returns the tokenizer with another chat template and another eos_token; "" keeps its own. See also [WithTools].
// Its [Tokenizer.Files] say the same, so a checkpoint is prompted as it was trained.
func (t *Tokenizer) With(template, eos string) (*Tokenizer, error) {
	changed := *t
	defer changed.reserve()
	changed.files, changed.chat.specials = t.Files(), maps.Clone(t.chat.specials)
	if template == WithTools {
		template = t.templateWithTools()
	}
	if template != "" {
		changed.files[templateFile] = []byte(template)
		changed.chat.plain, changed.chat.toolUse = parseTemplate("the job's chat_template", template), nil
	}
	if eos == "" {
		return &changed, nil
	}
	ids, _ := t.Encode(eos)
	if len(ids) != 1 || !t.IsSpecial(ids[0]) {
		return nil, fmt.Errorf("eos_token %q is not one of the model's special tokens; they are listed in its %s", eos, tokenizerFile)
	}
	changed.chat.specials["eos_token"], changed.ends = eos, union(ids, t.ends)
	for _, name := range []string{configFile, specialsFile} {
		if name == specialsFile && t.files[name] == nil {
			continue
		}
		fields := map[string]json.RawMessage{}
		err := decodeFile(t.files, name, &fields)
		if err == nil {
			fields["eos_token"], _ = json.Marshal(eos) // text always marshals
			changed.files[name], err = json.MarshalIndent(fields, "", "  ")
		}
		if err != nil {
			return nil, err
		}
	}
	return &changed, nil
}
