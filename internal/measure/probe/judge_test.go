package probe

import "testing"

func TestAJudgesLabelIsReadAndNeverGuessed(t *testing.T) {
	for answer, want := range map[string]string{
		`{"reason": "Same.", "label": "exact"}`:                 "exact",
		"```json\n{\"label\": \" Partial\"}\n```":               "partial",
		`<think>{"label": "exact"}?</think> {"label": "wrong"}`: "wrong",
		`<think>Perhaps {"label": "exact"}`:                     Unparsed,
		`{"label": "exact"} or {"label": "wrong"}`:              Unparsed,
		`{"label": "exact or partial"}`:                         Unparsed,
		`{"reason": "It is an exact match, since`:               Unparsed,
		"It is not exact.":                                      Unparsed,
		"":                                                      Unparsed,
	} {
		if got := parseJudgement(answer); got.Label != want || want == Unparsed && got.Reason != answer {
			t.Errorf("%q gives %+v, want %s", answer, got, want)
		}
	}
}

func TestWhatIsARestatedTask(t *testing.T) {
	for response, want := range map[string]string{
		"Task: heat an egg.\nI look.":                   "heat an egg.",
		"<think>Task: heat. " + invitation + "</think>": "heat.",
		"<think>hm</think>\nTask: heat<action>look":     "heat",
		"My Task: heat": "",
	} {
		if got := restated(response); got != want {
			t.Errorf("%q restates %q, want %q", response, got, want)
		}
	}
}
