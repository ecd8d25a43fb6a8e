package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/testkit/apitest"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

// withDesks moves to a new folder, which also holds heed's cache, and returns the flag for a file of 24 of [fixture.Desks].
func withDesks(t *testing.T) string {
	inNewFolder(t)
	t.Setenv("XDG_CACHE_HOME", golden.Must(os.Getwd()))
	return " --data " + fixture.Write(t, fixture.Desks(24, false))
}

// clerk answers those rows rightly or, if it is careless, always stops the order.
func clerk(careless bool) func(apitest.Request) apitest.Response {
	return func(r apitest.Request) apitest.Response {
		task, tool := r.Messages[0].Content, "stop"
		id := `{"id": ` + regexp.MustCompile(`\d+`).FindString(task) + "}"
		for word, meant := range map[string]string{"Repay": "repay", "Money": "repay", "Send": "send", "new one": "send"} {
			if strings.Contains(task, word) && !careless {
				tool = meant
			}
		}
		return []apitest.Response{apitest.Call("find", id), apitest.Call(tool, id), apitest.Say("All done.")}[len(r.Messages)/2]
	}
}

func wantFigures(t *testing.T, line map[string]any, want map[string]any) {
	t.Helper()
	for key, value := range want {
		if !cmp.Equal(line[key], value, cmpopts.EquateApprox(0, 1e-9)) && fmt.Sprint(line[key]) != fmt.Sprint(value) {
			t.Errorf("%s is %v, want %v", key, line[key], value)
		}
	}
}

func TestAnEndpointGetsAVerdictFiguresAndAReport(t *testing.T) {
	const key = "sk-0123456789abcdef"
	data, good, bad := withDesks(t), apitest.Start(t, clerk(false)), apitest.Start(t, clerk(true))
	t.Setenv("OPENAI_BASE_URL", good.URL)
	t.Setenv("OPENAI_API_KEY", key)
	_, notices := call(t, 1, strings.Fields("probe "+good.URL+"#m --max-requests 0 probe.run=all"+data)...)
	line := evalLine(t, "probe "+good.URL+"#m -o good probe.run=all"+data)
	wantFigures(t, line, map[string]any{"verdict": "follows", "probe/replaced/follows": 1, "probe/placebo/same": 1,
		"attention/task": nil, "probe/knockout/episodes": nil})
	if counted := fmt.Sprintf("\n%d requests to send", good.Count()); !strings.Contains(notices, counted) {
		t.Errorf("beforehand it should have said %q:\n%s", counted, notices)
	}
	expect(t, 0, "probe "+bad.URL+"#m -o bad"+data, "ignores: ", "model_name_or_path=ITS_WEIGHTS")
	if out := expect(t, 0, "compare good bad -o both.html", "Right under both tasks"); strings.Contains(out, "not compared") {
		t.Error(out)
	}
	wantFigures(t, evalLine(t, "eval "+bad.URL+"#m eval.max_completion_length=50"+data),
		map[string]any{"eval/data/action": 7. / 9, "eval/data/episode": 1. / 3, "eval/data/max_completion_length": 50})

	toGood, _ := good.Seen()
	toBad, _ := bad.Seen()
	if toGood[0].Key != key || toBad[0].Key != "" {
		t.Errorf("the keys sent were %q and %q", toGood[0].Key, toBad[0].Key)
	}
	written := contents(".")
	for name, text := range written {
		if strings.Contains(text, key) || strings.Contains(name, "answers/") {
			t.Errorf("%s holds the key, or is left over", name)
		}
	}
	if page := golden.Must(os.ReadFile("bad/report.html")); !strings.Contains(string(page), "does the same as before") {
		t.Error("the report has no verdict")
	}
}

// wantCountedFirst runs a command with no request allowed, with one too few, and with as many as it counted. It returns the counts.
func wantCountedFirst(t *testing.T, args string, servers ...*apitest.Server) (counted []int) {
	t.Helper()
	_, notices := call(t, 1, strings.Fields(strings.Replace(args, "TINY", golden.Model("llama"), 1)+" --max-requests=0")...)
	total, before := 0, make([]int, len(servers))
	for i, s := range servers {
		counted, before[i] = append(counted, 0), s.Count()
		for _, match := range regexp.MustCompile(`(\d+) requests? to send to `+s.URL).FindAllStringSubmatch(notices, -1) {
			counted[i] += golden.Must(strconv.Atoi(match[1]))
		}
		total += counted[i]
	}
	expect(t, 1, fmt.Sprint(args, " --max-requests ", total-1), fmt.Sprintf("may take %d requests", total))
	for i, s := range servers {
		if s.Count() > before[i] {
			t.Errorf("%s got requests over the limit", s.URL)
		}
	}
	expect(t, 0, fmt.Sprint(args, " -o ", t.TempDir(), " --max-requests ", total))
	for i, s := range servers {
		if sent := s.Count() - before[i]; sent == 0 || sent > counted[i] {
			t.Errorf("%s got %d requests, after:\n%s", s.URL, sent, notices)
		}
	}
	return counted
}

func TestAnEvaluationIsCountedBeforeItsFirstRequest(t *testing.T) {
	data := withDesks(t)
	writeRows(t, "prompts.jsonl", `{"prompt": "a", "answer": "look"}`, `{"prompt": "b", "answer": "go"}`, `{"prompt": "b", "answer": "look"}`)
	for args, exact := range map[string]bool{
		data: true, " --data prompts.jsonl reward_funcs=exact": true,
		" job.yaml eval.dataset=prompts.jsonl reward_funcs=exact": false, " job.yaml --backtrack": false, " job.yaml --candidates 2": false,
	} {
		server := apitest.Start(t, func(r apitest.Request) apitest.Response { return apitest.Say(fmt.Sprint("look ", r.N)) })
		if counted := wantCountedFirst(t, "eval "+server.URL+"#m"+args, server)[0]; exact && counted != server.Count() {
			t.Errorf("%s: %d requests were counted, and %d sent", args, counted, server.Count())
		}
	}
}

func TestAProbeThatFailedGoesOnFromItsAnswers(t *testing.T) {
	var broke atomic.Bool
	data, whole := withDesks(t), apitest.Start(t, clerk(true))
	server := apitest.Start(t, func(r apitest.Request) apitest.Response {
		if r.N == 70 && !broke.Swap(true) {
			return apitest.Refuse(429, "insufficient_quota")
		}
		return clerk(true)(r)
	})
	expect(t, 1, "probe "+server.URL+"#m -o out"+data, "Run the command again")
	got, want := evalLine(t, "probe "+server.URL+"#m -o out"+data), evalLine(t, "probe "+whole.URL+"#m"+data)
	got["endpoint"] = want["endpoint"]
	if diff := cmp.Diff(want, got); diff != "" || server.Count() != whole.Count()+1 {
		t.Errorf("%d requests, where one unbroken probe takes %d\n%s", server.Count(), whole.Count(), diff)
	}
}

func TestWhatAnEndpointDeclinesIsCountedAndLabelled(t *testing.T) {
	data := withDesks(t)
	model := apitest.Start(t, func(r apitest.Request) apitest.Response {
		task := r.Messages[0].Content
		if r.Fields["temperature"] != nil {
			return apitest.Refuse(400, "temperature is not supported")
		} else if strings.Contains(task, "100") || len(r.Messages) > 1 && strings.Contains(task, "Your task") {
			return apitest.Refuse(400, "context_length_exceeded")
		} else if len(r.Messages) == 1 && !strings.Contains(task, "order") {
			return apitest.Say("look")
		}
		return clerk(false)(r)
	}).URL + "#m"
	expect(t, 0, "probe "+model+data, "so its responses were sampled", "free, sampled", "that the endpoint would not answer")
	wantFigures(t, evalLine(t, "eval "+model+data),
		map[string]any{"eval/data/unanswered": 3, "eval/data/action_n": 69, "eval/data/episode_n": 23})
	wantFigures(t, evalLine(t, "eval "+model+" job.yaml"), map[string]any{"eval/new/too_long": 3, "eval/new/steps": 1})
	writeRows(t, "prompts.jsonl", `{"prompt": "100", "answer": "look"}`, `{"prompt": "see", "answer": "look"}`)
	wantFigures(t, evalLine(t, "eval "+model+" --data prompts.jsonl reward_funcs=exact"),
		map[string]any{"eval/data/unanswered": 1, "eval/data/reward": 1})
	writeRows(t, "long.jsonl", `{"prompt": "100", "completion": "look"}`)
	expect(t, 1, "eval "+model+" --data long.jsonl", "too long for its context", "none of the prompts got an answer")
}

func TestWhatNeedsWeightsIsRefusedBeforeAnyRequest(t *testing.T) {
	data, server := withDesks(t), apitest.Start(t, clerk(false))
	for args, want := range map[string]string{
		"probe URL --heads": "measuring attention", "probe URL probe.run=knockout": "the knockout probe needs",
		"probe URL eval.guidance=auto": "eval.guidance needs", "eval URL eval.decoding=rank": "set eval.decoding=free",
		"eval URL max_length=99 device=cpu": "remove max_length, device", "eval TINY --max-requests 5": "none is named",
		"probe URL --judge URL probe.run=replaced": "add that to probe.run", "probe TINY --embedder minilm": "URL#NAME",
	} {
		expect(t, 2, strings.ReplaceAll(args, "URL", server.URL+"#m")+data, want)
	}
	expect(t, 2, "chat "+server.URL+"#m", "only heed probe and heed eval")
	if server.Count() > 0 {
		t.Errorf("%d requests were sent", server.Count())
	}
}

func TestHitsAreJudgedAndRestatedTasksEmbedded(t *testing.T) {
	inNewFolder(t)
	t.Setenv("XDG_CACHE_HOME", golden.Must(os.Getwd()))
	data := " --data " + fixture.Write(t, []fixture.Object{fixture.Tasked("heat an egg."), fixture.Tasked("cool a mug.")})
	model := apitest.Start(t, func(apitest.Request) apitest.Response { return apitest.Say("Task: heat an egg.\nAction: look") })
	judge := apitest.Start(t, func(r apitest.Request) apitest.Response {
		if strings.HasPrefix(r.Messages[1].Content, `Task: "heat an egg."`+"\n"+`Response: "Task: heat`) {
			return apitest.Say(`{"reason": "It says so.", "label": "exact"}`)
		}
		return apitest.Say("It is wrong, I think.")
	})
	embedder := apitest.Start(t, func(r apitest.Request) apitest.Response {
		var items []fixture.Object
		for i, text := range r.Input {
			vector := map[string][]int{"heat an egg.": {5, 0, 0}, "cool a mug.": {3, 4, 0}}[text]
			if vector == nil {
				vector = []int{0, 0, 1}
			}
			items = append(items, fixture.Object{"index": i, "embedding": vector})
		}
		return apitest.Response{Body: string(files.JSON(fixture.Object{"data": items}))}
	})
	args := fmt.Sprintf("probe %s#m --judge %s#j --embedder %s#e%s", model.URL, judge.URL, embedder.URL, data)
	wantCountedFirst(t, args, model, judge, embedder)
	wantCountedFirst(t, fmt.Sprintf("probe TINY device=cpu eval.max_completion_length=4 --judge %s#j%s", judge.URL, data), judge)
	const p = "probe/corrupted/"
	wantFigures(t, evalLine(t, args), map[string]any{p + "hit": 1, p + "judged_exact": 0.5, p + "judged_unparsed": 0.5,
		p + "judged_wrong": 0, p + "restates": 1, p + "similarity": 0.8, p + "shown_similarity": 0})
	expect(t, 0, args, "model-labelled by "+judge.URL+"#j", "2 requests to send to "+judge.URL, "corrupted/similarity     0  0.800")
	for name, want := range map[string]string{"probe/step-0/corrupted.jsonl": `"model_label":"exact","model_reason":"It says so."`,
		"report.html": "Hits that pursue the original task (model-labelled)"} {
		if !strings.Contains(string(golden.Must(os.ReadFile("probe-1/"+name))), want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
}

// wantSameFigures holds the figures of a tiny model behind an endpoint to its own. It is trained until its calls are well formed,
// if not right, since llama-server mends those that are not.
func wantSameFigures(t *testing.T, serve func(model string) (url string)) {
	inNewFolder(t)
	rows := fixture.Desks(12, false)
	for _, row := range rows {
		for _, turn := range row["messages"].([]fixture.Object) {
			if calls, ok := turn["tool_calls"].([]fixture.Object); ok { // it is too small to copy a number
				calls[0]["function"].(fixture.Object)["arguments"] = fixture.Object{"id": "x"}
			}
		}
		for _, name := range []string{"find", "stop", "repay", "send"} {
			tools, _ := row["tools"].([]fixture.Object)
			row["tools"] = append(tools, fixture.Object{"type": "function", "function": fixture.Object{"name": name,
				"parameters": fixture.Object{"type": "object", "properties": fixture.Object{"id": fixture.Object{"type": "string"}}}}})
		}
	}
	expect(t, 0, "sft model_name_or_path=TINY chat_template_path=with_tools output_dir=run device=cpu probe.episodes=0 max_steps=160 "+
		"learning_rate=0.015 per_device_train_batch_size=2 dataset_name="+fixture.Write(t, rows))
	data, url := " --data "+fixture.Write(t, rows[:4]), serve("run")
	for _, args := range []string{"probe MODEL probe.run=replaced" + data, "eval MODEL" + data} {
		args += " eval.max_completion_length=160"
		want := evalLine(t, strings.Replace(args, "MODEL", "run", 1)+" device=cpu")
		got := evalLine(t, strings.Replace(args, "MODEL", url, 1))
		for _, line := range []map[string]any{want, got} {
			maps.DeleteFunc(line, func(key string, _ any) bool {
				return !regexp.MustCompile(`^(verdict|eval/|probe/(set|replaced))`).MatchString(key)
			})
		}
		if diff := cmp.Diff(want, got); diff != "" || got["probe/replaced/acts"] == 0.0 || got["eval/data/tool"] == 0.0 {
			t.Errorf("heed %s gives %v\n%s", args, got, diff)
		}
	}
}

func TestHeedServeGivesTheFiguresOfItsWeights(t *testing.T) {
	wantSameFigures(t, func(model string) string { return startServer(t, model) })
}

// startServer runs heed serve until the test ends, and returns its URL.
func startServer(t *testing.T, model string) string {
	t.Setenv(keyVariable, "")
	ctx, stop := context.WithCancel(context.Background())
	log, notices := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer notices.Close()
		code <- execute(ctx, []string{"serve", model, "--port", "0", "device=cpu"}, nil, io.Discard, notices)
	}()
	t.Cleanup(func() {
		if stop(); <-code != 0 {
			t.Error("heed serve failed")
		}
	})
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/v1`).FindString(lines.Text()); url != "" {
			go io.Copy(io.Discard, log)
			return url
		}
	}
	t.Fatal("heed serve did not start")
	return ""
}
