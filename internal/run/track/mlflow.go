package track

import (
	"cmp"
	"context"
	"fmt"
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

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/run"
)

// The server's limits, from mlflow/utils/validation.py. Lengths are in characters.
const (
	metricsAtOnce     = 1000
	pairsAtOnce       = 100
	bytesAtOnce       = 1e6
	longestKey        = 250  // a run's name too, in a database
	longestValue      = 6000 // of a parameter; a tag may have 8000
	longestExperiment = 500
)

// mlflow logs to one run of a tracking server, which a resume takes up again.
type mlflow struct {
	*mlflowClient
	Options
	experiment, id string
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

func newMLflow(o Options, answered func()) (*mlflow, error) {
	experiment := cmp.Or(os.Getenv("MLFLOW_EXPERIMENT_NAME"), "Default")
	if strings.TrimSpace(experiment) == "" || clip(experiment, longestExperiment) != experiment {
		return nil, fmt.Errorf("MLFLOW_EXPERIMENT_NAME must not be blank, or longer than %d characters", longestExperiment)
	}
	client, err := newMLflowClient(answered)
	return &mlflow{mlflowClient: client, Options: o, experiment: experiment}, err
}

func (m *mlflow) open(ctx context.Context, p *progress) error {
	folder, err := filepath.Abs(m.Dir)
	if err != nil {
		return err
	}
	var found mlflowRun
	if p.RunID != "" && p.Folder == folder { // a copy of the folder may go another way, so it gets a run of its own
		err := m.get(ctx, "runs/get", url.Values{"run_id": {p.RunID}}, &found)
		if err != nil && !refusedAs(err, "RESOURCE_DOES_NOT_EXIST") {
			return err
		}
	}
	if found.Run.Info.Stage != "active" {
		if found, err = m.create(ctx, cmp.Or(m.RunName, filepath.Base(folder))); err != nil {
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
	err = m.get(ctx, "experiments/get-by-name", url.Values{"experiment_name": {m.experiment}}, &experiment)
	if refusedAs(err, "RESOURCE_DOES_NOT_EXIST") {
		err = m.post(ctx, "experiments/create", object{"name": m.experiment}, &experiment)
	}
	if err != nil {
		return created, err
	}
	err = m.post(ctx, "runs/create", object{
		"experiment_id": cmp.Or(experiment.Found.ID, experiment.ID), "run_name": clip(name, longestKey),
		"start_time": time.Now().UnixMilli(),
	}, &created)
	return created, err
}

// sendConfig logs the job as parameters. Those can't change, so a value that a resume has changed becomes a tag.
func (m *mlflow) sendConfig(ctx context.Context, logged []pair) error {
	text, err := run.ReadShareable(m.Dir)
	if err != nil {
		return err
	}
	var config object
	if err := yaml.Unmarshal(text, &config); err != nil {
		return err
	}
	var params, tags []pair
	taken := map[string]bool{}
	for _, p := range flatten("", config) {
		// Two keys can come to the same name, and the server refuses a batch that has one twice.
		for n, name := 2, clip(p.Key, longestKey-10); taken[p.Key]; n++ {
			p.Key = fmt.Sprint(name, "_", n)
		}
		taken[p.Key] = true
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
		var err error
		if batch := (object{"run_id": m.id, kind: some}); len(files.JSON(batch)) > bytesAtOnce {
			err = sendAll(ctx, m, kind, some, (len(some)+1)/2)
		} else {
			err = m.post(ctx, "runs/log-batch", batch, nil)
		}
		if err != nil {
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
			pairs = append(pairs, newPair(prefix+key, string(files.JSON(value)))) // a valid job holds nothing that JSON lacks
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
		if strings.Trim(part, ".") == "" || i == 0 && strings.HasPrefix(part, "..") { // the name must do as a path
			parts[i] = "_" + strings.TrimLeft(part, ".")
		}
	}
	return clip(strings.Join(parts, "/"), longestKey)
}

func clip(text string, characters int) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), characters)])
}
