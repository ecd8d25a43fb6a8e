package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/ui"
)

// runtimeBytes is less than XLA and its compiled kernels were ever measured to take.
const runtimeBytes = 100e6

// A budget is the room that a job has for a model. It refuses a job that can't fit, before the kernel would kill it without a word.
//
// It refuses only by what the job is sure to need. What it may come to need, as when every response runs to its limit, gets a notice.
type budget struct {
	outline *model.Model

	config *configs.Job
	shape  model.Config
	room   room

	options   model.Options
	processes int // that share the room
}

// newBudget returns nil if there is nothing to check: the job asks for no check, or the system gives no figures.
// A GPU is opened, since only its allocator knows how much it may take. The job then gets this same runtime, with these devices.
func newBudget(ctx context.Context, config *configs.Job, shape model.Config) (*budget, error) {
	if !config.CheckMemory {
		return nil, nil
	}
	b := &budget{config: config, shape: shape, processes: 1}
	var known bool
	if b.room, known = available(os.DirFS("/")); mayUseGPU(config) {
		runtime, options, err := openDevice(ctx, config, 1, nil) // TakeDevices has started any more
		if err != nil {
			return nil, err
		}
		if b.options = options; options.GPU {
			_, limit := runtime.Memory()
			b.room, known = room{bytes: limit}, limit > 0
		}
	}
	if !known {
		return nil, nil
	}
	b.options.Recompute = config.ActivationCheckpointing
	b.outline = shape.Outline(b.options)
	return b, nil
}

func mayUseGPU(config *configs.Job) bool {
	return config.Device == xla.CUDA || config.Device == xla.Auto && len(xla.GPUs()) > 0
}

// checkRoomFor returns a check that a model's weights fit, for a command that trains nothing and has yet to download them.
func checkRoomFor(ctx context.Context, config *configs.Job) func(model.Config) error {
	return func(shape model.Config) error {
		b, err := newBudget(ctx, config, shape)
		if b == nil {
			return err
		}
		return b.check(model.Workload{}, model.Workload{}, func(string) {}) // the loader gives notices, once it knows the work
	}
}

// divide leaves the budget its share of the room, among the processes of a machine. Each has a GPU of its own.
func (b *budget) divide(processes int) {
	if !b.options.GPU {
		b.room.bytes, b.processes = b.room.bytes/int64(processes), processes
	}
}

func (b *budget) need(w model.Workload) int64 { return b.outline.Memory(w).Peak() + b.runtime() }

// runtime is 0 on a GPU, where CUDA takes its memory from outside heed's share.
func (b *budget) runtime() int64 {
	if b.options.GPU {
		return 0
	}
	return runtimeBytes
}

// fits reports whether there is room for the workload.
func (b *budget) fits(w model.Workload) bool { return b.need(w) <= b.room.bytes }

// ample adds to the need what the allocator, the compiler and the data may take. It is above each peak
// that its test lists.
func (b *budget) ample(w model.Workload) int64 { return b.need(w)/4*5 + 500e6 }

// roomy reports whether there is room for the workload and for what the estimate leaves out.
func (b *budget) roomy(w model.Workload) bool { return b.ample(w) <= b.room.bytes }

// check refuses a job that is sure to need more than there is, and gives a notice if it only may.
func (b *budget) check(sure, most model.Workload, notify func(string)) error {
	there := ui.Size(b.room.bytes) + " is available"
	if b.processes > 1 {
		there += fmt.Sprintf(" to each of this machine's %d ranks", b.processes)
	}
	try := "To try it anyway, as with swap"
	if b.options.GPU {
		there, try = there+fmt.Sprintf(" on the GPU at gpu_memory_utilization=%g", b.config.GPUMemory), "To try it anyway"
	}
	if b.room.limited {
		there += " under this process's cgroup limit"
	}
	if !b.fits(sure) {
		return ui.Wrong(fmt.Errorf("this job needs at least %s of memory (%s), and %s.\nWhat to change:\n  %s\n%s, set check_memory=false",
			ui.Size(b.need(sure)), b.parts(sure), there, strings.Join(b.remedies(sure), "\n  "), try))
	}
	switch {
	case !b.roomy(sure):
		notify(fmt.Sprintf("memory may run out: the job needs at least %s (%s), and may take %s; %s",
			ui.Size(b.need(sure)), b.parts(sure), ui.Size(b.ample(sure)), there))
	case !b.fits(most):
		notify(fmt.Sprintf("memory may run out: if %d episodes reach %d tokens, the job needs %s, and %s. To be safe, %s, or max_length",
			most.Episodes, most.Context, ui.Size(b.need(most)), there, b.fewerEpisodes(most)))
	}
	return nil
}

func (b *budget) parts(w model.Workload) string {
	m := b.outline.Memory(w)
	parts := []string{"weights " + ui.Size(m.Weights)}
	add := func(what string, bytes int64) {
		if bytes > 0 {
			parts = append(parts, what+" "+ui.Size(bytes))
		}
	}
	add("copies of other devices' weights", m.Copies)
	add("AdamW's moments", m.Moments)
	if m.Caches > m.Gradients+m.Activations {
		add("keys and values of the episodes in play", m.Caches)
	} else {
		add("gradients", m.Gradients)
		add("activations", m.Activations)
	}
	add("the runtime", b.runtime())
	return strings.Join(parts, ", ")
}

func (b *budget) fewerEpisodes(w model.Workload) string {
	if b.config.Method == "grpo" && w.Trained > 0 {
		return "lower per_device_train_batch_size, num_generations and eval.batch_size, which say how many episodes are played at once"
	}
	return "lower eval.batch_size, the episodes that are played at once"
}

// remedies lists the changes that would save a tenth or more, each on top of those before it, until the job fits.
func (b *budget) remedies(w model.Workload) (lines []string) {
	tryWith := func(change string, changed *budget, after model.Workload) {
		if !b.fits(w) && (changed.fits(after) || changed.need(after) < b.need(w)/10*9) {
			b, w, lines = changed, after, append(lines, fmt.Sprintf("%s: down to %s", change, ui.Size(changed.need(after))))
		}
	}
	try := func(change string, after model.Workload) { tryWith(change, b, after) }
	if usual := configs.Default().GPUMemory; b.options.GPU && b.config.GPUMemory < usual {
		wider := *b
		wider.room.bytes = int64(float64(b.room.bytes) / b.config.GPUMemory * usual)
		b, lines = &wider, append(lines, fmt.Sprintf("raise gpu_memory_utilization to %g, which gives %s", usual, ui.Size(wider.room.bytes)))
	}
	after := w
	after.Episodes = min(w.Episodes, 1)
	try(b.fewerEpisodes(w), after)
	recomputing := *b
	recomputing.options.Recompute = true
	recomputing.outline = b.shape.Outline(recomputing.options)
	tryWith("compute activations again, with activation_checkpointing=true", &recomputing, w)
	if whole := b.shape.Parameters(); w.Trained >= whole && !b.config.LoRA.On {
		after = w
		after.Trained, _, _ = b.shape.Adapted(model.LoRA{Rank: b.config.LoRA.Rank}) // every model has the default targets
		after.Beside = after.Trained
		try("train adapters, with use_peft=true", after)
	}
	if rank, usual := b.config.LoRA.Rank, configs.Default().LoRA.Rank; b.config.LoRA.On && rank > usual {
		after = w
		after.Trained = w.Trained / rank * usual
		after.Beside -= w.Trained - after.Trained
		try(fmt.Sprint("lower lora_r to ", usual), after)
	}
	after = w
	after.Tokens = min(w.Tokens, 512)
	try(fmt.Sprintf("read fewer than %d tokens at once, with a lower per_device_train_batch_size or shorter episodes", w.Tokens), after)
	if !b.fits(w) {
		lines = append(lines, "use a smaller model, or a device with more memory")
	}
	return lines
}

// addDecoding adds to a job's workloads so many episodes that are answered at once, each of which may reach so many tokens.
func addDecoding(sure, most *model.Workload, config *configs.Job, episodes, context int) {
	episodes = min(episodes, config.Eval.BatchSize)
	sure.Episodes, sure.Context = max(sure.Episodes, episodes), 1 // a page each
	if e := config.Eval; e.Guidance.Strength > 0 {                // each contrast has keys and values of its own
		episodes *= 1 + cmp.Or(len(e.Contrasts), perturb.MostLookAlikes)
	}
	if episodes*context > most.Episodes*most.Context {
		most.Episodes, most.Context = episodes, context
	}
}

// addMeasuring adds to a job's workloads what measuring a model takes: reading the probe set, which may be nil, and playing some games.
func addMeasuring(sure, most *model.Workload, config *configs.Job, set *probe.Set, games int) {
	addDecoding(sure, most, config, games, reach(config, config.Eval.MaxCompletionLength))
	if set == nil {
		return
	}
	longest := 0
	for _, s := range corpus.Sequences(set.Examples) {
		longest = max(longest, len(s.IDs))
	}
	if sure.Trained == 0 { // in training they would be counted with a backward pass, which they never have
		sure.Tokens, most.Tokens = max(sure.Tokens, longest), max(most.Tokens, longest)
	}
	if len(set.Trials) > 0 {
		addDecoding(sure, most, config, len(set.Examples), longest)
	}
}

// reach is how many tokens the model may write into one context of a game.
func reach(config *configs.Job, response int) int {
	if config.Prompt.Format == "stepwise" {
		return response
	}
	return min(response*config.Env.MaxSteps, cmp.Or(config.MaxLength, response*config.Env.MaxSteps))
}
