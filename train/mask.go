package train

import (
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
)

// loadMask puts the mask of each weight that this rank updates on the device.
func (o *adamW) loadMask(path string) (err error) {
	defer device.Recover(&err)
	file, err := weights.OpenMask(path)
	if err != nil {
		return err
	}
	defer file.Close()
	o.masks = model.Tensors{}
	for name, moment := range o.mean {
		o.masks[name] = device.Upload(o.device, file.Values(name), moment.Shape().Dimensions...)
	}
	return nil
}

// applyMask zeroes the gradients outside the mask, if there is one, so that they count in no norm and no moment.
func (o *adamW) applyMask(grads model.Tensors) (err error) {
	defer device.Recover(&err)
	for name, chosen := range o.masks {
		whole := grads[name]
		grads[name] = o.device.Run("mask", func(in []*Node) []*Node {
			return []*Node{Where(IsPositive(in[1]), in[0], ZerosLike(in[0]))}
		}, whole, chosen)[0]
		device.Free(whole)
	}
	return nil
}
