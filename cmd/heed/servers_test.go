//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/openenv"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheScienceWorldServer(t *testing.T) {
	installServers(t)
	t.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1") // these JVMs end before the better compiler pays off
	listener := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	listener.Close()
	server := exec.Command("heed-scienceworld", "--port", port)
	server.Stderr = t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func() { server.Process.Kill(); server.Wait() }
	t.Cleanup(stop)
	url := "http://127.0.0.1:" + port
	client := golden.Must(openenv.Connect(t.Context(), openenv.Options{URL: url, Connections: 2, Wait: 3 * time.Minute}))
	defer client.Close()
	splits := splitsOf(t, client)
	firstJVM := childrenOf(server.Process.Pid)[0]
	first := func(kind string) openenv.Game {
		return splits["train"][slices.IndexFunc(splits["train"], func(g openenv.Game) bool { return g.Type == kind })]
	}

	t.Run("holds out the paper's types", func(t *testing.T) {
		heldOut := strings.Fields(`change-the-state-of-matter-of chemistry-mix-paint-tertiary-color find-plant grow-plant
			identify-life-stages-2 inclined-plane-friction-unnamed-surfaces lifespan-longest-lived-then-shortest-lived
			measure-melting-point-unknown-substance mendelian-genetics-unknown-plant test-conductivity-of-unknown-substances`)
		kind := func(g openenv.Game) string { return g.Type }
		if diff := cmp.Diff(heldOut, distinct(splits["unseen"], kind)); diff != "" {
			t.Error(diff)
		}
		trained := distinct(splits["train"], kind)
		if len(trained) != 20 || !slices.Equal(trained, distinct(splits["seen"], kind)) || overlap(trained, heldOut) {
			t.Errorf("the trained types are %v", trained)
		}
		variation := func(g openenv.Game) string { return g.Type + string(g.Columns["number"]) }
		if overlap(distinct(splits["train"], variation), distinct(splits["seen"], variation)) {
			t.Error("a variation is both trained on and evaluated")
		}
	})

	t.Run("lists tasks as the simulator words them", func(t *testing.T) {
		// These name their two planes in a drawn order.
		for _, g := range splits["train"][first("inclined-plane-determine-angle").Seed:][:8] {
			e := playCommands(t, client, g, "task")
			if want := "Your task is to " + g.Task; !strings.HasSuffix(e.State.Observation, want) ||
				!strings.HasPrefix(e.First().Observation, want+"\nThis ") {
				t.Errorf("%q begins with %q, and its task is %q", g.Task, e.First().Observation, e.State.Observation)
			}
		}
	})

	t.Run("pays 1 for a gold path and 0 for a failure", func(t *testing.T) {
		g := first("power-component")
		g.Expert = true
		gold := client.Episode(g)
		if err := env.Play(t.Context(), openenv.Expert{}, []*env.Episode{gold}, env.Rollout{Batch: 1, MaxSteps: 30}); err != nil {
			t.Fatal(err)
		}
		if !gold.State.Won || !gold.State.Done || gold.Return() != 1 {
			t.Fatalf("the gold path earns %v, and ends in %+v", gold.Return(), gold.State)
		}
		var commands []string
		for _, step := range gold.Steps {
			if strings.HasPrefix(step.Command, "focus") {
				break
			}
			commands = append(commands, step.Command)
		}
		failed := playCommands(t, client, first("power-component"), append(commands, "focus on air")...)
		if !failed.State.Done || failed.State.Won || failed.State.Reward >= 0 || failed.Return() != 0 {
			t.Errorf("a failure after some progress earns %v, and ends in %+v", failed.Return(), failed.State)
		}
	})

	t.Run("shows a group one world", func(t *testing.T) {
		rooms := map[string]bool{}
		for range 4 { // the room has cups of paint, which differ only in what they hold
			e := playCommands(t, client, first("chemistry-mix-paint-secondary-color"),
				"open door to hallway", "go to hallway", "open door to art studio", "go to art studio", "look around")
			rooms[e.State.Observation] = strings.Contains(e.State.Observation, "wood cup")
		}
		if !slices.Equal(slices.Collect(maps.Values(rooms)), []bool{true}) {
			t.Errorf("the art studio is %v", rooms)
		}
	})

	t.Run("serves collect, sft, grpo and eval", func(t *testing.T) {
		t.Chdir(t.TempDir())
		settings := []string{"openenv.command=null", "openenv.url=" + url, "openenv.connections=2"}
		for _, kind := range []string{"lifespan-longest-lived", "lifespan-shortest-lived"} {
			call(t, 0, append([]string{"collect", "scienceworld-sft", "env.games=" + first(kind).Name(),
				"collect.output=gold/" + kind + ".parquet"}, settings...)...)
		}
		playing := slices.Concat(settings, briefPlay)
		settings = append(settings, briefRun...)
		call(t, 0, slices.Concat([]string{"sft", "scienceworld-sft", "model_name_or_path=" + roomyModel(t), "dataset_name=gold",
			"max_steps=2"}, settings, []string{"eval=null"})...)
		lastLineHas(t, "runs/scienceworld-sft", "loss", "task_perturbation/loss")
		settings = append(settings, oneGroup...)
		call(t, 0, slices.Concat([]string{"grpo", "scienceworld-grpo"}, settings, []string{"eval=null"})...)
		lastLineHas(t, "runs/scienceworld-grpo", "loss", "reward", "kl")
		stdout, _ := call(t, 0, append([]string{"eval", "runs/scienceworld-grpo", "scienceworld-grpo", "--json"}, playing...)...)
		var results map[string]any
		if err := json.Unmarshal([]byte(stdout), &results); err != nil || results["eval/seen/episodes"] != 2.0 ||
			results["eval/unseen/steps"] != 2.0 {
			t.Errorf("heed eval prints %s (%v)", stdout, err)
		}
	})

	t.Run("reuses its JVMs, replaces a dead one, and leaves none", func(t *testing.T) {
		jvms := childrenOf(server.Process.Pid)
		if !slices.Contains(jvms, firstJVM) || len(jvms) > 4 { // two for this test's client, and two for all of heed's commands
			t.Fatalf("the server began with the JVM %d, and has %v", firstJVM, jvms)
		}
		e := client.Episode(first("boil"))
		golden.Must(e.Env.Reset(t.Context()))
		for _, pid := range childrenOf(server.Process.Pid) {
			syscall.Kill(pid, syscall.SIGKILL)
		}
		if state, err := e.Env.Step(t.Context(), "wait1"); err == nil || !strings.Contains(err.Error(), "simulator failed") {
			t.Errorf("a dead simulator answers %+v, %v", state, err)
		}
		e.Env.Close()
		playCommands(t, client, first("boil"), "wait1")
		if jvms = childrenOf(server.Process.Pid); len(jvms) != 1 {
			t.Fatalf("the server has %d JVMs for one episode", len(jvms))
		}
		stop()
		for deadline := time.Now().Add(time.Minute); parentOf(jvms[0]) != 0; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("a JVM outlives the killed server")
			}
		}
	})
}

func TestTheWebShopServerOnAStandInShop(t *testing.T) {
	installServers(t)
	shop := golden.Path("servers", "testdata", "shop")
	connect := func() *openenv.Client {
		client := golden.Must(openenv.Connect(t.Context(),
			openenv.Options{Command: []string{"heed-webshop", "--port", "{port}"}, Dir: shop}))
		t.Cleanup(func() { client.Close() })
		return client
	}
	client := connect()
	splits := splitsOf(t, client)
	// A task is "Find me a COLOUR MATERIAL KIND under N dollars".
	word := func(g openenv.Game, i int) string { return strings.Fields(g.Task)[i] }
	category := func(g openenv.Game) string { return word(g, 5) }
	product := func(g openenv.Game) string { return word(g, 4) + "-" + word(g, 5) }

	t.Run("holds out 30% of the categories", func(t *testing.T) {
		// Of the ten, sha256sum puts these first.
		heldOut := []string{"boot", "hat", "sock"}
		if diff := cmp.Diff(heldOut, distinct(splits["unseen"], category)); diff != "" {
			t.Error(diff)
		}
		train, seen := splits["train"], splits["seen"]
		if len(train) != 38 || len(seen) != 4 || overlap(heldOut, distinct(slices.Concat(train, seen), category)) ||
			overlap(distinct(train, product), distinct(seen, product)) {
			t.Errorf("it trains on %v, and evaluates on %v", distinct(train, product), distinct(seen, product))
		}
	})

	t.Run("keeps a group's visits apart, and forgets them", func(t *testing.T) {
		g := splits["train"][0]
		search, open, buy := "search["+category(g)+"]", "click["+product(g)+"]", "click[Buy Now]"
		right, hasty := client.Episode(g).Env, client.Episode(g).Env
		defer right.Close()
		defer hasty.Close()
		step := func(e env.Env, commands ...string) (last env.State) {
			for _, command := range commands {
				last = golden.Must(e.Step(t.Context(), command))
			}
			return last
		}
		golden.Must(right.Reset(t.Context()))
		page := step(right, search, open, "click["+word(g, 3)+"]")
		golden.Must(hasty.Reset(t.Context()))
		if s := step(hasty, search, open, buy); !s.Done || s.Won || s.Reward != 0.5 {
			t.Errorf("the product in no colour gives %+v", s)
		}
		if s := step(right, "search[<a> red]"); s.Observation != page.Observation {
			t.Errorf("a developer's search leads from %q to %q", page.Observation, s.Observation)
		}
		if s := step(right, buy); !s.Done || !s.Won || s.Reward != 1 {
			t.Errorf("the right purchase gives %+v", s)
		}
		golden.Must(right.Reset(t.Context()))
		if s := step(right, "search[visits]"); s.Observation != "3" { // these two, and that with which the shop was loaded
			t.Errorf("the shop keeps %s visits", s.Observation)
		}
	})

	t.Run("draws the same prices at every start", func(t *testing.T) {
		if diff := cmp.Diff(splits, splitsOf(t, connect())); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("is started by the recipe", func(t *testing.T) {
		t.Chdir(t.TempDir())
		args := slices.Concat([]string{"grpo", "webshop-grpo", "model_name_or_path=" + roomyModel(t)}, briefRun, oneGroup)
		if _, stderr := call(t, 1, args...); !strings.Contains(stderr, "openenv.directory") {
			t.Errorf("with no shop it says %q", stderr)
		}
		call(t, 0, append(args, "openenv.directory="+shop)...)
		lastLineHas(t, "runs/webshop-grpo", "loss", "reward", "kl", "eval/seen/success", "eval/unseen/success")
	})
}

var (
	briefPlay = []string{"device=cpu", "env.max_steps=2", "eval.episodes=2", "eval.max_completion_length=4"}
	briefRun  = append([]string{"report_to=none", "probe.episodes=0"}, briefPlay...)
	oneGroup  = []string{"max_steps=1", "num_generations=2", "per_device_train_batch_size=2", "max_completion_length=4"}
)

func lastLineHas(t *testing.T, folder string, metrics ...string) {
	t.Helper()
	lines := golden.Must(golden.Metrics(folder))
	for _, name := range metrics {
		if _, ok := lines[len(lines)-1][name].(float64); !ok {
			t.Errorf("%s logs no %s: %v", folder, name, lines)
		}
	}
}

// installServers puts on PATH the commands that pip would make of servers/pyproject.toml.
func installServers(t *testing.T) {
	python := os.Getenv("HEED_ENVS_PYTHON")
	if python == "" {
		t.Fatal("set HEED_ENVS_PYTHON to a Python with the packages of .ci/envs.txt")
	}
	bin := t.TempDir()
	for line := range strings.Lines(string(golden.Must(os.ReadFile(golden.Path("servers", "pyproject.toml"))))) {
		if name, module, ok := strings.Cut(strings.TrimSpace(line), ` = "heed_servers.`); ok {
			module, function, _ := strings.Cut(strings.TrimSuffix(module, `"`), ":")
			script := fmt.Sprintf("#!%s\nfrom heed_servers.%s import %s as main\nmain()\n", python, module, function)
			if err := os.WriteFile(filepath.Join(bin, name), []byte(script), 0o777); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("PYTHONPATH", golden.Path("servers"))
}

// roomyModel is a tiny model whose context holds the recipes' max_length.
func roomyModel(t *testing.T) string {
	dir := t.TempDir()
	config := filepath.Join(dir, "config.json")
	err := os.CopyFS(dir, os.DirFS(golden.Model("llama")))
	if err == nil {
		err = os.WriteFile(config, []byte(strings.Replace(string(golden.Must(os.ReadFile(config))), `embeddings":512`, `embeddings":4096`,
			1)), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func splitsOf(t *testing.T, client *openenv.Client) map[string][]openenv.Game {
	splits := map[string][]openenv.Game{}
	for _, name := range golden.Must(client.Splits(t.Context())) {
		splits[name] = golden.Must(client.Games(t.Context(), name))
	}
	return splits
}

func playCommands(t *testing.T, client *openenv.Client, g openenv.Game, commands ...string) *env.Episode {
	t.Helper()
	e := client.Episode(g)
	defer e.Env.Close()
	e.State = golden.Must(e.Env.Reset(t.Context()))
	for _, command := range commands {
		e.Steps = append(e.Steps, env.Step{State: e.State})
		e.State = golden.Must(e.Env.Step(t.Context(), command))
	}
	return e
}

func distinct(games []openenv.Game, key func(openenv.Game) string) (keys []string) {
	for _, g := range games {
		keys = append(keys, key(g))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

func childrenOf(parent int) (pids []int) {
	for _, entry := range golden.Must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parentOf(pid) == parent {
			pids = append(pids, pid)
		}
	}
	return pids
}

// parentOf returns 0 for a process that has ended.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if fmt.Sscan(string(stat[strings.LastIndex(string(stat), ")")+1:]), &state, &parent); state == "Z" {
		return 0
	}
	return parent
}
