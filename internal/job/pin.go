package job

import (
	"context"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/read/datafiles"
	"github.com/heed/heed/internal/play/alfworld"
)

// PinData names the job's data sets so that a resume finds the same ones from any folder: paths become absolute, and
// names on the hub get their commit. Call it before reading them. It downloads what will be read, and tells notify.
func PinData(ctx context.Context, config *configs.Job, notify func(string)) error {
	pin := func(s configs.Source, names ...string) (string, error) {
		if s.Path == "" || alfworld.IsHouse(s.Path) {
			return s.Path, nil
		}
		source := corpus.Source(s).Where()
		path, err := datafiles.Pin(ctx, source, notify)
		if source.Path = path; err != nil || !datafiles.OnHub(path) {
			return path, err
		}
		for _, part := range data.ParseSplit(strings.Join(names, "+")) {
			if _, err := datafiles.Find(ctx, source, part.Name, notify); err != nil && !corpus.IsNoSplit(err) { // reading explains that
				return "", err
			}
		}
		return path, nil
	}
	var paths []string
	for _, s := range sourcesOf(config) {
		names := []string{s.Split}
		if config.Validates() && config.Data.TestSize == 0 {
			names = append(names, config.Data.TestSplit)
		}
		path, err := pin(s, names...)
		if err != nil {
			return err
		}
		paths = append(paths, path)
	}
	setPaths(config, paths)
	var err error
	if config.Eval.Dataset, err = pin(configs.Source{Path: config.Eval.Dataset}, datafiles.Test); err != nil {
		return err
	}
	config.Probe.Dataset, err = pin(configs.Source{Path: config.Probe.Dataset}, datafiles.Test)
	return err
}

// sourcesOf lists the data sets that the job trains on. With more than one, its Dataset only names them for messages.
func sourcesOf(config *configs.Job) (sources []configs.Source) {
	d := config.Data
	if len(d.Mixture) > 0 {
		return d.Mixture
	}
	if d.Names == nil && config.Dataset != "" {
		d.Names = []string{config.Dataset}
	}
	for _, name := range d.Names {
		sources = append(sources, configs.Source{Path: name, Name: d.Config, Split: d.TrainSplit})
	}
	return sources
}

// setPaths replaces the path of each of [sourcesOf]. Copies of the job share its lists, so those are not written to.
func setPaths(config *configs.Job, paths []string) {
	d := &config.Data
	d.Mixture, config.Dataset = slices.Clone(d.Mixture), strings.Join(paths, " + ")
	for i := range d.Mixture {
		d.Mixture[i].Path = paths[i]
	}
	if len(d.Mixture) == 0 && d.Names != nil {
		d.Names = paths
	}
}
