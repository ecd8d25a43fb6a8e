package read

import (
	"bytes"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// The flags by which trainers switch the loss of a row, a turn or a part on, and those by which they switch it off.
var (
	format1Flags = []string{"loss", "weight", "loss_weight", "loss_mask", "train", "training"}
	trainedFlags = append([]string{"loss_scale", "step_loss_mask", "sample_weight", "trainable", "compute_loss"}, format1Flags...)
	maskedFlags  = []string{"masked", "no_loss", "ignore_loss", "is_demo"}
)

const badFlag = "a loss flag that cannot be honoured"

// flagsIn lists an object's flags.
func (p *rowParser) flagsIn(fields jsonval.Record) (flags []string) {
	if p.Format1 {
		return fields.Find(format1Flags...)
	}
	for name := range fields {
		if (among(name, trainedFlags) || among(name, maskedFlags) || among(name, []string{"mask", p.Trained, p.Masked})) &&
			fields.Get(name) != nil {
			flags = append(flags, name)
		}
	}
	slices.Sort(flags)
	return flags
}

// takeFlags removes the flags of something that has that role, and reports whether they leave it trained.
func (p *rowParser) takeFlags(fields jsonval.Record, role string) (trained bool, err error) {
	trained = true
	for _, name := range p.flagsIn(fields) {
		value := fields.Take(name)
		is, ok := asBool(value)
		masks := among(name, maskedFlags)
		switch {
		case !ok:
			return false, jsonval.Faultf(badFlag, "`%s` is %s, but text is either trained or not; use 1 or 0, true or false, "+
				"or, to train on it all alike, set columns.ignore=%[1]s", name, jsonval.Excerpt(value))
		case among(name, []string{p.Trained, p.Masked}):
			masks, p.flagged = strings.EqualFold(name, p.Masked), true
		case strings.EqualFold(name, "mask") && p.maskHides == nil:
			return false, jsonval.Faultf(badFlag, "some trainers set `%s` on what is trained, and others on what is not; "+
				"set columns.trained=%[1]s or columns.masked=%[1]s", name)
		case strings.EqualFold(name, "mask"):
			masks = *p.maskHides
		}
		if is && !masks && role != "assistant" {
			return false, jsonval.Faultf(badFlag, "`%s` asks to train on a %s turn, but only assistant turns are trained by a flag; "+
				"remove it, and set assistant_only_loss: false to train on every turn", name, role)
		}
		trained = trained && is != masks
	}
	return trained, nil
}

func isResponse(message jsonval.Record) bool {
	spelling, _ := jsonval.AsText(message[message.First(roleFields...)])
	return roleOf(spelling) == "assistant" || roleOf(spelling) == callRole
}

// learnMask finds which way `mask` points, if the turns that are not the agent's agree on a value and some response has the other.
func (p *rowParser) learnMask(messages []jsonval.Record) {
	others, responses := map[bool]bool{}, map[bool]bool{}
	for _, m := range messages {
		if is, ok := asBool(m["mask"]); ok && isResponse(m) {
			responses[is] = true
		} else if ok {
			others[is] = true
		}
	}
	if hides := others[true]; len(others) == 1 && responses[!hides] {
		p.maskHides = &hides
	}
}

// spreadFlags gives the messages a flag of the row's that is a list, with a value for each message or for each response.
func (p *rowParser) spreadFlags(messages []jsonval.Record) {
	for _, name := range p.flagsIn(p.row) {
		var values []jsonval.Value
		if !jsonval.LooksNested(p.row[name]) || jsonval.Decode(p.row[name], &values) != nil {
			continue
		}
		flagged := messages
		if len(values) != len(flagged) {
			flagged = slices.DeleteFunc(slices.Clone(messages), func(m jsonval.Record) bool { return !isResponse(m) })
		}
		if len(values) == len(flagged) {
			for i, m := range flagged {
				m[name] = values[i]
			}
			delete(p.row, name)
		}
	}
}

// applyRowFlags honours the flags of the row itself.
func (p *rowParser) applyRowFlags() error {
	flags, trained := jsonval.Record{}, true
	names := p.flagsIn(p.row)
	if p.row.First("input_ids") != "" {
		names = append(names, p.row.Find("labels", "completion_mask", "assistant_masks")...)
	}
	for _, name := range names {
		value := p.row[name]
		text, _ := jsonval.AsText(value)
		_, isNumber := asNumber(value)
		switch _, isBool := asBool(value); {
		case p.uses(name):
			continue
		case jsonval.LooksNested(value):
			return jsonval.Faultf(badFlag, "`%s` has a value neither for each turn nor for each response, and heed can't apply a mask on "+
				"another tokenizer's tokens; flag the turns themselves, or, to train on every response, set columns.ignore=%[1]s", name)
		case isBool || isNumber:
			flags[name] = value
		case strings.EqualFold(name, "mask") && roleOf(text) != "": // NeMo names the role to leave out
			trained = trained && roleOf(text) != "assistant"
		default:
			continue
		}
		p.heeded = append(p.heeded, name)
	}
	on, err := p.takeFlags(flags, "assistant")
	if err == nil && !(on && trained) {
		untrain(p.episode.Turns)
	}
	return err
}

func untrain(turns []data.Turn) {
	for i := range turns {
		turns[i].Trained, turns[i].Masked = false, nil
	}
}

// wasCutOff reports whether a service says that a response ran into its limit on tokens. Training on it would teach the
// model to stop in mid-sentence.
func (p *rowParser) wasCutOff(fields jsonval.Record) bool {
	for _, name := range []string{"finish_reason", "stop_reason", "status"} {
		if why, _ := jsonval.AsText(fields[name]); !p.Format1 && among(why, []string{"length", "max_tokens", "incomplete"}) {
			p.note("left the responses of {rows} as context whose `" + name + "` says that they were cut off")
			return true
		}
	}
	return false
}

// detailAsParts cuts text by axolotl's ranges of characters, which include their ends. What no range trains is masked.
func detailAsParts(name string, detail, value jsonval.Value, kind string) ([]jsonval.Value, error) {
	var ranges []struct {
		Begin jsonval.Value `json:"begin_offset"`
		End   jsonval.Value `json:"end_offset"`
		Train jsonval.Value
	}
	text, ok := jsonval.AsText(value)
	if err := jsonval.Decode(detail, &ranges); err != nil || !ok {
		return nil, jsonval.Faultf(badFlag, "`%s` must be a list of ranges in a turn's text, not %s", name, jsonval.Excerpt(detail))
	}
	characters := []rune(text)
	trained := make([]bool, len(characters))
	for i, r := range ranges {
		is, ok := asBool(r.Train)
		begin, hasBegin := asNumber(r.Begin)
		end, hasEnd := asNumber(r.End)
		if !ok || !hasBegin || !hasEnd || begin < 0 || begin > min(end, float64(len(characters))) {
			return nil, jsonval.Faultf(badFlag,
				"%s[%d] must have `train`, and a `begin_offset` and an `end_offset` within the turn's %d characters",
				name, i, len(characters))
		}
		for at := int(begin); float64(at) <= end && at < len(characters) && is; at++ {
			trained[at] = true
		}
	}
	var parts []jsonval.Value
	for start, end := 0, 0; start < len(characters); start = end {
		for end < len(characters) && trained[end] == trained[start] {
			end++
		}
		parts = append(parts, jsonval.Marshal(map[string]any{"type": kind, "text": string(characters[start:end]), "train": trained[start]}))
	}
	return parts, nil
}

// maskedText is text that is put together from pieces, some of which are only context.
type maskedText struct {
	text   []byte
	masked []data.Extent
}

func (m *maskedText) add(piece string, trained bool) {
	start := len(m.text)
	m.text = append(m.text, piece...)
	switch last := len(m.masked) - 1; {
	case trained || piece == "":
	case last >= 0 && m.masked[last].End == start:
		m.masked[last].End = len(m.text)
	default:
		m.masked = append(m.masked, data.Extent{Start: start, End: len(m.text)})
	}
}

func (m *maskedText) addTurn(t data.Turn) {
	from := 0
	for _, x := range t.Masked {
		m.add(t.Content[from:x.Start], t.Trained)
		m.add(t.Content[x.Start:x.End], false)
		from = x.End
	}
	m.add(t.Content[from:], t.Trained)
}

// addParagraph is addTurn after a blank line, unless there is space between the two texts already.
func (m *maskedText) addParagraph(t data.Turn) {
	if n := len(m.text); n > 0 && t.Content != "" && m.text[n-1] > ' ' && t.Content[0] > ' ' {
		m.add("\n\n", t.Trained)
	}
	m.addTurn(t)
}

func (m *maskedText) turn() data.Turn {
	return data.Turn{Role: "assistant", Content: string(m.text), Masked: m.masked, Trained: true}
}

// asThought writes reasoning before the rest of its response, as Qwen3's template does.
func (m *maskedText) asThought(rest maskedText) (whole maskedText) {
	whole.add("<think>\n", m.masked[0].Start > 0)
	whole.addTurn(m.turn())
	whole.add("\n</think>\n\n", m.masked[len(m.masked)-1].End < len(m.text))
	whole.addTurn(rest.turn())
	return whole
}

// settleMask makes a turn of which everything is masked an untrained one, and takes the mask from an untrained one.
func settleMask(t *data.Turn) {
	if len(t.Masked) == 1 && t.Masked[0] == (data.Extent{End: len(t.Content)}) && t.Calls() == nil &&
		!bytes.Contains(t.Extra, []byte(`"reasoning_content":`)) {
		t.Trained = false
	}
	if !t.Trained {
		t.Masked = nil
	}
}
