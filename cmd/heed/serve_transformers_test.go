//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/serve"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestServedRepliesEqualTransformersOnSmolLM2(t *testing.T) {
	var g struct {
		MaxTokens     int `json:"max_tokens"`
		Conversations [][]struct{ Prompt, Response []int32 }
	}
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "smollm2-greedy.json"))), &g); err != nil {
		t.Fatal(err)
	}
	dir, _, err := hub.Resolve(t.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", hub.Options{})
	if err != nil {
		t.Fatal(err)
	}
	tok, url := golden.Must(tokenizer.Load(dir)), startServer(t, dir)
	userTurn := regexp.MustCompile(`(?s)<\|im_start\|>user\n(.*?)<\|im_end\|>`)
	var clients sync.WaitGroup
	for _, turns := range g.Conversations {
		clients.Go(func() {
			var messages []serve.Message
			for i, turn := range turns {
				asked := userTurn.FindAllStringSubmatch(tok.Decode(turn.Prompt), -1)[i][1]
				messages = append(messages, serve.Message{Role: "user", Content: asked})
				body := golden.Must(json.Marshal(map[string]any{"messages": messages, "max_tokens": g.MaxTokens}))
				response := golden.Must(http.Post(url+"/chat/completions", "application/json", bytes.NewReader(body)))
				defer response.Body.Close()
				var got struct {
					Choices []struct{ Message serve.Message }
					Usage   struct {
						Prompt   int `json:"prompt_tokens"`
						Response int `json:"completion_tokens"`
					}
				}
				err, want := json.NewDecoder(response.Body).Decode(&got), strings.TrimSuffix(tok.Decode(turn.Response), "<|im_end|>")
				if err != nil || got.Usage.Prompt != len(turn.Prompt) || got.Usage.Response != len(turn.Response) ||
					got.Choices[0].Message.Content != want {
					t.Errorf("got %+v (%v), want %q, in %d tokens after %d", got, err, want, len(turn.Response), len(turn.Prompt))
					return
				}
				messages = append(messages, got.Choices[0].Message)
			}
		})
	}
	clients.Wait()
}
