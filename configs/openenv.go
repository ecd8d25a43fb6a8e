package configs

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// OpenEnv describes an environment server.
type OpenEnv struct {
	URL       string
	Command   []string // as written: one text, or a list of words
	Directory string   // "": the working folder

	Connections                 int
	Timeout, StartTimeout, Wait float64 // in seconds

	Reset map[string]any

	// Fields has the keys that end in _field. One that is empty has its usual name.
	Fields struct {
		Action, Calls                                                                string
		Observation, Task, TaskType, System, Admissible, Won, Tools, Results, Expert string
	}
}

func defaultOpenEnv() OpenEnv {
	return OpenEnv{Connections: 32, Timeout: 60, StartTimeout: 300, Wait: 60}
}

func (j *Job) openEnvKeys() []key {
	o := &j.OpenEnv
	seconds := limit{"a number of seconds above 0, and at most a million", func(x float64) bool { return 0 < x && x <= 1e6 }}
	field := func(role string, name *string, doc string) key {
		return key{name: "openenv." + role + "_field", field: name, unset: "`" + role + "`", doc: doc}
	}
	action, observation := field("action", &o.Fields.Action, "The action's field for the model's command."),
		field("observation", &o.Fields.Observation, "The observation's field that the model is shown.")
	action.unset, observation.unset = "`text`, or the only one that fits", "`text`, or the only one that fits"
	return []key{
		{name: "openenv.url", field: &o.URL, free: true, unset: "none",
			doc: "The address of an [OpenEnv server](environments.md), such as `http://127.0.0.1:8000`."},
		{name: "openenv.command", field: &o.Command, free: true, unset: "none",
			doc: "A command that starts the server, which heed then stops: words, or a list of them. No shell reads it. " +
				"`{port}` in it becomes a free port."},
		{name: "openenv.directory", field: &o.Directory, path: true, free: true, unset: "the working folder",
			doc: "Where the command runs."},
		{name: "openenv.connections", field: &o.Connections, limit: positive, free: true,
			doc: "The most episodes on the server at once. heed uses fewer if the server takes fewer."},
		{name: "openenv.timeout", field: &o.Timeout, limit: seconds, free: true,
			doc: "Seconds for the answer to a reset or a step, after which the episode is started again."},
		{name: "openenv.start_timeout", field: &o.StartTimeout, limit: seconds, free: true,
			doc: "Seconds for the command's server to become healthy."},
		{name: "openenv.wait", field: &o.Wait, limit: seconds, free: true,
			doc: "Seconds to wait for a server that is full or out of reach, before the job stops."},
		{name: "openenv.reset", field: &o.Reset, unset: "none",
			doc: "More data for every reset, such as `{difficulty: hard}`."},
		action,
		field("calls", &o.Fields.Calls, "The action's field for tool calls."),
		observation,
		field("task", &o.Fields.Task, "The field with the task, in the first observation and in the task list."),
		field("task_type", &o.Fields.TaskType, "The field with the kind of task, likewise."),
		field("system", &o.Fields.System, "The first observation's field for a system prompt."),
		field("admissible", &o.Fields.Admissible, "The observation's list of admissible commands."),
		field("won", &o.Fields.Won, "The observation's field that says whether the task is fulfilled. Without one, "+
			"a game is won if it ends on a reward above 0."),
		field("tools", &o.Fields.Tools, "The first observation's list of tool schemas."),
		field("results", &o.Fields.Results, "The observation's list with a result for each call."),
		field("expert", &o.Fields.Expert, "The observation's field for the expert's next action, which `heed collect` plays."),
	}
}

func (j *Job) validateOpenEnv(report func(key, problem string)) {
	o := j.OpenEnv
	if strings.ContainsAny(o.URL, "@?") {
		report("openenv.url", "must have no password and no query, since a run's config.yaml and its trackers record it")
	} else if u, err := url.Parse(o.URL); o.URL != "" &&
		(err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme)) {
		report("openenv.url", fmt.Sprintf("must be like http://127.0.0.1:8000, not %s", quote(o.URL)))
	}
	if len(o.Command) > 0 {
		if _, err := ui.CommandWords(o.Command); err != nil {
			report("openenv.command", "can't be run: "+printable(err.Error()))
		} else if o.URL == "" && !strings.Contains(strings.Join(o.Command, " "), "{port}") {
			report("openenv.command",
				`needs {port} where it takes the port to listen on (in a list, "{port}"), or openenv.url to say where it listens`)
		}
	}
	for _, name := range []string{"seed", "expert"} {
		if _, ok := o.Reset[name]; ok {
			report("openenv.reset", fmt.Sprintf("has %s, which heed sends itself; env.games and eval.games choose the seeds, "+
				"as in openenv:0-99", name))
		}
	}
}
