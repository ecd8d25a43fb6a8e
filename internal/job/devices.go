package job

import (
	"context"
	"fmt"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/ranks/launcher"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/ui"
)

// TakeDevices returns how many devices this process of a launch drives, and starts them if they are several.
// It must come before MPI starts, which may start CUDA.
func TakeDevices(ctx context.Context, config *configs.Job, launch launcher.Launch, notify func(string)) (int, error) {
	if err := config.Validate(); err != nil {
		return 0, ui.Wrong(err)
	}
	if launch.Size > 1 {
		asked := *config
		asked.Devices, config = max(config.Devices, 1), &asked
		if config.Device != xla.CPU {
			if err := xla.ChooseGPUs(launch.Local, config.Devices); err != nil {
				return 0, ui.Wrong(err)
			}
		}
	}
	devices, err := countDevices(config)
	if devices <= 1 {
		return devices, err
	}
	runtime, _, err := openDevice(ctx, config, devices, notify)
	switch {
	case err != nil:
		return 0, err
	case config.Devices == 0 && runtime.Device == xla.CPU: // as the user's plugin has turned out to be
		return 1, nil
	case config.Devices > runtime.Backend.NumDevices():
		return 0, tooFew(config, runtime.Backend.NumDevices())
	}
	return min(devices, runtime.Backend.NumDevices()), nil
}

// countDevices is how many devices the config asks for, as far as can be told before they are started.
func countDevices(config *configs.Job) (int, error) {
	gpus := len(xla.VisibleGPUs())
	switch {
	case config.Device == xla.CPU || config.Device == xla.Auto && gpus == 0:
		return max(config.Devices, 1), nil
	case config.Devices > max(gpus, 1) && config.Plugin == "": // a plugin of the user's own may have others
		return 0, tooFew(config, gpus)
	case config.Devices == 0:
		return max(gpus, 1), nil
	}
	return config.Devices, nil
}

func tooFew(config *configs.Job, gpus int) error {
	return ui.Wrong(fmt.Errorf("num_devices is %d, but this process can use %s. Lower it, set num_devices=0 to take all that there are, "+
		"or see with nvidia-smi whether CUDA_VISIBLE_DEVICES hides some", config.Devices, ui.Plural(gpus, "GPU")))
}

// keepsCopies reports whether each GPU has ample room to keep its copies of the others' weights, which saves fetching them in every pass.
// It changes no result.
func (b *budget) keepsCopies(w model.Workload) bool {
	w.KeepsCopies, w.Tokens = true, max(w.Tokens, b.outline.Capacity())
	return b.options.GPU && w.Devices > 1 && b.roomy(w)
}

// plannedGroup stands for the ranks that would train a job which is only looked at. Nothing can be sent in it.
func plannedGroup(config *configs.Job, purpose Purpose) (_ *ranks.Group, err error) {
	n := 1
	switch purpose {
	case ToCheck:
		n, err = countDevices(config)
	case ToInspect:
		n = max(config.Devices, 1)
	}
	return &ranks.Group{Size: n, Devices: n, Neighbours: n}, err
}
