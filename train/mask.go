package train

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
)

// maskPrint is among the fingerprints of a run with a weight_mask.
const maskPrint = "weight_mask"

// checkMask holds the job's mask against the model's weights.
func (s *session) checkMask(config model.Config) error {
	path := s.job.WeightMask
	chosen, err := weights.FitMask(path, config.Shapes())
	if err != nil {
		return err
	}
	s.console.notice(fmt.Sprintf("training the %d weights in the mask, %.3g%% of the model's", chosen, 100*float64(chosen)/float64(config.Parameters())))
	if s.recorded.Fingerprints[maskPrint], err = hashFile(path); err != nil {
		return err
	}
	return makeAbsolute(&s.job.WeightMask)
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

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
