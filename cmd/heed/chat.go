package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play/serve"
	"github.com/heed/heed/internal/ui"
)

const chatModelHelp = `MODEL is a run folder, which means its newest checkpoint; a checkpoint; an adapter; or any other model.
It is prompted as it was in training. Replies are greedy unless eval.temperature, with eval.top_k and eval.top_p,
says otherwise, and eval.guidance=auto favours what the task makes likelier. Other overrides: eval.contrasts,
chat_template, chat_template_kwargs, eos_token, model_revision, max_length, max_observation_length, device, bf16,
check_memory, gpu_memory_utilization, task.pattern, task.role and the prompt section.`

type chatFlags struct {
	system, tools string
	maxTokens     uint32
}

func chatCommand() *cobra.Command {
	var f chatFlags
	cmd := overridingCommand("chat MODEL", "Talk to a model in the terminal, or through a pipe", []string{"MODEL"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			return f.run(cmd, operands[0], overrides)
		})
	cmd.Long = cmd.Short + `.

` + chatModelHelp + `

Each line is a turn of one conversation, and /clear starts another. When the model calls tools, the next lines are
their results, one for each call. From a pipe, each line in gives one line out, with any newline written as \n.
When a conversation outgrows max_length, its oldest exchanges are forgotten. Guidance goes by the user's latest request.`
	cmd.Example = `  heed chat runs/agent --system "You work at a hotel's front desk." --tools tools.json
  echo "Name one fruit." | heed chat HuggingFaceTB/SmolLM2-135M-Instruct`
	cmd.Flags().StringVar(&f.system, "system", "", "a system prompt")
	cmd.Flags().StringVar(&f.tools, "tools", "", "a JSON file with a list of tool schemas, as in the training data")
	cmd.Flags().Uint32Var(&f.maxTokens, "max-tokens", 1024, "the most tokens in a reply; 0 is as many as fit")
	return cmd
}

func (f *chatFlags) run(cmd *cobra.Command, name string, overrides []string) (err error) {
	c := &conversation{cmd: cmd}
	c.request.MaxTokens = int(f.maxTokens)
	if f.system != "" {
		c.opening = []data.Message{{Role: "system", Content: f.system}}
	}
	if f.tools != "" {
		if c.request.Tools, err = readTools(f.tools); err != nil {
			return ui.Wrong(fmt.Errorf("--tools %s: %w", f.tools, err))
		}
	}
	if c.chat, err = job.OpenChat(cmd.Context(), name, overrides, notifier(cmd)); err != nil {
		return err
	}
	c.chat.Batch, c.request.Drawing, c.request.Messages = 1, c.chat.Drawing, c.opening
	if err := tryPrompt(c.chat, c.request); err != nil {
		return err
	}
	unload, err := c.chat.Load(cmd.Context(), notifier(cmd))
	if err != nil {
		return err
	}
	defer unload()
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		c.typed = true
		notifier(cmd)("/clear starts a new conversation, and Ctrl-D ends.")
	}
	return c.hold()
}

// readTools reads a file of tool schemas as those of a training row are read.
func readTools(path string) (json.RawMessage, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text = files.Text(text)
	if syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(any))); invalid {
		return nil, fmt.Errorf("invalid JSON in line %d: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
	}
	chat, err := read.Chat([]byte("[]"), text)
	if err != nil || chat.Tools == nil || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return nil, errors.New(`it must hold a JSON list of schemas, as in [{"type": "function", "function": {"name": ...}}]`)
	}
	if i := slices.Index(chat.ToolNames(), ""); i >= 0 {
		return nil, fmt.Errorf("schema %d names no function", i+1)
	}
	return chat.Tools, nil
}

// tryPrompt finds, before any weights are loaded, what would keep every conversation that opens so from being answered.
func tryPrompt(chat *job.Chat, opening serve.Request) error {
	opening.Messages = append(slices.Clip(opening.Messages), data.Message{Role: "user", Content: "Hello."})
	_, err := chat.Prepare(opening)
	return ui.Wrong(err)
}

// A conversation is the state of heed chat.
type conversation struct {
	cmd     *cobra.Command
	chat    *job.Chat
	typed   bool          // by a person, and not read from a pipe
	request serve.Request // all but the messages

	opening, turns []data.Message
	awaited        []awaitedResult // of the last reply's calls
}

type awaitedResult struct{ id, tool string }

// hold answers each line until the input ends.
func (c *conversation) hold() error {
	lines := bufio.NewReader(c.cmd.InOrStdin())
	for n := 1; ; n++ {
		if c.typed && len(c.awaited) > 0 {
			fmt.Fprintf(c.cmd.ErrOrStderr(), "result of %s> ", ui.OneLine(c.awaited[0].tool))
		} else if c.typed {
			fmt.Fprint(c.cmd.ErrOrStderr(), "> ")
		}
		line, err := awaitLine(c.cmd.Context(), lines)
		if err != nil && c.typed {
			fmt.Fprintln(c.cmd.ErrOrStderr())
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		due := c.take(strings.TrimRight(line, "\r\n"))
		if due {
			err = c.answer()
		}
		switch {
		case ui.IsWrong(err) && c.typed: // a person can try again
			notifier(c.cmd)(err.Error() + "; the conversation starts afresh")
			c.turns = nil
		case err != nil:
			return fmt.Errorf("line %d: %w", n, err)
		case due || !c.typed:
			fmt.Fprintln(c.cmd.OutOrStdout())
		}
	}
}

// take adds a line to the conversation, and reports whether the model is to speak next.
func (c *conversation) take(line string) bool {
	switch {
	case strings.TrimSpace(line) == "/clear":
		c.turns, c.awaited = nil, nil
		return false
	case len(c.awaited) > 0:
		extra := fmt.Appendf(nil, `{"tool_call_id":%q}`, c.awaited[0].id)
		c.turns, c.awaited = append(c.turns, data.Message{Role: "tool", Content: line, Extra: extra}), c.awaited[1:]
		return len(c.awaited) == 0
	case strings.TrimSpace(line) == "":
		return false
	}
	c.turns = append(c.turns, data.Message{Role: "user", Content: line})
	return true
}

// prepare makes the prompt. It forgets the oldest exchanges until there is room for a reply.
func (c *conversation) prepare() (*serve.Reply, error) {
	wanted := min(cmp.Or(c.request.MaxTokens, c.chat.Context), c.chat.Context/4)
	for forgot := false; ; forgot = true {
		c.request.Messages = slices.Concat(c.opening, c.turns)
		reply, err := c.chat.Prepare(c.request)
		next := 1 + slices.IndexFunc(c.turns[1:], func(m data.Message) bool { return m.Role == "user" })
		if cramped := errors.Is(err, serve.ErrTooLong) || err == nil && reply.Room() < wanted; cramped && next > 0 {
			c.turns = c.turns[next:]
			continue
		}
		if forgot && err == nil {
			notifier(c.cmd)(fmt.Sprintf("(the oldest turns are forgotten, to stay within %d tokens)", c.chat.Context))
		}
		return reply, ui.Wrong(err)
	}
}

// answer shows the model's reply as it is written, without ending the line, and adds it to the conversation.
func (c *conversation) answer() error {
	reply, err := c.prepare()
	if err != nil {
		return err
	}
	asText := ui.OneLine
	if c.typed {
		asText = ui.SafeText
	}
	show := func(piece string) error {
		_, err := io.WriteString(c.cmd.OutOrStdout(), asText(piece))
		return err
	}
	result, err := reply.Write(c.cmd.Context(), show)
	if err != nil {
		return err
	}
	if result.CutOff {
		notifier(c.cmd)(fmt.Sprintf(" (cut off after %s; see --max-tokens)", ui.Plural(result.Tokens, "token")))
	}
	message := result.Message()
	said, err := json.Marshal([]any{message})
	if err != nil {
		return err
	}
	turn, err := read.Chat(said, nil)
	if err != nil {
		return err
	}
	if c.turns = append(c.turns, turn.Messages()...); result.Calls == nil {
		return nil
	}
	for _, call := range message.ToolCalls {
		c.awaited = append(c.awaited, awaitedResult{call.ID, call.Function.Name})
	}
	var calls strings.Builder
	if err := files.NewEncoder(&calls).Encode(result.Calls); err != nil {
		return err
	}
	if result.Text != "" {
		return show("\n" + strings.TrimSpace(calls.String()))
	}
	return show(strings.TrimSpace(calls.String()))
}
