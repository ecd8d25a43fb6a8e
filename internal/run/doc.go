// Package run is the one writer and reader of a run folder, and keeps it whole whenever the process is killed.
//
//	config.yaml               the job; a folder becomes a run when this file appears
//	metrics.jsonl             a [Line] for each logged step, only ever appended to or cut back
//	checkpoint-N/             the caller's files, and manifest.json with their checksums
//	attention/step-N.json     attention by layer and head, and a few [Prompt]s
//	probe/step-N/NAME.jsonl   the cases of each probe
//	eval/step-N/              transcripts and predictions
//	completions/step-N.jsonl  the episodes that GRPO played
//
// To write, a new run calls [Create]; a resumed one calls [Open] and then [Run.Rewind]. From there both call [Run.Log]
// and [Run.Save]. Log everything about a step before saving it: a resume keeps the lines up to the checkpoint's step and
// drops the rest, so the log has neither gap nor repeat. `heed probe` writes a [ProbeFolder], a run without checkpoints.
//
// To read, which needs no lock, [Model] finds the checkpoint that a path stands for, [ReadLog] returns the lines, and
// [Find] and [Load] gather the [Results] of many runs for a report.
//
// The package knows nothing of tensors: a checkpoint is a set of named files.
package run
