// Package model is the decoder and the one question that every job asks of it: how likely are these tokens after those,
// and where did it look? Each family_*.go says how a family, such as Qwen3 or Gemma 3, differs from that one decoder.
//
// [Open] checks a Hugging Face folder and [Source.Load] puts its weights on a device. [Model.Forward] scores a
// [data.Tree]; [Pass.Backward] takes the cotangents of those scores, so an objective is any function of log-probabilities.
// The backward pass skips whatever no nonzero cotangent depends on. GoMLX derives every gradient except attention's.
//
// # Tiles
//
// A tree is cut into tiles of 512 tokens, or 1,024 on a GPU, and Go drives a few small kernels over layers and tiles.
// Compile time therefore depends on neither depth nor, but for a few sizes on a GPU, length. Memory is linear in length.
//
// A pass keeps a fixed amount of activations. A batch is split into trees that fit, and a longer episode has its first layers computed
// again. The amount does not depend on free memory, because the split decides rounding and a resume must repeat it.
//
// # Decoding
//
// Decoding uses the same arithmetic. A [Cache] keeps the longest prefix that it shares with the next prompt, so callers pass whole
// prompts, and a template that rewrites earlier turns needs no special case. A sliding window counts positions, which are depths in the
// tree. Caches keep every token in such layers too, since a later prompt may share any prefix.
//
// # On a GPU
//
// The host waits for each execution, so a whole layer is one kernel, which loops over its blocks of keys. It is compiled for trees of up
// to 4, 8, 16 and so on tiles. All caches share one pool, in bf16 if the model computes in it. One kernel takes up to eight layers for
// all episodes, and is compiled for each size of the pool and of the batch. The device draws free text itself, by one number from the
// episode's generator.
package model
