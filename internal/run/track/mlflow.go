package track

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
)

// The server's limits.
const (
	metricsAtOnce = 1000
	pairsAtOnce   = 100
	longestKey    = 250
	longestValue  = 5000
)

// mlflow logs to one run of a tracking server, which a resume takes up again.
type mlflow struct {
	*mlflowClient
	job *configs.Job
	id  string
}

type pair struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// mlflowRun is the server's answer to runs/create and runs/get.
type mlflowRun struct {
	Run struct {
		Info struct {
			ID    string `json:"run_id"`
			Stage string `json:"lifecycle_stage"`
		}
		Data struct{ Params []pair }
	}
}

func newMLflow(job *configs.Job, answered func()) (*mlflow, error) {
	client, err := newMLflowClient(answered)
	return &mlflow{mlflowClient: client, job: job}, err
}

func (m *mlflow) open(ctx context.Context, p *progress) error {
	folder, err := filepath.Abs(m.job.OutputDir)
	if err != nil {
		return err
	}
	var found mlflowRun
	if p.RunID != "" && p.Folder == folder { // a copy of the folder may go another way, so it gets a run of its own
		if err := m.get(ctx, "runs/get", url.Values{"run_id": {p.RunID}}, &found); err != nil && !refusedAs(err, "RESOURCE_DOES_NOT_EXIST") {
			return err
		}
	}
	if found.Run.Info.Stage != "active" {
		if found, err = m.create(ctx, cmp.Or(m.job.RunName, filepath.Base(folder))); err != nil {
			return err
		}
		p.RunID, p.Folder, p.Sent = found.Run.Info.ID, folder, -1
	}
	m.id = p.RunID
	if err := m.post(ctx, "runs/update", object{"run_id": m.id, "status": "RUNNING"}, nil); err != nil {
		return err
	}
	return m.sendConfig(ctx, found.Run.Data.Params)
}

func (m *mlflow) create(ctx context.Context, name string) (created mlflowRun, err error) {
	var experiment struct {
		ID    string `json:"experiment_id"`
		Found struct {
			ID string `json:"experiment_id"`
		} `json:"experiment"`
	}
	wanted := cmp.Or(os.Getenv("MLFLOW_EXPERIMENT_NAME"), "Default")
	err = m.get(ctx, "experiments/get-by-name", url.Values{"experiment_name": {wanted}}, &experiment)
	if refusedAs(err, "RESOURCE_DOES_NOT_EXIST") {
		err = m.post(ctx, "experiments/create", object{"name": wanted}, &experiment)
	}
	if err != nil {
		return created, err
	}
	err = m.post(ctx, "runs/create", object{"experiment_id": cmp.Or(experiment.Found.ID, experiment.ID), "run_name": name, "start_time": time.Now().UnixMilli()}, &created)
	return created, err
}

// sendConfig logs the job as parameters. Those can't change, so a value that a resume has changed becomes a tag.
func (m *mlflow) sendConfig(ctx context.Context, logged []pair) error {
	text, err := m.job.YAML()
	if err != nil {
		return err
	}
	var config object
	if err := yaml.Unmarshal(text, &config); err != nil {
		return err
	}
	var params, tags []pair
	for _, p := range flatten("", config) {
		if at := slices.IndexFunc(logged, func(l pair) bool { return l.Key == p.Key }); at < 0 {
			params = append(params, p)
		} else if logged[at] != p {
			tags = append(tags, newPair("resumed."+p.Key, p.Value))
		}
	}
	if err := sendAll(ctx, m, "params", params, pairsAtOnce); err != nil {
		return err
	}
	return sendAll(ctx, m, "tags", tags, pairsAtOnce)
}

func (m *mlflow) send(ctx context.Context, lines []run.Line) error {
	var metrics []object
	texts, now := map[string]pair{}, time.Now().UnixMilli()
	for _, line := range lines {
		for key, text := range line.Texts {
			texts[key] = newPair(key, text)
		}
		for key, x := range line.Numbers {
			var value any = x
			if math.IsNaN(x) {
				value = "NaN" // as protobuf spells it in JSON
			}
			metrics = append(metrics, object{"key": mlflowKey(key), "value": value, "step": line.Step, "timestamp": now})
		}
	}
	if err := sendAll(ctx, m, "tags", slices.Collect(maps.Values(texts)), pairsAtOnce); err != nil {
		return err
	}
	return sendAll(ctx, m, "metrics", metrics, metricsAtOnce)
}

func (m *mlflow) close(ctx context.Context, outcome Outcome) error {
	return m.post(ctx, "runs/update", object{"run_id": m.id, "status": outcome, "end_time": time.Now().UnixMilli()}, nil)
}

func sendAll[T any](ctx context.Context, m *mlflow, kind string, all []T, atOnce int) error {
	for some := range slices.Chunk(all, atOnce) {
		if err := m.post(ctx, "runs/log-batch", object{"run_id": m.id, kind: some}, nil); err != nil {
			return err
		}
	}
	return nil
}

func flatten(prefix string, section object) (pairs []pair) {
	for _, key := range slices.Sorted(maps.Keys(section)) {
		switch value := section[key].(type) {
		case object:
			pairs = append(pairs, flatten(prefix+key+".", value)...)
		case string:
			pairs = append(pairs, newPair(prefix+key, value))
		default:
			text, _ := json.Marshal(value) // a valid job holds nothing that JSON lacks
			pairs = append(pairs, newPair(prefix+key, string(text)))
		}
	}
	return pairs
}

func newPair(key, value string) pair { return pair{mlflowKey(key), clip(value, longestValue)} }

var refusedInKeys = regexp.MustCompile(`[^\p{L}\p{N}_\-. /]`)

// mlflowKey replaces what the server refuses in a name, since one such name would lose its whole batch.
func mlflowKey(key string) string {
	parts := strings.Split(clip(refusedInKeys.ReplaceAllString(key, "_"), longestKey-1), "/")
	for i, part := range parts {
		if strings.Trim(part, ".") == "" {
			parts[i] = "_"
		}
	}
	return clip(strings.Join(parts, "/"), longestKey)
}

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
