package perturb

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// order is a request in which an agent looks an order up, sees its status, and calls a tool.
func order(id int, task, status, tool string) Request {
	call := func(name string) string { return fmt.Sprintf(`%s({"id":"%d"})`, name, id) }
	return Request{Task: strings.ReplaceAll(task, "#", strconv.Itoa(id)), Steps: []Step{
		{Action: call("find")}, {Observation: `{"status": "` + status + `"}`, Action: call(tool)}, {Observation: "ok", Action: "Done.",
			Reply: true},
	}}
}

func TestANeutralTaskHasOnlyTheSharedWords(t *testing.T) {
	for _, c := range [][3]string{
		{"Please cancel my mug, order 7.", "Please refund my mug, order 7.", "Please my mug, order 7."},
		{"Cancel order 7, the mug.", "I want my money back for the mug, order 7.", "order 7, the mug."},
		{"取消订单7", "退还订单7", "订单7"},
		{"Cancel.", "Refund.", ""},
		{"Cancel 7.", "Don't cancel 7, extend it.", ""}, // what is shared is one of the two requests
		{"Don't cancel 7, extend it.", "Cancel 7.", ""},
	} {
		if got := shared(c[0], c[1]); got != c[2] {
			t.Errorf("%q and %q share %q", c[0], c[1], got)
		}
	}
}

var things = []string{"lamp", "mug", "desk", "drill", "chair", "kettle", "phone"}

// orders is n requests to cancel or to refund. status gives each its status, and tool what is then done.
func orders(n int, status func(i int, intent string) string, tool func(intent, status string) string) (all []Request) {
	for i := range n {
		intent := []string{"cancel", "refund"}[i%2]
		s := status(i/2, intent)
		all = append(all, order(100+i, "Please "+intent+" my "+things[i%len(things)]+", order #.", s, tool(intent, s)))
	}
	return all
}

func givenAway(_ int, intent string) string {
	return map[string]string{"cancel": "pending", "refund": "delivered"}[intent]
}
func anyStatus(i int, _ string) string { return []string{"pending", "delivered", "shipped"}[i%3] }
func asAsked(intent, _ string) string  { return intent }

func learned(requests []Request) *Swapper {
	s := NewSwapper(nil, Options{Neighbours: 10})
	s.Learn(requests)
	return s
}

func TestAContrastCallsForAnotherActionAndKeepsTheRowsOwnValues(t *testing.T) {
	requests := orders(60, givenAway, asAsked)
	contrasts := learned(requests).Contrasts(requests[0])
	if len(contrasts) != 1 {
		t.Fatalf("got %+v, want the one other wording", contrasts)
	}
	c := contrasts[0]
	if c.Task != "Please refund my lamp, order 100." || c.Step != 1 || c.Action != `refund({"id":"100"})` || !c.Certain {
		t.Errorf("got %+v", c)
	}
	for action, want := range map[string][2]bool{
		`cancel({"id":"100"})`: {true, false}, `refund({"id":"100"})`: {false,
			true}, `refund({"id":"7"})`: {}, `find({"id":"100"})`: {}, c.Task: {},
	} {
		if own, other := c.Sides(action); [2]bool{own, other} != want {
			t.Errorf("%s is taken for %v, %v", action, own, other)
		}
	}
}

func TestActionsThatPartOverAnObservationAreNoContrast(t *testing.T) {
	requests := orders(210, anyStatus, func(intent, status string) string {
		if intent == "cancel" && status == "shipped" {
			return "escalate"
		}
		return intent
	})
	s := learned(requests)
	for _, r := range requests {
		contrasts := s.Contrasts(r)
		if contrasts == nil {
			t.Fatalf("%q has no contrast", r.Task)
		}
		for _, c := range contrasts {
			if strings.Contains(r.Task, "cancel") == strings.Contains(c.Task, "cancel") {
				t.Fatalf("%q is swapped for %q", r.Task, c.Task)
			}
			if strings.Contains(c.Task, "cancel") == c.Certain { // what a request to cancel calls for depends on the status
				t.Fatalf("under %q, %s is certain: %v", c.Task, c.Action, c.Certain)
			}
		}
	}
}

func TestAValueFromAToolsResultIsTheRowsOwnToo(t *testing.T) {
	var requests []Request
	for i := range 20 {
		tool := []string{"lock", "wipe"}[i%2]
		requests = append(requests, Request{Task: "Please " + tool + " the laptop of " + things[i%7], Steps: []Step{
			{Action: `look_up({"owner":"` + things[i%7] + `"})`},
			{Observation: fmt.Sprintf(`{"serial": %d}`, 500+i), Action: fmt.Sprintf(`%s({"serial":%d})`, tool, 500+i)},
		}})
	}
	if c := learned(requests).Contrasts(requests[2])[0]; c.Task != "Please wipe the laptop of desk" || c.Action != `wipe({"serial":502})` ||
		!c.Certain {
		t.Errorf("got %+v", c)
	}
}

func TestWithOneToolItsValuesAreTheContrast(t *testing.T) {
	var requests []Request
	for _, city := range []string{"Oslo", "Lima", "Pune"} {
		requests = append(requests, Request{Task: "Weather in " + city, Steps: []Step{{Action: `weather({"city":"` + city + `"})`}}})
	}
	c := learned(requests).Contrasts(requests[0])[0]
	if own, other := c.Sides(c.Action); c.Task == requests[0].Task || own || !other {
		t.Errorf("got %+v", c)
	}
}

func TestNumbersThatDecideTheAnswerAreNotTakenForIDs(t *testing.T) {
	var requests []Request
	sums := map[string]string{}
	for i := range 9 {
		task := fmt.Sprintf("%s %d plus %d?", []string{"What is", "Work out"}[i%2], i, i/3)
		sums[task], requests = strconv.Itoa(i+i/3), append(requests, Request{Task: task, Steps: []Step{{Action: strconv.Itoa(i + i/3)}}})
	}
	s := learned(requests)
	for _, r := range requests {
		contrasts := s.Contrasts(r)
		if contrasts == nil || slices.ContainsFunc(contrasts, func(c Contrast) bool { return sums[c.Task] != c.Action }) {
			t.Errorf("%q has the contrasts %+v", r.Task, contrasts)
		}
	}
}

func TestAResponseThatMayDependOnMoreThanItsTaskIsNotTrained(t *testing.T) {
	asked := func(task, reply string) Request {
		return Request{Task: task, Steps: []Step{{Action: reply, Reply: true}}}
	}
	own, plain, followUp, briefed := asked("Name a fish.", "Cod."), asked("Name a bird.", "Owl."), asked("Name another.",
		"Elm."), asked("Name me.", "Ann.")
	followUp.FollowsUp, briefed.System = true, "The user is Ann."
	contrasts := learned([]Request{own, plain, followUp, briefed}).Contrasts(own)
	if len(contrasts) != 3 || slices.ContainsFunc(contrasts, func(c Contrast) bool { return c.Certain != (c.Task == plain.Task) }) {
		t.Errorf("got %+v", contrasts)
	}
}

func TestAReplyThatTellsOfAnotherEpisodeIsNotTrained(t *testing.T) {
	var requests []Request
	for i := range 20 {
		r := Request{Task: "Freeze my card.", Steps: []Step{{Action: "account({})"}, {Observation: fmt.Sprint("balance ", 300+i),
			Action: "freeze({})"}}}
		if i%2 == 1 {
			r.Task, r.Steps[1].Action, r.Steps[1].Reply = "How much is left?", fmt.Sprintf("You have $%d.", 300+i), true
		}
		requests = append(requests, r)
	}
	s := learned(requests)
	if reply, call := s.Contrasts(requests[0])[0], s.Contrasts(requests[1])[0]; reply.Certain || !call.Certain {
		t.Errorf("got %+v and %+v", reply, call)
	}
}

func TestAValueThatFollowsFromAQuotedOneStaysWithIt(t *testing.T) {
	places := [][2]string{{"Rome", "IT"}, {"Turin", "IT"}, {"Lyon", "FR"}, {"Nice", "FR"}, {"Bonn", "DE"}}
	for _, tools := range [][]string{{"weather", "weather"}, {"weather", "clock"}} {
		var requests []Request
		right := map[string]string{}
		for i := range 30 {
			place := places[i%5]
			task := []string{"Is it raining in ", "Tell me about "}[i%2] + place[0]
			right[task] = fmt.Sprintf(`%s({"city":"%s","country":"%s"})`, tools[i%2], place[0], place[1])
			requests = append(requests, Request{Task: task, Steps: []Step{{Action: right[task]}}})
		}
		s := learned(requests)
		for _, r := range requests {
			contrasts := s.Contrasts(r)
			wrong := func(c Contrast) bool { return right[c.Task] == c.Own || c.Certain && right[c.Task] != c.Action }
			if contrasts == nil || slices.ContainsFunc(contrasts, wrong) {
				t.Fatalf("%q has the contrasts %+v", r.Task, contrasts)
			}
		}
	}
}

func TestAnArgumentWithFewValuesIsAChoice(t *testing.T) {
	var requests []Request
	for i := range 42 {
		state := []string{"on", "off"}[i%2]
		r := Request{Task: "Turn " + state + " the " + things[i%7], Steps: []Step{{Action: `turn({"state":"` + state + `","thing":"` +
			things[i%7] + `"})`}}}
		if i%3 == 2 {
			r = Request{Task: "Find the " + things[i%7], Steps: []Step{{Action: `find({"thing":"` + things[i%7] + `"})`}}}
		}
		requests = append(requests, r)
	}
	contrasts := learned(requests).Contrasts(requests[0])
	if !slices.ContainsFunc(contrasts, func(c Contrast) bool { return c.Task == "Turn off the lamp" && c.Certain }) {
		t.Errorf("got %+v", contrasts)
	}
}

func TestAToolThatTheRowLacksIsNotTrained(t *testing.T) {
	requests := []Request{
		{Task: "Add these", Tools: []string{"add"}, Steps: []Step{{Action: "add({})"}}},
		{Task: "Sort these", Tools: []string{"sort"}, Steps: []Step{{Action: "sort({})"}}},
	}
	for _, requests[0].Tools = range [][]string{{"add"}, nil} {
		if c := learned(requests).Contrasts(requests[0])[0]; c.Certain || !c.MayDecline {
			t.Errorf("offered %v: got %+v", requests[0].Tools, c)
		}
	}
}

func TestARefusalForWantOfAToolSaysNothingOfOtherTools(t *testing.T) {
	requests := []Request{
		{Task: "Add these", Tools: []string{"add"}, Steps: []Step{{Action: "add({})"}}},
		{Task: "Sum those", Tools: []string{"sort"}, Steps: []Step{{Action: "I can't.", Reply: true}}},
	}
	s := learned(requests)
	if c := s.Contrasts(requests[0]); len(c) != 1 || c[0].Certain {
		t.Errorf("an agent that can add is taught to refuse a sum: %+v", c)
	}
	if c := s.Contrasts(requests[1]); c != nil {
		t.Errorf("an agent that can only sort is pushed away from refusing to add: %+v", c)
	}
}

func TestWhereASearchStartsIsNoContrast(t *testing.T) {
	searched := func(verb, place string) Request {
		return Request{Task: verb + " the egg.", Steps: []Step{{Observation: "A room.", Action: "open " + place},
			{Observation: "An egg.", Action: verb + " egg"}}}
	}
	requests := []Request{searched("heat", "drawer"), searched("cool", "box")}
	if c := learned(requests).Contrasts(requests[0])[0]; c.Step != 1 || c.Certain {
		t.Errorf("got %+v", c)
	}
}

// errand is a request in which an agent takes each command after an observation.
func errand(task string, commands ...string) Request {
	r := Request{Task: task}
	for _, command := range commands {
		r.Steps = append(r.Steps, Step{Observation: "A room.", Action: command})
	}
	return r
}

func TestWhereAThingIsUsuallyFoundIsNoContrast(t *testing.T) {
	var requests []Request
	for i := range 60 {
		requests = append(requests,
			errand("heat the egg.", "visit "+[]string{"fridge", "fridge", "table"}[i%3], "take egg", "visit oven"),
			errand("wash the cloth.", "visit "+[]string{"tub", "tub", "table"}[i%3], "take cloth", "visit sink"))
	}
	s := learned(requests)
	for _, r := range requests[:6] {
		if contrasts := s.Contrasts(r); len(contrasts) != 1 || contrasts[0].Step != 2 {
			t.Errorf("only the last step of %v follows from its task, but the contrasts are %+v", r, contrasts)
		}
	}
}

func TestACommandThatBothEpisodesTakeIsNotTrainedInAnotherPlace(t *testing.T) {
	var requests []Request
	for range 30 {
		requests = append(requests, errand("leave the towel on the desk.", "visit rail", "visit desk"),
			errand("leave the egg on the desk.", "visit desk"), errand("rest.", "sit"))
	}
	// The egg's episode goes to the desk first only because the egg was there.
	if contrasts := learned(requests).Contrasts(requests[0]); contrasts[0].Action != "visit desk" || contrasts[0].Certain {
		t.Errorf("got %+v", contrasts)
	}
}

func TestTasksThatDifferInAFunctionWordAreNoContrast(t *testing.T) {
	var requests []Request
	for range 30 {
		requests = append(requests, errand("put a pen in the desk.", "put pen in/on desk"),
			errand("put a pen on the desk.", "put pen in/on desk"), errand("light the lamp.", "use lamp"))
	}
	requests[1].Steps[0].Action = "put pen 2 in/on desk"
	if contrasts := learned(requests).Contrasts(requests[0]); len(contrasts) != 1 || contrasts[0].Task != "light the lamp." {
		t.Errorf("got %+v", contrasts)
	}
}

func TestRulesThatNeverChangeHaveTwoActionsChangePlaces(t *testing.T) {
	const rules = "Cancel it with stop_order if it is pending. Otherwise use repay."
	var requests []Request
	for i := range 4 {
		r := order(100+i, rules, []string{"pending", "paid"}[i%2], []string{"stop_order", "repay"}[i%2])
		r.Rules, r.Steps[0].Observation = true, fmt.Sprint("Order ", 100+i)
		requests = append(requests, r)
	}
	c := learned(requests).Contrasts(requests[2])[0]
	if c.Task != "Cancel it with repay if it is pending. Otherwise use stop_order." || c.Action != `repay({"id":"102"})` || !c.Certain {
		t.Errorf("got %+v", c)
	}
}

func TestAShortcutIsNamedOnlyWhereThereIsOne(t *testing.T) {
	want := &Shortcut{60, 60, []Sign{{"status: pending", "cancel", 30, 30}, {"status: delivered", "refund", 30, 30}}}
	if diff := cmp.Diff(want, learned(orders(60, givenAway, asAsked)).Shortcut()); diff != "" {
		t.Error(diff)
	}
	if s := learned(orders(60, anyStatus, asAsked)).Shortcut(); s != nil {
		t.Errorf("found %+v", s)
	}
}

// The value is scipy.stats.chi2_contingency([[8, 2], [4, 26]], correction=False, lambda_="log-likelihood").statistic.
func TestTheGStatistic(t *testing.T) {
	if got := association(8, 10, 12, 40); math.Abs(got-15.30062765997459) > 1e-9 || association(1, 10, 12, 40) != 0 {
		t.Errorf("got %v", got)
	}
}
