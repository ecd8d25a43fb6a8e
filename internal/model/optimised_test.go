//go:build integration

package model

import "testing"

// Without the integration tag, kernels are compiled with no optimisation. This holds the optimised ones to the same answers.
func TestOptimisedKernels(t *testing.T) {
	t.Run("scores", TestLogProbabilitiesEqualTransformers)
	t.Run("gradients", TestGradientsEqualFiniteDifferences)
	t.Run("a GPU's", TestAGPUsKernelsGiveWhatACPUsDo)
	t.Run("draws", TestAGPUDrawsWhatACPUDoes)
	t.Run("decoding", TestCachedDecodingEqualsScoringFromScratch)
}
