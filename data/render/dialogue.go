package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/model/tokenizer"
)

// ErrTooLong marks a step that no prompt within MaxLength can show.
var ErrTooLong = errors.New("the prompt is too long")

// Dialogue is the prompt of an agent at play. Call [Dialogue.Show] and [Dialogue.Respond] in turn.
// While the episode fits, each prompt is the one that training on the same episode would have.
// It is not safe for concurrent use.
type Dialogue struct {
	planner
	limit    int             // tokens in a prompt
	sampled  map[int][]int32 // by turn, without the token that stopped it
	written  map[int]string  // by turn, the text of those tokens
	prefills map[int]string  // by turn, the start of a response that its prompt gave
	played   []playedStep
	swap     string            // what stands for the task, in a replay
	shadows  map[string]shadow // by swap

	shown    window
	laidOut  bool // since the last response
	passages []passage
	text     string    // the latest prompt,
	ids      []int32   // and its tokens
	bias     data.Bias // on those
}

// Begin starts an episode. Prompts leave room tokens of MaxLength free for the response. In the conversation
// format the observations must state the task, as they do in training.
func (r *Renderer) Begin(task string, room int) *Dialogue {
	return &Dialogue{
		planner:  planner{Plan: &Plan{renderer: r, episode: &data.Episode{Task: strings.TrimSpace(task)}}, encoder: r.newEncoder()},
		limit:    r.options.MaxLength - room,
		sampled:  map[int][]int32{},
		written:  map[int]string{},
		prefills: map[int]string{},
		shadows:  map[string]shadow{},
	}
}

// Offer gives the model a list of tool schemas. It comes before the first observation.
func (d *Dialogue) Offer(tools json.RawMessage) error {
	f, err := d.renderer.frame()
	var compact bytes.Buffer
	switch {
	case err != nil || tools == nil:
		return err
	case json.Compact(&compact, tools) != nil:
		return fmt.Errorf("the tool schemas are not JSON: %s", jsonval.Excerpt(tools))
	case !f.tools.Shown && !f.tools.Written:
		return errors.New("there are tools, but the model's chat template does not show them; " + addTools)
	case f.readCalls == nil:
		return errors.New("there are tools, but heed can't read calls as the model's chat template writes them; " +
			"set chat_template_path to a template that writes a call's name and then its arguments as JSON")
	case d.renderer.options.Stepwise != nil:
		return errors.New("there are tools, whose results need turns of their own; set prompt.format to conversation")
	}
	d.episode.Tools = compact.Bytes()
	return nil
}

// Show adds one or more turns, and returns the prompt for the response to them, which the caller must not change.
// It drops the oldest steps to fit, and then shortens observations, but never the task. Only the stepwise
// format shows the admissible commands. If the last turn is the assistant's, it is a prefill: the response continues it.
func (d *Dialogue) Show(turns []data.Message, admissible []string) (prompt []int32, err error) {
	f, err := d.renderer.frame()
	if err != nil {
		return nil, err
	}
	e, options := d.episode, d.renderer.options
	if last := len(turns) - 1; last >= 0 && turns[last].Role == "assistant" {
		prefill := data.Turn{Content: turns[last].Content, Extra: turns[last].Extra}
		if prefill.Calls() != nil {
			return nil, errors.New("the prompt ends with a tool call, which a response can't continue; add the call's result, or remove it")
		}
		if f.trims {
			prefill.Content = strings.TrimSpace(prefill.Content)
		}
		turns, d.prefills[len(e.Turns)+last] = turns[:last], prefill.Content
	}
	if len(turns) == 0 {
		return nil, errors.New("there is no turn for the model to answer")
	}
	for _, m := range turns {
		t := data.Turn{Role: m.Role, Content: m.Content, Extra: m.Extra}
		if !t.IsResponse() {
			if t.Tasks = data.Occurrences(t.Content, e.Task, true); t.Tasks == nil {
				t.Tasks = data.Occurrences(t.Content, strings.TrimSuffix(e.Task, "."), true)
			}
		}
		e.Turns = append(e.Turns, t)
	}
	e.Turns[len(e.Turns)-1].Admissible = admissible

	fits := true
	if options.Stepwise != nil {
		_, fits, err = d.stepWindow(len(e.Turns), len(e.Turns), d.limit, d.layOut)
	} else if err = d.grow(); err == nil && options.MaxLength > 0 && len(d.ids) > d.limit {
		fits, err = d.forget()
	}
	if err == nil && !fits {
		err = fmt.Errorf("%w: it needs %d tokens even with no history and its observations shortened, "+
			"but max_length %d less %d for the response leaves %d; "+
			"raise max_length, or allow a shorter response", ErrTooLong, len(d.ids), options.MaxLength, options.MaxLength-d.limit, d.limit)
	}
	if err != nil {
		return nil, err
	}
	return slices.Clip(d.ids), nil
}

// Bias is what the latest prompt is to be read under.
func (d *Dialogue) Bias() data.Bias { return d.bias }

// Respond records what was sampled, with or without a token of [Renderer.Stop] at its end. It returns the
// response's text, which opens with the prefill or the <think> that the prompt supplied, and the action in it.
// Tool calls stay in the text as they were written, so that later prompts have the tokens that were sampled,
// unless the template needs them as tool_calls.
func (d *Dialogue) Respond(ids []int32) (text, action string) {
	d.played, d.laidOut = append(d.played, playedStep{d.shown, d.laidOut, slices.Clip(d.ids), slices.Clone(ids)}), false
	e := d.episode
	t, ids := d.read(ids)
	d.sampled[len(e.Turns)], d.written[len(e.Turns)] = slices.Clone(ids), t.Content
	e.Turns = append(e.Turns, d.renderer.callTurn(t))
	return t.Content, t.Action()
}

// Read returns what Respond would, and records nothing.
func (d *Dialogue) Read(ids []int32) (text, action string) {
	t, _ := d.read(ids)
	return t.Content, t.Action()
}

// read makes a turn of a response, and gives its tokens without the one that stopped it.
func (d *Dialogue) read(ids []int32) (data.Turn, []int32) {
	f, _ := d.renderer.frame() // Show has reported any error
	if len(ids) > 0 && slices.Contains(f.stop, ids[len(ids)-1]) {
		ids = ids[:len(ids)-1]
	}
	tok := d.renderer.tok
	text := strings.ToValidUTF8(tok.DecodeAt(tok.PlaceAfter(d.text), ids), "\ufffd")
	if prefill := d.prefills[len(d.episode.Turns)]; prefill != "" {
		return data.Turn{Role: "assistant", Content: prefill + text, Trained: true}, ids
	}
	if strings.TrimSpace(f.before) == "" { // the template writes this space itself, and would double it
		text = strings.TrimPrefix(text, f.before)
	}
	return data.Turn{Role: "assistant", Content: openThink(d.text) + text, Trained: true}, ids
}

// grow adds the newest turns to a conversation's prompt.
func (d *Dialogue) grow() error {
	e, w := d.episode, &d.shown
	cuts := map[int][]data.Extent{}
	maps.Copy(cuts, d.window(w.to, len(e.Turns), len(e.Turns)).cuts)
	maps.Copy(cuts, w.cuts)
	for i := w.to; i < len(e.Turns); i++ {
		d.passages = append(d.passages, passageOf(e, i, cuts[i], ""))
	}
	w.first, w.to, w.cuts = len(e.Turns), len(e.Turns), cuts
	return d.write(d.passages)
}

// forget cuts a conversation's history to half of the room that it may have. Every cut costs the model its
// cached keys and values, so it had better be seldom.
func (d *Dialogue) forget() (fits bool, err error) {
	d.pinned = pinned(d.episode)
	end := len(d.episode.Turns)
	starts := slices.DeleteFunc(d.starts(end), func(start int) bool { return start < d.shown.from })
	length := func(from int) int {
		n, failed := d.layOut(d.window(from, end, end))
		if failed != nil {
			err = failed
		}
		return n
	}
	least := length(starts[0])
	if err != nil {
		return false, err
	}
	if least > d.limit {
		_, fits, err = d.squeeze(d.shown, least, d.limit, d.layOut)
		return fits, err
	}
	length(starts[sort.Search(len(starts)-1, func(i int) bool { return length(starts[i+1]) > (least+d.limit)/2 })])
	return true, err
}

// layOut makes the prompt that shows a window, and returns its length. It goes step by step, so that the
// responses keep the tokens that were sampled.
func (d *Dialogue) layOut(w window) (int, error) {
	d.shown, d.laidOut, d.passages, d.text, d.ids = w, true, d.renderer.passages(d.episode, w, d.swap), "", nil
	for n := 1; n <= len(d.passages); n++ {
		if n == len(d.passages) || d.isSampled(d.passages[n]) {
			if err := d.write(d.passages[:n]); err != nil {
				return 0, err
			}
		}
	}
	return len(d.ids), nil
}

func (d *Dialogue) isSampled(p passage) bool {
	return p.base == data.ResponseLabel && d.episode.Turns[p.turn].Trained
}

// write makes the prompt of the passages. If the template only added a response and what follows it to the
// latest prompt, so do the tokens.
func (d *Dialogue) write(passages []passage) error {
	_, _, p, err := d.renderer.faithfulDraft(d.episode, passages, true)
	if err != nil {
		return err
	}
	text := p.text.String()
	kept, from := d.continued(text, passages)
	var literal []tokenizer.Span
	for _, piece := range p.placed {
		if piece.End > from {
			literal = append(literal, tokenizer.Span{Start: max(0, piece.Start-from), End: piece.End - from})
		}
	}
	if prefill := d.prefills[passages[len(passages)-1].turn+1]; prefill != "" {
		f, _ := d.renderer.frame()
		text = f.prefilled(text, prefill)
		literal = append(literal, tokenizer.Span{Start: len(text) - len(prefill) - from, End: len(text) - from})
	}
	added, offsets := d.renderer.tok.EncodeAt(d.renderer.tok.PlaceAfter(text[:from]), text[from:], literal...)
	bias := d.renderer.boost(p, from, tokens{added, offsets}, len(kept))
	if kept != nil {
		bias.Task = slices.Concat(d.bias.Task, bias.Task)
	}
	d.bias = bias
	d.text, d.ids = text, append(kept, added...)
	return nil
}

// continued returns the latest prompt's tokens and those sampled after it, and how much of text they stand for.
// That is nothing if the template rewrote more than the white space around the response, or if that had a prefill.
func (d *Dialogue) continued(text string, passages []passage) (ids []int32, length int) {
	last := len(passages) - 1
	for last >= 0 && !d.isSampled(passages[last]) {
		last--
	}
	if last < 0 || d.text == "" || d.prefills[passages[last].turn] != "" {
		return nil, 0
	}
	turn := passages[last].turn
	said := d.written[turn]
	rest, ok := strings.CutPrefix(text, strings.TrimSuffix(d.text, openThink(d.text)))
	if !ok {
		return nil, 0
	}
	if core := data.Trimmed(said, data.Extent{Start: 0, End: len(said)}); !strings.HasPrefix(rest, said) {
		rest, said = strings.TrimLeft(rest, blanks), said[core.Start:core.End]
	}
	if rest, ok = strings.CutPrefix(rest, said); !ok {
		return nil, 0
	}
	return append(d.ids, d.sampled[turn]...), len(text) - len(rest)
}
