package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/heed/heed/internal/compute/native"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/ui"
)

func doctorCommand() *cobra.Command {
	var options xla.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can train, and say how to mend it if not",
		Long: "Doctor reports the machine, the caches and the hub settings, then opens the device as a job would\n" +
			"(installing XLA's CPU plugin if need be) and runs a small computation on it.\n" +
			"It exits with 1 if heed could not train here.\n" + downloadVariables,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]string{xla.Auto, xla.CPU, xla.CUDA}, options.Device) {
				return ui.Wrong(fmt.Errorf("unknown device %q: use auto, cpu or cuda", options.Device))
			}
			options.Notify = notifier(cmd)
			out := checkup{cmd.OutOrStdout()}
			out.machine(cmd.Context())
			out.storage()
			return out.device(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.Device, "device", xla.Auto, "the device to check: auto, cpu or cuda")
	cmd.Flags().StringVar(&options.Plugin, "xla_plugin", "", "the `path` of an XLA plugin to check")
	return cmd
}

// A checkup prints each finding as it is made, so a plugin that crashes can't take the rest with it.
type checkup struct{ io.Writer }

func (c checkup) say(topic, finding string) {
	const width = 13
	finding = strings.ReplaceAll(ui.SafeText(finding), "\n", "\n"+strings.Repeat(" ", width))
	fmt.Fprintf(c, "%-*s%s\n", width, topic, finding)
}

func (c checkup) machine(ctx context.Context) {
	v := xla.Versions()
	c.say("heed", fmt.Sprintf("%s (%s, gomlx %s, go-xla %s, %s/%s)", v["heed"], v["go"], v["gomlx"], v["go-xla"], runtime.GOOS,
		runtime.GOARCH))
	c.say("CPU", describeCPU(os.DirFS("/")))
	c.say("memory", describeMemory(os.DirFS("/")))

	gpus := cmp.Or(strings.Join(xla.GPUs(), ", "), "no NVIDIA GPU is visible")
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		gpus += fmt.Sprintf(" (CUDA_VISIBLE_DEVICES=%q)", visible)
	}
	c.say("GPU", gpus)
	c.say("CUDA plugin", cmp.Or(strings.Join(xla.CUDAPlugins(ctx), "\n"), `none; only a GPU needs one: pip install "jax[cuda13]"`))
}

// storage reports problems without failing: a model in a folder trains with no hub and no cache.
func (c checkup) storage() {
	if dir, err := xla.CacheDir(); err != nil {
		c.say("heed cache", err.Error())
	} else {
		c.say("heed cache", describeCache(dir, "XDG_CACHE_HOME"))
	}
	settings, err := hub.ReadSettings()
	if err != nil {
		c.say("hub", "unusable: "+err.Error())
		return
	}
	c.say("hub cache", describeCache(settings.Cache, "HF_HUB_CACHE"))
	if settings.Offline {
		c.say("hub", "offline (HF_HUB_OFFLINE): only folders and cached models can be used")
	} else {
		c.say("hub", settings.Server())
	}
	if settings.Token != "" {
		c.say("hub token", "set, in "+settings.TokenSource)
	} else {
		c.say("hub token", "none; only private and gated models need one: set HF_TOKEN")
	}
}

func (c checkup) device(ctx context.Context, options xla.Options) error {
	rt, err := xla.Open(ctx, options)
	if err == nil {
		c.say("XLA plugin", fmt.Sprintf("%s (PJRT %s)", rt.Plugin, rt.PJRT))
		c.kernels(rt)
		err = tryGradient(rt)
	}
	if err != nil {
		c.say("device", "FAILED: "+err.Error())
		return errors.New("heed can't train here until the device is mended")
	}
	c.say("device", rt.Device+": a matrix product and its gradient came out right, so heed can train here")
	return nil
}

func (c checkup) kernels(rt *xla.Runtime) {
	switch {
	case rt.Kernels.NativeProducts:
		c.say("kernels", "heed's own matrix product and attention, for "+native.Instructions())
	case rt.Device == xla.CPU:
		c.say("kernels", "XLA's matrix product, which is slower than heed's own: see docs/architecture.md. "+
			"Attention: "+native.Instructions())
	}
}

// tryGradient compiles and runs the operations that training spends its time in.
func tryGradient(rt *xla.Runtime) error {
	got, err := graph.ExecOnce(rt.Backend, func(x *graph.Node) *graph.Node {
		return graph.Gradient(graph.ReduceAllSum(graph.MatMul(x, x)), x)[0]
	}, [][]float32{{1, 2}, {3, 4}})
	if err != nil {
		return fmt.Errorf("the plugin loads but can't compute: %w\nReinstall it, and check XLA_FLAGS", err)
	}
	// Entry (i, j) is the sum of column i plus the sum of row j.
	if got, want := fmt.Sprint(got.Value()), "[[7 11] [9 13]]"; got != want {
		return fmt.Errorf("the plugin computed %s in place of %s\nReinstall it, or use another", got, want)
	}
	return nil
}

func describeCPU(root fs.FS) string {
	cores := fmt.Sprintf("%d usable cores", runtime.NumCPU())
	info, err := fs.ReadFile(root, "proc/cpuinfo")
	if err != nil {
		return cores
	}
	// x86 lists flags, and ARM Features.
	native := slices.DeleteFunc(strings.Fields(procField(info, "flags")+" "+procField(info, "Features")), func(flag string) bool {
		return flag != "avx512_bf16" && flag != "amx_bf16" && flag != "bf16"
	})
	bf16 := "no bf16 instructions"
	if len(native) > 0 {
		bf16 = "bf16 instructions (" + strings.Join(native, ", ") + ")"
	}
	return cmp.Or(procField(info, "model name"), runtime.GOARCH) + ", " + cores + ", " + bf16
}

func describeMemory(root fs.FS) string {
	info, err := fs.ReadFile(root, "proc/meminfo")
	if err != nil {
		return "not known on this system"
	}
	size := func(key string) int64 {
		kilobytes, _ := strconv.ParseInt(strings.TrimSuffix(procField(info, key), " kB"), 10, 64)
		return kilobytes << 10
	}
	total := size("MemTotal")
	finding := fmt.Sprintf("%s, %s available", ui.Size(total), ui.Size(size("MemAvailable")))
	if limit := job.MemoryLimit(root, total); limit < total {
		finding += "; this container or job is limited to " + ui.Size(limit)
	}
	return finding
}

// procField returns the first value of key in a file of "key: value" lines.
func procField(content []byte, key string) string {
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// describeCache examines dir or, if it has yet to be made, the nearest thing above it that exists.
func describeCache(dir, variable string) string {
	existing := dir
	var disk unix.Statfs_t
	for unix.Statfs(existing, &disk) != nil && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
	}
	mend := "set " + variable + " to another folder"
	trial, err := os.CreateTemp(existing, ".heed-doctor-")
	if err != nil {
		return fmt.Sprintf("%s: NOT WRITABLE (%v), so nothing new can be downloaded: %s", dir, errors.Unwrap(err), mend)
	}
	trial.Close()
	os.Remove(trial.Name())
	free := int64(disk.Bavail) * int64(disk.Bsize)
	if free < 1e9 {
		return fmt.Sprintf("%s: writable, but ONLY %s FREE: make room, or %s", dir, ui.Size(free), mend)
	}
	return fmt.Sprintf("%s: writable, %s free", dir, ui.Size(free))
}

const downloadVariables = `
These variables govern heed's downloads:

  HF_TOKEN, HF_TOKEN_PATH        the token for private and gated repositories, or the file that "hf auth login" wrote it to
  HF_HUB_DISABLE_IMPLICIT_TOKEN  with 1, no token is sent
  HF_HOME, HF_HUB_CACHE          where the hub's files are cached
  XDG_CACHE_HOME                 the folder that holds both that cache and heed's own
  HF_ENDPOINT                    a mirror of the hub
  HF_HUB_OFFLINE                 with 1, only the cache is used; the XLA plugin is still downloaded
  HF_HUB_ETAG_TIMEOUT            the seconds to wait for an answer
  HF_HUB_DOWNLOAD_TIMEOUT        the seconds to wait for a transfer that has gone silent
  HTTPS_PROXY, NO_PROXY          the proxy for all downloads

The older names HUGGINGFACE_HUB_CACHE, HUGGING_FACE_HUB_TOKEN and TRANSFORMERS_OFFLINE work too.
To replace a file that was damaged in the cache, delete the blob that its link points to.`
