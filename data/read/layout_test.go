package read_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

// told is an episode's turns on one line.
func told(e *data.Episode) string {
	var turns []string
	for _, t := range e.Messages() {
		turns = append(turns, t.Role+":"+t.Content+string(t.Extra))
	}
	return strings.Join(turns, "|") + string(e.Whole().Tools)
}

func readText(t testing.TB, text string, o read.Options) (*read.Set, error) {
	return read.Files(t.Context(), []string{writeFile(t, t.TempDir(), "rows", text)}, o)
}

const (
	asked    = `{"role":"user","content":"a"}`
	answered = `{"role":"assistant","content":"b"}`
	pair     = "[" + asked + "," + answered + "]"
	plain    = "user:a|assistant:b"
	call     = `assistant:{"tool_calls":[{"type":"function","function":{"name":"f","arguments":{"z":1,"a":null}}}]}`
)

func quoted(text string) string {
	value, _ := json.Marshal(text)
	return string(value)
}

func TestLayoutsAreToldFromTheContent(t *testing.T) {
	calling := func(turn string) string { return `{"messages":[` + asked + "," + turn + "]}" }
	for _, c := range [][2]string{
		{`{"conversations":[{"from":"human","value":"a"},{"from":"gpt","value":"b","loss":null}],"system":"s"}`, "system:s|" + plain},
		{`{"Messages":[{"Role":"USER","Content":"a"},{"role":" Model","parts":[{"text":"b"}]}]}`, plain},
		{`{"messages":[{"role":"Developer","content":"s"},` + asked + `],"system":"other"}`, "system:s|user:a"},
		{`{"dialog":` + pair + `,"tags":[{"from":"Paris","to":"Rome"}]}`, plain},
		{`{"log":` + quoted(pair) + `}`, plain},
		{`{"messages":[` + quoted(asked) + "," + quoted(answered) + `]}`, plain},
		{`{"conversations":{"from":["human","gpt"],"value":["a","b"]}}`, plain},
		{`{"conversations":` + pair + `,"prompt":[` + asked + `]}`, plain},
		{pair + "\n" + pair, plain},
		{"[" + pair + "]", plain},
		{`{"version":1,"data":[{"messages":` + pair + `}]}`, plain},

		{`{"prompt":"a","completion":"b","answer":"c"}`, plain},
		{`{"prompt":[` + asked + `],"completion":[` + answered + `]}`, plain},
		{`{"prompt":` + quoted("["+asked+"]") + `,"completion":` + answered + `}`, plain},
		{`{"prompt":"a","completion":"[{\"from\":\"Paris\"}]"}`, `user:a|assistant:[{"from":"Paris"}]`},
		{`{"Question":"a","answer":42}`, "user:a|assistant:42"},
		{`{"input":"a","output":["b","c"]}`, plain + "\nc"},
		{`{"instruction":"a","input":"","output":"b","text":"ab"}`, plain},
		{`{"instruction":"a","input":"i","output":"b","system":"s","history":[["q","r"]]}`,
			"system:s|user:q|assistant:r|user:a\ni|assistant:b"},
		{`{"prompt":[` + asked + `],"reward_model":{"ground_truth":"b"}}`, "user:a"},
		{`{"prompt":"a","chosen":null,"rejected":"b"}`, "user:a"},
		{`["a"]`, "user:a"},

		{calling(`{"role":"assistant","content":[{"type":"thinking","thinking":"t"},{"type":"image_url"},"b"]}`),
			plain + `{"reasoning_content":"t"}`},
		{calling(`{"role":"assistant","content":null,"refusal":"b"}`), plain},
		{calling(`{"role":"function","content":{"z":[1]}}`), `user:a|tool:{"z":[1]}`},
		{calling(`{"from":"function_call","value":"{\"name\":\"f\",\"arguments\":{\"z\":1,\"a\":null}}"}`), "user:a|" + call},
		{calling(`{"role":"assistant","content":[{"type":"tool_call","value":"{\"name\":\"f\",\"arguments\":{\"z\":1,\"a\":null}}"}]}`),
			"user:a|" + call},
		{calling(`{"role":"assistant","function_call":{"name":"f","arguments":"{\"z\": 1, \"a\": null}"}}`), "user:a|" + call},
		{calling(`{"role":"assistant","tool_calls":[{"type":"function","function":{"name":"f","arguments":"{\"z\":1,\"a\":null}"}}]}`),
			"user:a|" + call},
		{`{"messages":` + pair + `,"functions":["{\"z\": 1, \"name\": \"f\"}"]}`, plain + `[{"z":1,"name":"f"}]`},
	} {
		set, err := readText(t, c[0], read.Options{})
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else if got := told(set.Episodes[0]); got != c[1] {
			t.Errorf("%s:\ngot  %q\nwant %q", c[0], got, c[1])
		}
	}
}

func TestAnAmbiguousRowNamesTheKeyThatSettlesIt(t *testing.T) {
	other := `[` + asked + `,{"role":"assistant","content":"c"}]`
	for _, c := range []struct {
		row, key string
		options  read.Options
	}{
		{`{"chosen":` + pair + `,"rejected":` + other + `}`, "`chosen` or `rejected`; name it in columns.messages",
			read.Options{Messages: "chosen"}},
		{`{"prompt":"a","chosen":"b","rejected":"c"}`, "columns.completion", read.Options{Completion: "chosen"}},
		{`{"question":"a","query":"c","answer":"b"}`, "columns.prompt", read.Options{Prompt: "question"}},
		{`{"chat":` + other + `,"prompt":"a","completion":"b"}`, "columns.messages or columns.completion",
			read.Options{Completion: "completion"}},
		{`{"q":"a","r":"b"}`, "columns.prompt and columns.completion", read.Options{Prompt: "q", Completion: "r"}},
		{`{"a":{"chat":` + pair + `},"b":{"chat":` + other + `}}` + "\n" + goodLine, "`a.chat` or `b.chat`",
			read.Options{Messages: "a.chat"}},
	} {
		_, err := readText(t, c.row, read.Options{})
		wantError(t, err, "row 0 (line 1)", c.key)
		if set, err := readText(t, c.row, c.options); err != nil || told(set.Episodes[0]) != plain {
			t.Errorf("%s with %+v: %v", c.row, c.options, err)
		}
	}
	set, err := readText(t, `{"messages":`+pair+`,"conversations":`+other+`}`, read.Options{})
	check(t, err)
	if told(set.Episodes[0]) != plain || len(set.Notes) != 1 || !strings.Contains(set.Notes[0].Text, "text in `conversations`") {
		t.Errorf("got %q, and the notes %v", told(set.Episodes[0]), set.Notes)
	}
}

func TestWhichResponsesEachLayoutTrains(t *testing.T) {
	for row, want := range map[string]string{
		`{"prompt":[` + asked + `,{"role":"assistant","content":"x"},` + asked + `],"completion":"y"}`:                        "y",
		`{"instruction":"a","output":"y","history":[["a","x"]]}`:                                                              "xy",
		`{"chat":[` + asked + `,{"from":"gpt","value":"x","weight":"0"},` + asked + `,{"from":"AI","value":"y","Loss":1.0}]}`: "y",
	} {
		e := episodes(t, writeFile(t, t.TempDir(), "row", row))[0]
		if got := strings.ReplaceAll(trained(e), "|", ""); got != want {
			t.Errorf("%s trains %q, want %q", row, got, want)
		}
	}
}

func TestPromptsKeepTheirTaskAndEveryColumn(t *testing.T) {
	const goal = `{"role":"user","content":"Your task is to: go."}`
	set, err := readText(t, `{"prompt":[`+goal+`],"conversations":`+pair+`,"reward_model":{"ground_truth":"7"}}
		{"messages":[`+goal+`,`+answered+`]}
		{"instruction":"go.","input":"now","output":"b"}
		{"problem":"go.","answer":"b","solution":"c"}`, read.Options{Prompts: true, KeepAll: true})
	check(t, err)
	var got []string
	for _, e := range set.Episodes {
		check(t, e.FindTask(data.TaskFinder{Column: "task"}))
		got = append(got, fmt.Sprint(told(e), " / ", e.Task, " ", e.TaskSource == data.Guessed, len(e.Whole().Columns)))
	}
	want := []string{"user:Your task is to: go. / go. false 3", "user:Your task is to: go. / go. false 1", "user:go.\nnow / go. false 3",
		"user:go. / go. true 3"}
	if diff := cmp.Diff(want, got); diff != "" || string(set.Episodes[0].Column("reward_model.ground_truth")) != `"7"` {
		t.Errorf("%s%s", diff, set.Episodes[0].Whole().Columns)
	}
}

// The fixtures were written by each library; see dev/oracle/data_writers.py.
func TestWhatEachLibraryWritesReadsAlike(t *testing.T) {
	// JSON written from a table has the null arguments of other rows, which can't be told from real ones.
	merged, nulls := regexp.MustCompile(`(datasets|duckdb|polars).*\.(json|tsv)|duckdb-json`), regexp.MustCompile(`"\w+":null,|,"\w+":null`)
	read := func(path string) (rows []string) {
		set, err := read.Path(t.Context(), path, "kind")
		check(t, err)
		for _, e := range set.Episodes {
			text := fmt.Sprint(told(e), string(e.Column("kind")), e.Steps())
			if merged.MatchString(filepath.Base(path)) {
				text = nulls.ReplaceAllString(text, "")
			}
			rows = append(rows, text)
		}
		return rows
	}
	want := read("testdata/writers/rows.jsonl")
	files, _ := filepath.Glob("testdata/writers/[dp]*")
	if len(want) != 5 || len(files) != 24 {
		t.Fatalf("%d rows and %d files", len(want), len(files))
	}
	for _, path := range files {
		// Only the order of a call's own keys may differ, which templates do not show.
		if diff := cmp.Diff(want, read(path), cmp.Transformer("calls", inCallOrder)); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	}
}

func inCallOrder(rows []string) string {
	return regexp.MustCompile(`"type":"function",|,"type":"function"|"name":"go",|,"name":"go"`).ReplaceAllString(strings.Join(rows, "\n"),
		"")
}

func TestParquetTypesBecomeJSON(t *testing.T) {
	text, err := os.ReadFile("testdata/writers/types.json")
	check(t, err)
	var want map[string]any
	check(t, json.Unmarshal(text, &want))
	for _, writer := range []string{"duckdb", "pyarrow", "int96", "polars"} {
		set, err := read.Files(t.Context(), []string{"testdata/writers/types-" + writer + ".parquet"}, read.Options{KeepAll: true})
		check(t, err)
		text, err := json.Marshal(set.Episodes[0].Whole().Columns)
		check(t, err)
		var got map[string]any
		check(t, json.Unmarshal(text, &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", writer, diff)
		}
		delete(want, "id") // only DuckDB's has one
	}
}

func TestARowOfEndlessTurnsOrNestingIsRefused(t *testing.T) {
	for row, want := range map[string]string{
		`{"messages":[` + strings.Repeat(asked+",", 5000) + asked + `]}`:                                  "limit of 5000 turns",
		`{"messages":` + pair + `,"tools":"` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + `"}`: "limit of 100 levels",
	} {
		_, err := readText(t, row, read.Options{})
		wantError(t, err, want)
	}
}

// Whatever is read as an episode can be planned, or is refused, without a panic.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		goodLine, `{"instruction":"a","input":"i","output":"b","history":[["q","r"]]}`, "prompt,completion\na,b",
		`{"chat":[{"from":"human","value":[{"type":"text","text":"a"}]},` +
			`{"from":"function_call","value":"{\"name\":\"f\"}"}],"tools":"[{\"name\":\"f\"}]"}`,
		`{"1":{"goldActionSequences":[{"taskDescription":"a","path":[{"action":"b"}]}]}}`, `{"prompt":{"0":"a"},"completion":{"0":"b"}}`,
		`{"x":` + pair + `,"y":` + pair + `}`, pair, `{"text":"<|user|>a<|assistant|>b","reward":[1]}`,
		`{"prompt":` + pair + `,"chosen":` + pair + `}`,
		`{"traceId":"1","attributes":[{"key":"gen_ai.input.messages","value":{"stringValue":` + quoted(pair) + `}}]}`,
		`{"messages":[` + asked +
			`,{"role":"ai","content":[{"text":"b","train":0},{"type":"tool_use","name":"f"},{"type":"tool_result"}]}]}`,
		`{"messages":[` + asked +
			`,{"role":"ai","content":"b c","train_detail":[{"begin_offset":1,"end_offset":2,"train":1}]}],"loss":[0,1]}`,
	} {
		f.Add(seed, false)
	}
	tok, err := tokenizer.Load("../../testdata/models/qwen2")
	check(f, err)
	renderer, path := render.New(tok, render.Options{MaxLength: 200}), filepath.Join(f.TempDir(), "rows")
	f.Fuzz(func(t *testing.T, text string, prompts bool) {
		check(t, os.WriteFile(path, []byte(text), 0o644))
		bad := 0
		set, err := read.Files(t.Context(), []string{path},
			read.Options{Prompts: prompts, Keep: []string{"task"}, Skip: func(*data.BadRow) { bad++ }})
		if err != nil {
			return
		}
		if set.Rows != len(set.Episodes)+bad {
			t.Errorf("%d rows, but %d episodes and %d bad", set.Rows, len(set.Episodes), bad)
		}
		for _, e := range set.Episodes {
			if e.FindTask(data.TaskFinder{Column: "task"}) != nil {
				continue
			}
			if plan, err := renderer.Plan(e); err == nil {
				_, err = plan.Everything()
				check(t, err)
			}
		}
	})
}

func TestBadListsOfActionsAreExplained(t *testing.T) {
	for lists, want := range map[string]string{`[["go"],[]]`: "each of the 1 assistant turns, but has 2",
		`["go"]`: "a list of texts for each"} {
		_, err := readText(t, `{"messages":`+pair+`,"admissible_actions":`+lists+`}`, read.Options{Keep: []string{data.AdmissibleColumn}})
		wantError(t, err, "row 0", want)
	}
}
