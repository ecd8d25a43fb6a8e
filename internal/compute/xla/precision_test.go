package xla

import (
	"regexp"
	"strings"
	"testing"

	gomlxla "github.com/gomlx/gomlx/backends/xla"
	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"k8s.io/klog/v2"

	"github.com/heed/heed/internal/compute/device"
)

// GoMLX goes by a plugin's name, so under CUDA's it writes for the CPU's plugin the program that a GPU would get.
func TestAGPUIsAskedForPlainBF16AndForTrueFloat32(t *testing.T) {
	plugin, err := register(openCPU(t).Plugin, CUDA)
	if err != nil {
		t.Fatal(err)
	}
	flags, _ := Options{}.settings(CUDA)
	backend, err := gomlxla.NewWithOptions(plugin.Name()+flags, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Finalize()

	var log strings.Builder // GoMLX shows a program only there
	defer klog.CaptureState().Restore()
	klog.LogToStderr(false)
	klog.SetOutput(&log)
	new(klog.Level).Set("2")
	graph.MustExecOnce(backend, func(x *graph.Node) *graph.Node {
		half := graph.ConvertDType(x, dtypes.BFloat16)
		return graph.Dot(device.QuickBF16(graph.Dot(half, half)).Product(), x).Product()
	}, [][]float32{{1, 2}, {3, 4}})
	klog.Flush()

	for _, want := range []string{
		`precision DEFAULT>\]\s*} : \(tensor<2x2xbf16>, tensor<2x2xbf16>\) -> tensor<2x2xf32>`,
		`precision HIGHEST>\]\s*} : \(tensor<2x2xf32>, tensor<2x2xf32>\) -> tensor<2x2xf32>`,
	} {
		if !regexp.MustCompile(want).MatchString(log.String()) {
			t.Errorf("no product matches %s in\n%s", want, &log)
		}
	}
}
