package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"os/exec"
	"strings"
)

//go:embed peer.py
var peerScript string

// askPeer has transformers do the work of an sft or rollout task.
func (c *check) askPeer(ctx context.Context, t task) (string, error) {
	s, rank := shapes[t.Shape], 0
	if s.lora {
		rank = loraRank
	}
	request, err := json.Marshal(object{
		"Kind": t.Kind, "Device": t.Device, "Dir": t.Dir, "Rank": rank, "Warm": warmSteps, "Timed": timedSteps,
		"Rows": s.batch, "Length": s.length, "Episodes": s.episodes, "Prompt": s.prompt, "Response": s.response,
	})
	if err != nil {
		return "", err
	}
	out, err := output(exec.CommandContext(ctx, c.python, "-c", peerScript, string(request)))
	return strings.TrimSpace(string(out)), err
}
