package perturb

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLookAlikes(t *testing.T) {
	var tasks []string
	for i, thing := range strings.Fields("bolt plank pipe valve panel hinge") {
		for _, place := range strings.Fields("crate bin van")[:1+i%3] {
			for _, form := range []string{"move a %s to %s.", "move some %s into %s.", "move a painted %s to %s.", "move a sanded %s to %s.",
				"paint some %s and move it to %s.", "sand some %s and move it to %s."} {
				tasks = append(tasks, fmt.Sprintf(form, thing, place))
			}
		}
	}
	tasks = append(tasks, "move a bent bolt to bin.", "Cancel order AB-12 for me", "Refund order XY-7 for me", "Write to ann@example.com",
		"打开门", "关上门")
	for city := range strings.FieldsSeq("oslo lima rome bern kyiv riga doha baku suva") {
		tasks = append(tasks, "what is the weather in "+city+" today?")
	}
	w := NewSwapper(tasks, Options{}).Wordings(nil)
	for task, want := range map[string][]string{
		"move a oiled pipe to van.":           {"move a painted pipe to van.", "move a sanded pipe to van."},
		"oil some pipe and move it to van.":   {"paint some pipe and move it to van.", "sand some pipe and move it to van."},
		"Archive order QQ-99 for me":          {"Cancel order QQ-99 for me", "Refund order QQ-99 for me"},
		"sand the weather slowly":             {"sand the weather"},
		"敲开门":                                 {"关开门", "打开门"},
		"move a painted hinge to crate.":      nil,
		"Cancel order ZZ-top9 for me":         nil,
		"Cancel order abcdef for me":          nil,
		"Write to bob.smith@mail.org":         nil,
		"Write to Zebedee Quux":               nil,
		`Write "hello there" to me`:           nil,
		"what is the weather in tunis today?": nil,
		"":                                    nil,
		"\xff 9\xff":                          nil,
	} {
		if got := w.LookAlikes(task); !slices.Equal(got, want) {
			t.Errorf("%q looks like %q, want %q", task, got, want)
		}
	}
	if later := NewSwapper([]string{"oil some pipe"}, Options{}).Wordings(w); later.LookAlikes("oil a sanded bolt") != nil {
		t.Error("further training has lost the words of the first, or has none of its own")
	}
	if kept := fmt.Sprint(w); strings.Contains(kept, "12") || strings.Contains(kept, "example") {
		t.Errorf("values are kept: %s", kept)
	}
}

func TestWordingsAreBoundedAndKeepWordsThatTheSampleLacks(t *testing.T) {
	word := func(n int) string {
		return strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprintf("%06d", n))
	}
	var tasks []string
	for n := range 5000 {
		tasks = append(tasks, strings.Repeat("please ", 30)+word(n))
	}
	w := NewSwapper(tasks, Options{}).Wordings(nil)
	if text, _ := json.Marshal(w); len(text) > 400<<10 || len(w.Tasks) < 1000 || len(w.Words) != 5001 {
		t.Errorf("%d tasks and %d words take %d bytes", len(w.Tasks), len(w.Words), len(text))
	}
}
