package play

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestAnEpisodeWithToolsIsReadBackAsItWasPlayed(t *testing.T) {
	const tools, calls = `[{"type":"function","function":{"name":"add"}}]`, `[{"name":"add","arguments":{"z":null,"a":"<1>"}}]`
	result := env.State{Reward: 0.25, Won: true, Turns: []data.Message{{Role: "tool", Content: "3"}}}
	call := env.Action{Response: "So: <tool_call>...", Said: "So:", Calls: env.ParseCalls(calls)}
	e := &env.Episode{State: result, Steps: []env.Step{
		{State: env.State{Tools: []byte(tools), TaskType: "sum",
			Turns: []data.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Add."}}}, Action: call},
		{State: result, Action: env.Action{Response: "<tool_call>{", Malformed: true}},
		{State: env.State{Observation: "What?"}, Action: call},
	}}
	r := golden.Must(NewRecord(Game{Name: "openenv:1"}, e))
	if r.Reward != 0.5 || r.Invalid != 1 || r.Steps() != 3 || r.TaskType != "sum" {
		t.Errorf("got %+v", r)
	}
	const said = `assistant So: {"tool_calls":[{"type":"function","function":{"name":"add","arguments":{"z":null,"a":"<1>"}}}]}`
	want := tools + "\nsystem Be brief. \nuser Add. \n" + said + "\ntool 3 \nassistant <tool_call>{ \nuser What? \n" + said + "\ntool 3 "
	for name, write := range map[string]func([]Record) ([]byte, error){"a.parquet": Parquet, "a.jsonl": JSONL} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, golden.Must(write([]Record{r})), 0o666); err != nil {
			t.Fatal(err)
		}
		read := golden.Must(read.Path(t.Context(), path)).Episodes[0]
		got := string(read.Whole().Tools)
		for _, turn := range read.Messages() {
			got += fmt.Sprintf("\n%s %s %s", turn.Role, turn.Content, turn.Extra)
		}
		if got != want {
			t.Errorf("%s reads as\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestAFileWithoutToolsHasNoFieldsForThem(t *testing.T) {
	file := golden.Must(Parquet(golden.Must(golden.Must(Load(t.Context(), "house:0", 0)).Expert(t.Context(), 20))))
	got := fmt.Sprint(golden.Must(parquet.OpenFile(bytes.NewReader(file), int64(len(file)))).Schema().Columns())
	if want := "[[game] [task_type] [task] [messages list element role] [messages list element content] [admissible_actions list " +
		"element list element] [won] [reward]]"; got != want {
		t.Errorf("the columns are %s", got)
	}
}

func TestAPrefillIsRecordedOnceAsTheStartOfItsResponse(t *testing.T) {
	prompt := []data.Message{{Role: "user", Content: "Who?"}, {Role: "assistant", Content: "It is"}}
	e := &env.Episode{Steps: []env.Step{{State: env.State{Turns: prompt}, Action: env.Action{Response: "It is the spa"}}}}
	got := golden.Must(NewRecord(Game{Name: "house:0"}, e)).Messages
	if want := []Message{{Role: "user", Content: "Who?"}, {Role: "assistant", Content: "It is the spa"}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
