package eval

import (
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/stats"
)

// A prediction is a line of the [PredictionsFile].
type prediction struct {
	Row             int    `json:"row"`
	Step            int    `json:"step"`
	Right           bool   `json:"right"`
	ExpectedKind    string `json:"expected_kind"`
	PredictedKind   string `json:"predicted_kind"`
	ExpectedTool    string `json:"expected_tool"`
	PredictedTool   string `json:"predicted_tool"`
	ExpectedAction  string `json:"expected_action"`
	PredictedAction string `json:"predicted_action"`
	CutOff          bool   `json:"cut_off"`
	Response        string `json:"response"`
}

func (r *Recorded) judge(responses [][][]int32) (*Scores, error) {
	var predictions []prediction
	outcomes, stop, unanswered := map[string][][]bool{}, r.Renderer.Stop(), 0
	for i, steps := range r.episodes {
		own := map[string][]bool{}
		for k, s := range steps {
			ids := responses[i][k]
			if len(ids) == 0 {
				unanswered++
				continue
			}
			text, got := r.read(s, ids)
			if got.kind == kindReply && s.want.kind == kindText {
				got.kind = kindText
			}
			cut := !slices.Contains(stop, ids[len(ids)-1]) && !r.settled(s, ids)
			right := s.want.metBy(got) && !cut
			own["action"], own["cut_off"] = append(own["action"], right), append(own["cut_off"], cut)
			own["tool"] = append(own["tool"], s.want.toolsMetBy(got)...)
			if s.want.kind == kindReply {
				own["reply"] = append(own["reply"], right)
			}
			predictions = append(predictions, prediction{
				Row: s.row, Step: s.index, Right: right, ExpectedKind: s.want.kind, PredictedKind: got.kind,
				ExpectedTool: strings.Join(s.want.tools, ","), PredictedTool: strings.Join(got.tools, ","),
				ExpectedAction: s.want.text, PredictedAction: got.text, CutOff: cut, Response: text,
			})
		}
		if len(own["action"]) == len(steps) {
			own["episode"] = []bool{!slices.Contains(own["action"], false)}
		}
		for _, name := range []string{"action", "tool", "reply", "episode", "cut_off"} {
			outcomes[name] = append(outcomes[name], own[name])
		}
	}
	scores := &Scores{Metrics: map[string]float64{DataPrefix + "max_completion_length": float64(r.MaxTokens)}}
	if err := scores.leaveOut(unanswered, len(predictions)); err != nil {
		return nil, err
	}
	for name, episodes := range outcomes {
		stats.Share(episodes).Put(scores.Metrics, DataPrefix+name)
	}
	var err error
	scores.Predictions, err = files.JSONLines(predictions...)
	return scores, err
}
