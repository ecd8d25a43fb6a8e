package locator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

func readText(t *testing.T, text string) (all []Labelled, notices string, err error) {
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	all, err = Read(t.Context(), []string{path}, func(text string) { notices += text })
	return all, notices, err
}

func row(columns string) string {
	return `{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"},` +
		`{"role":"user","content":"c"},{"role":"assistant","content":"d"}],` + columns + "}\n"
}

func TestALabelledConversationEndsAtItsFirstMistake(t *testing.T) {
	all, notices, err := readText(t, row(`"first_mistake":0,"won":false,"first_doubt":1`)+row(`"mistake_index":1.0`)+
		row(`"mistake_index":null`)+row(`"won":false`)+row(`"success":false`)+row(`"reward":0`))
	if err != nil || !strings.Contains(notices, "3 of 6 rows are left out") {
		t.Fatal(notices, err)
	}
	const first = `{"messages":[{"role":"user","content":"a\n> b"},{"role":"assistant","content":`
	const second = first + `"+"},{"role":"user","content":"c\n> d"},{"role":"assistant","content":`
	if diff := cmp.Diff(first+`"-"}]}`+"\n"+second+`"-"}]}`+"\n"+second+`"+"}]}`+"\n", string(golden.Must(Conversations(all)))); diff != "" {
		t.Error(diff)
	}
}

func TestAMarkThatIsNoStepIsRefused(t *testing.T) {
	for mark, want := range map[string]string{"2": "is 2, and the row has 2", "-1": "is -1", "0.5": "is 0.5", `"b"`: "is b",
		"[0]": "is a list", "null": "no row of"} {
		if _, _, err := readText(t, row(`"first_mistake":`+mark)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", mark, err, want)
		}
	}
}

func TestAGameReadsAsItsTranscriptDoes(t *testing.T) {
	r := play.Record{FirstMistake: new(1), Messages: []play.Message{
		{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Add."},
		{Role: "assistant", Content: "So:", ToolCalls: `[{"type":"function","function":{"name":"add","arguments":{"z":null,"a":"<1>"}}}]`},
		{Role: "tool", Content: "3"}, {Role: "assistant", Content: "<think>Hm.</think><action>stop</action>"},
		{Role: "user", Content: "What?"}, {Role: "assistant", Content: ""},
	}}
	want := []string{"Be brief.\nAdd.\n> " + `add({"z":null,"a":"<1>"})`, "3\n> stop", "What?\n> "}
	all, _, err := readText(t, string(golden.Must(play.JSONL([]play.Record{r}))))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([][]string{want, want}, [][]string{Steps(r.Turns()), all[0].Steps}); diff != "" {
		t.Error(diff)
	}
}

func TestAFileWithNoMarksIsNotTakenForAllRight(t *testing.T) {
	if _, _, err := readText(t, row(`"first_error":1`)); err == nil || !strings.Contains(err.Error(), "rows.jsonl has no column") {
		t.Errorf("got %v", err)
	}
}

func TestAMarkCountsTheFilesOwnMessages(t *testing.T) {
	all, _, err := readText(t, `{"first_mistake":3,"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"Wait."},`+
		`{"role":"assistant","tool_calls":[{"id":"call_7","function":{"arguments":"{\"n\": 1}","name":"f"}}]},`+
		`{"role":"assistant","tool_calls":[{"name":"g"}]},{"role":"tool","content":"b"},{"role":"tool","content":"c"},`+
		`{"role":"assistant","content":"Wrong."}]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := []Labelled{{Steps: []string{"a\n> Wait.", `> f({"n":1})`, "> g({})", "b\nc\n> Wrong."}, Mistake: 3}}
	if diff := cmp.Diff(want, all); diff != "" {
		t.Error(diff)
	}
}
