package job

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheConfigsKeysChooseTheRowsToTrain(t *testing.T) {
	tok := golden.Must(tokenizer.Load(golden.Model("llama")))
	const (
		rewarded = "prompt,completion,reward,sure\na,b,0.2,1\nc,d,0.6,0\ne,f,0.9,0"
		steps    = "game_no,saw,did\n1,a,b\n1,c,d\n2,e,f"
		gold     = `{"0": {"goldActionSequences": [{"fold": "test", "taskDescription": "a", "path": [{"action": "b"}]},` +
			`{"fold": "train", "taskDescription": "c", "path": [{"action": "d"}]}]}}`
	)
	for _, c := range []struct {
		file, keys string
		format     int
		want       string // the number of rows for training, or part of the error
	}{
		{rewarded, "", 2, "set min_reward"},
		{rewarded, "min_reward=0.5", 2, "2"},
		{rewarded, "failed_rows=train", 2, "3"},
		{rewarded, "columns.ignore=reward", 2, "3"},
		{rewarded, "columns.reward=sure", 2, "1"},
		{rewarded, "columns.reward=suer", 2, "which columns.reward names"},
		{rewarded, "min_reward=0 columns.masked=sure", 2, "2"},
		{rewarded, "min_reward=0 columns.trained=sure", 2, "1"},
		{rewarded, "", 1, "3"},
		{steps, "columns.observation=saw columns.response=did columns.episode=game_no", 2, "2"},
		{steps, "dataset_text_field=saw", 2, "3"},
		{steps, "dataset_text_field=saw min_reward=1", 2, "no row has a reward"},
		{gold, "", 2, "1"},
		{gold, "", 1, "2"},
	} {
		path := filepath.Join(t.TempDir(), "rows")
		if err := os.WriteFile(path, []byte(c.file), 0o666); err != nil {
			t.Fatal(err)
		}
		config := golden.Must(configs.LoadAs("sft", "", strings.Fields("model_name_or_path=m dataset_name="+path+" "+c.keys)))
		config.Recorded = &configs.Recorded{Format: c.format}
		rows, _, err := LoadCorpus(t.Context(), config, tok, golden.Must(NewReader(config, tok, 512)))
		if err != nil && (len(c.want) == 1 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %v, want %s", c.keys, err, c.want)
		} else if err == nil && fmt.Sprint(rows.Counts().Training) != c.want {
			t.Errorf("%s: %+v, want %s", c.keys, rows.Counts(), c.want)
		}
	}
}
