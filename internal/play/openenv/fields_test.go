package openenv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/envtest"
)

func TestFieldsAreChosenOrTheChoiceIsAskedFor(t *testing.T) {
	for _, c := range []struct {
		action, observation string
		named               Fields
		want                string
	}{
		{"message:string!", "echo:string length:integer", Fields{}, `commands go to "message"; the model is shown "echo"`},
		{"move:integer! game:string", "board:string! note:string task:string", Fields{},
			`commands go to "move"; the model is shown "board"`},
		{"a:string b:string", "c:string d:string", Fields{Action: "b", Observation: "d"}, `commands go to "b"; the model is shown "d"`},
		{"calls:array! depth:integer", "tools:array results:array won:boolean", Fields{}, `: tool calls go to "calls"`},
		{"a:string b:string", "", Fields{}, "set openenv.action_field to the field of the server's action that takes the model's " +
			"command: it has a, b"},
		{"", "c:string d:string", Fields{}, "set openenv.observation_field to the field of the server's observation that the model " +
			"is shown: it has c, d"},
		{"message:string", "", Fields{Action: "text"}, `openenv.action_field is "text", but the server's action has message`},
		{"", "text:string solved:boolean", Fields{Won: "solve"},
			`openenv.won_field is "solve", but the server's observation has solved, text`},
		{"x:integer! y:integer!", "", Fields{}, "requires x, y"},
		{"x:integer! say:string", "", Fields{Action: "say"}, "requires x"},
	} {
		s := (&envtest.Server{Action: c.action, Observation: c.observation}).Start(t)
		client, err := Connect(t.Context(), Options{URL: s.URL, Fields: c.named})
		if got := fmt.Sprint(client, err); !strings.Contains(got, c.want) {
			t.Errorf("%s and %s: got %s, want %s", c.action, c.observation, got, c.want)
		}
	}
}

// answering is a server that gives the answers in turn, from each reset on.
func answering(t *testing.T, action, observation string, answers ...string) *envtest.Server {
	return (&envtest.Server{Action: action, Observation: observation,
		Answer: func(r envtest.Request) string { return answers[min(r.Step, len(answers)-1)] }}).Start(t)
}

func sent(s *envtest.Server) string {
	requests, _ := s.Seen()
	var data []string
	for _, r := range requests {
		data = append(data, string(r.Data))
	}
	return strings.Join(data, " ")
}

func TestOtherNamesAndTypesAreSpoken(t *testing.T) {
	s := answering(t, "move:integer!", "board:array legal:array",
		envtest.Observation(`"board":[0,1],"legal":[3,4],"metadata":{"goal":"Fill it."}`, "null", false),
		`{"type":"error","data":{"code":"VALIDATION_ERROR","errors":[{"loc":["move"],"msg":"Not an integer","input":"up"}]}}`,
		envtest.Observation(`"board":[1,1]`, "true", true))
	c := connect(t, Options{URL: s.URL, Fields: Fields{Admissible: "legal", Task: "metadata.goal"}, Reset: map[string]any{"size": 2}})
	e := playOne(t, c, script("up", "3"))
	if want := `{"seed":0,"size":2} {"move":"up"} {"move":3}`; sent(s) != want {
		t.Fatalf("sent %s, want %s", sent(s), want)
	}
	if e.Task != "Fill it." || e.Steps[0].Observation != "Fill it.\n\n[0,1]" ||
		e.Steps[1].Observation != "Invalid action: Not an integer" ||
		e.Steps[0].Valid() || !e.Steps[1].Valid() || e.Return() != 1 || !e.State.Won {
		t.Errorf("got %+v", e)
	}
}

func TestRewardsAndWins(t *testing.T) {
	for _, c := range []struct {
		fields, reward string
		done           bool
		want           string
	}{
		{"", "null", true, "0 false"}, {"", "false", true, "0 false"}, {"", "true", true, "1 true"}, {"", "-2.5", true, "-2.5 false"},
		{"", "1", false, "4 false"}, {`,"won":false`, "0.9", true, "0.9 false"}, {`,"won":true`, "0", true, "0 true"},
	} {
		s := answering(t, "", "", envtest.Usual, envtest.Observation(`"text":""`+c.fields, c.reward, c.done))
		if e := playOne(t, connect(t, Options{URL: s.URL}), script("go")); fmt.Sprint(e.Return(), e.State.Won) != c.want || e.Lost != nil {
			t.Errorf("%+v: return %v, won %v, lost to %v", c, e.Return(), e.State.Won, e.Lost)
		}
	}
}

const (
	offer = `"system":"Be brief.","task":"Add up.","tools":[{"name":"add","input_schema":{"z":1,"a":2}},` +
		`{"type":"function","function":{"name":"stop"}}]`
	twoCalls = `[{"name":"add","arguments":{"n":1}},{"name":"add","arguments":{"n":2}}]`
)

func TestCallsGoTogetherAndResultsComeBackAsToolTurns(t *testing.T) {
	for fields, want := range map[string]string{
		`"results":["1",{"sum":3}]`:          `tool: 1 | tool: {"sum":3}`,
		`"results":["1","3"],"text":"Hurry"`: "tool: 1 | tool: 3 | user: Hurry",
		`"results":[],"text":"3"`:            "tool: 3",
		`"results":["1"]`:                    "the observation's results has 1 results for 2 calls",
		`"results":[]`:                       "the observation's results has 0 results for 2 calls",
	} {
		s := answering(t, "calls:array!", "text:string", envtest.Observation(offer, "null", false), envtest.Observation(fields, "1", false))
		e := playOne(t, connect(t, Options{URL: s.URL}), script(twoCalls, "It is 3."))
		if e.Lost != nil {
			says(t, e.Lost, want)
			continue
		}
		if got := turns(e.Steps[1].State); got != want || turns(e.First()) != "system: Be brief. | user: Add up." {
			t.Errorf("%s: the model saw %s, and then %s", fields, turns(e.First()), got)
		}
		if want := `[{"type":"function","function":{"name":"add","description":"","parameters":{"z":1,"a":2}}},` +
			`{"type":"function","function":{"name":"stop"}}]`; string(e.First().Tools) != want {
			t.Errorf("the tools are %s", e.First().Tools)
		}
		if sent(s) != `{"seed":0} {"calls":`+twoCalls+`}` || !e.State.Done || !e.State.Won || e.Return() != 1 {
			t.Errorf("a response with no call should end the episode, unsent; sent %s, and got %+v", sent(s), e.State)
		}
	}
}

func TestAResponseWithNoCallGoesToAServerThatTakesText(t *testing.T) {
	s := answering(t, "calls:array! text:string!", "text:string", envtest.Observation(offer, "null", false),
		envtest.Observation(`"text":"So?"`, "0", false), envtest.Observation("", "1", true))
	e := playOne(t, connect(t, Options{URL: s.URL}), script(`[{"name":"stop"}]`, "3"))
	if want := `{"seed":0} {"calls":[{"name":"stop","arguments":{}}],"text":""} {"calls":[],"text":"3"}`; sent(s) != want || !e.State.Won {
		t.Errorf("sent %s, and got %+v", sent(s), e.State)
	}
}

func TestAResetThatCannotBePlayedIsExplained(t *testing.T) {
	for _, c := range [][3]string{
		{"calls:array", `"text":"Hi"`, "lists no tools"},
		{"", offer, "no field for calls"},
		{"calls:array", `"task":"Go","tools":[{"description":"x"}]`, "tools[0]"},
		{"", `"text":"","metadata":{"message":"Hi"}`, "it has text, metadata.message"},
	} {
		s := answering(t, c[0], "", envtest.Observation(c[1], "null", false))
		says(t, playOne(t, connect(t, Options{URL: s.URL}), script("go")).Lost, c[2])
	}
}

func TestTheExpertPlaysWhatTheServerSends(t *testing.T) {
	s := answering(t, "calls:array text:string", "text:string expert:array",
		envtest.Observation(offer+`,"expert":`+twoCalls, "null", false),
		envtest.Observation(`"results":["1","3"],"expert":"3"`, "null", false), envtest.Observation(`"text":"No","expert":null`, "null",
			false))
	e := connect(t, Options{URL: s.URL}).Episode(Game{Seed: 4, Split: "train", Expert: true})
	if err := env.Play(t.Context(), Expert{}, []*env.Episode{e}, env.Rollout{Batch: 1, MaxSteps: 9}); err != nil {
		t.Fatal(err)
	}
	if want := `{"expert":true,"index":4,"seed":4,"split":"train"} {"calls":` + twoCalls + `} {"text":"3"}`; sent(s) != want ||
		!e.Resigned || len(e.Steps[0].Calls) != 2 {
		t.Errorf("sent %s, and got %+v", sent(s), e)
	}
}

func TestTheTaskListIsReadHoweverItIsServed(t *testing.T) {
	for want, routes := range map[string]map[string]string{
		"openenv:a/0 Boil. heat, openenv:a/1": {"/fake/tasks": `{"tasks":[{"task":"Boil.","task_type":"heat"},"id-7"]}`},
		"openenv:a/0 Boil. 3": {"/fake/num_tasks": `{"num_tasks":1}`,
			"/fake/task": `{"task":{"task":"Boil.","task_type":3}}`},
		"openenv:a/0, openenv:a/1": {"/fake/num_tasks": `{"num_tasks":2}`},
		"counts -1 tasks":          {"/fake/num_tasks": `{"num_tasks":-1}`},
		"not OpenEnv's":            {"/fake/tasks": `{"tasks":5}`},
	} {
		routes["/fake/splits"] = `[{"name":"a"}]`
		c := connect(t, Options{URL: (&envtest.Server{Routes: routes}).Start(t).URL})
		splits, errSplits := c.Splits(t.Context())
		games, err := c.Games(t.Context(), "a")
		var got []string
		for _, g := range games {
			got = append(got, strings.TrimSpace(g.Name()+" "+g.Task+" "+g.Type))
		}
		if err = cmp.Or(errSplits, err); err != nil {
			says(t, err, want)
		} else if strings.Join(got, ", ") != want || !slices.Equal(splits, []string{"a"}) {
			t.Errorf("got %q of %q, want %s", got, splits, want)
		}
	}
}
