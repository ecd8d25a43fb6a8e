// Package losses holds heed's training objectives as GoMLX graph functions, a file for each:
//
//   - sft.go: [SFT], the NLL of the responses with the task-perturbed regulariser, and its parts [LogRatio] and [Hinge].
//   - grpo.go: [GRPO], the clipped policy loss with its KL, and the [Advantages] that it is given.
//   - coin.go: [CoIN], a contrastive baseline.
//
// They are functions of per-token log-probabilities (CoIN, of hidden states), so they suit any model.
// docs/plugin.md adds the regulariser to your own train.Trainer.
//
// Nothing here divides by the size of its own input. Sum each term over the whole update and divide once,
// or the result will depend on how the update was split into batches.
//
// Half-precision inputs give float32 results. Like GoMLX's own graph functions these panic at a wrong shape,
// which Exec and Trainer return as an error.
package losses
