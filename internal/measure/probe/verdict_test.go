package probe_test

import (
	"context"
	"regexp"
	"slices"
	"testing"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

// deskAgent answers the step after the look-up, from the request and the status.
type deskAgent struct {
	scripted
	act func(request, status, id string) string
}

var deskPrompt = regexp.MustCompile(`(?s)user\n([^<]*?(\d+)[^<]*)<.*"status": "(\w+)"`)

func (d *deskAgent) Sample(_ context.Context, requests []model.Request, sampling model.Sampling) (responses []model.Response, _ error) {
	for _, r := range requests {
		seen := deskPrompt.FindStringSubmatch(d.tok.Decode(r.Prompt))
		ids, _ := d.tok.Encode(d.act(seen[1], seen[3], seen[2]))
		responses = append(responses, model.Response{IDs: append(ids, sampling.Stop[0])})
	}
	return responses, nil
}

func TestTheVerdictTellsAgentsApartOnOrdinaryConversations(t *testing.T) {
	call := func(tool, id string) string {
		return `<tool_call>{"name": "` + tool + `", "arguments": {"id": ` + id + `}}</tool_call>`
	}
	asked := func(request string) string {
		return map[byte]string{'C': "stop", 'R': "repay", 'M': "repay", 'A': "send"}[request[0]] + map[string]string{"Sto": "stop",
			"Sen": "send"}[request[:3]]
	}
	careful := func(request, _, id string) string { return call(asked(request), id) }
	byStatus := func(_, status, id string) string {
		return call(map[string]string{"open": "stop", "paid": "repay", "lost": "send"}[status], id)
	}
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	for _, test := range []struct {
		name string
		rows []object
		act  func(request, status, id string) string
		want string
	}{
		{"reads the request", fixture.Desks(24, true), careful, probe.Follows},
		{"reads the status", fixture.Desks(24, true), byStatus, probe.Ignores},
		{"reads the status, which is no guide", fixture.Desks(24, false), byStatus, probe.Ignores},
		{"reads the request half of the time", fixture.Desks(24, true), func(request, status, id string) string {
			return []func(string, string, string) string{careful, byStatus}[id[2]%2](request, status, id)
		}, probe.Ignores},
		{"reads the status for one order in five", fixture.Desks(32, true), func(request, status, id string) string {
			return []func(string, string, string) string{careful, byStatus}[int(id[2]-'0')/8](request, status, id)
		}, probe.Ignores},
		{"parrots", fixture.Desks(24, true), func(request, _, _ string) string { return request }, probe.CannotAct},
		{"looks the order up again", fixture.Desks(24, true), func(_, _, id string) string { return call("find", id) }, probe.CannotAct},
		{"changes its action, wrongly", fixture.Desks(24, true), func(request, _, id string) string {
			return call(map[string]string{"stop": "repay", "repay": "send", "send": "stop"}[asked(request)], id)
		}, probe.Undecided},
		{"is right on too few", fixture.Desks(3, true), careful, probe.Undecided},
	} {
		config := newJob(t, nil, "probe.episodes=32", "probe.dataset="+write(t, test.rows))
		set := golden.Must(job.OpenProbeSet(t.Context(), config, 0, tok, 4096))
		measured, _, err := probe.Run(t.Context(), &deskAgent{scripted{tok: tok}, test.act}, set, job.Asking(config, ranks.Alone(),
			func(string) {}))
		check(t, err)
		v := measured.Verdict
		if v.Word != test.want || measured.Line.Texts["verdict"] != test.want || measured.Line.Texts["probe/replaced/judge"] != "data" {
			t.Errorf("an agent that %s: %s: %s", test.name, v.Word, v.Reason)
		}
		if test.want == probe.Ignores && (v.Worst["action"] != v.Worst["swapped_action"] || v.Worst["expected"] == v.Worst["recorded"]) {
			t.Errorf("an agent that %s: the worst case is %v", test.name, v.Worst)
		}
	}
}

func TestTasksThatMeanTheSameAreNotSwappedInAProbe(t *testing.T) {
	rows := []object{
		acted("heat egg.", []string{"heat egg"}, "m", 1), acted("warm egg.", []string{"warm egg"}, "m", 1), acted("cool egg.",
			[]string{"cool egg"}, "m", 2),
	}
	p, _ := probeOf(t, rows, "task_perturbation.same_column=m")
	if got := swapsOf(p)[:2]; !slices.Equal(got, []string{"0: cool egg.: 0", "1: cool egg.: 0"}) {
		t.Errorf("got %q", got)
	}
}
