package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play/serve"
	"github.com/heed/heed/internal/ui"
)

// keyVariable holds the server's key. A flag would show it to everyone who can list processes.
const keyVariable = "HEED_API_KEY"

type serveFlags struct {
	host, name string
	port       uint16
	queue      uint16
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := overridingCommand("serve MODEL", "Serve a model with OpenAI's chat completions", []string{"MODEL"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			return f.run(cmd, operands[0], overrides)
		})
	cmd.Long = cmd.Short + `.

` + chatModelHelp + `
eval.batch_size says how many replies are written at once.

It answers POST /v1/chat/completions and GET /v1/models until it is interrupted. If $` + keyVariable + ` is set,
every request must have that key; any --host that other machines can reach needs one.

A request may have tools, tool_choice (auto or none), parallel_tool_calls, max_tokens, stop, temperature, top_p, seed and stream, and
heed's own guidance (a strength or "auto"), top_k and chat_template_kwargs.
Others, such as logprobs, response_format and strict tools, get status 400.
A call that is malformed or cut off comes back as text, and reasoning stays in the content. No turn is ever dropped, so a conversation
that is too long gets context_length_exceeded. When the queue is full, the status is 429.`
	cmd.Example = "  heed serve runs/agent --port 8000 --name agent"
	cmd.Flags().StringVar(&f.host, "host", "127.0.0.1", "the address to listen on")
	cmd.Flags().Uint16Var(&f.port, "port", 8000, "the port; 0 takes any that is free")
	cmd.Flags().StringVar(&f.name, "name", "", "the model's name in requests (default MODEL)")
	cmd.Flags().Uint16Var(&f.queue, "queue", 64, "how many requests may wait for a place in the batch")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, name string, overrides []string) error {
	ctx, notify, key := cmd.Context(), notifier(cmd), strings.TrimSpace(os.Getenv(keyVariable))
	if key == "" && !serve.IsLocal(f.host) {
		return ui.Wrong(fmt.Errorf("--host %q would let other machines use the model; set %s to the key that they must send",
			f.host, keyVariable))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(f.host, strconv.Itoa(int(f.port)))) // before any download
	if err != nil {
		return ui.Wrong(errors.Join(err, errors.New("choose another --port or --host")))
	}
	defer listener.Close()
	chat, err := job.OpenChat(ctx, name, overrides, notify)
	if err != nil {
		return err
	}
	if err := tryPrompt(chat, serve.Request{}); err != nil {
		return err
	}
	unload, err := chat.Load(ctx, notify)
	if err != nil {
		return err
	}
	defer unload()
	server := serve.Server{Engine: chat.Engine, Name: cmp.Or(f.name, name), Key: key, Queue: int(f.queue), Notify: notify}
	notify(fmt.Sprintf("Serving %q at http://%s/v1: up to %d tokens a conversation, %d replies at once and %d waiting",
		server.Name, listener.Addr(), chat.Context, chat.Batch, f.queue))
	return server.Serve(ctx, listener)
}
