// Package data turns files of agent episodes into the token sequences that a model is scored on.
//
// [Read] loads episodes from files in the usual formats and layouts, and [Episode.FindTask] finds what each was asked to do.
// A [Renderer] then plans an episode: it decides once how the episode is cut to fit the context. The
// [Plan] gives the episode's sequences as often as they are needed, under the true task or another.
// [Pack] merges sequences on their common prefixes into the [Tree] that the model reads.
//
// A step is rendered as it would be at inference: its prompt is the chat template applied to the turns
// before it, and its response is what the template adds for one more turn. Where the template only
// appends, an episode is one [Sequence]. Where it rewrites the past, the steps branch into several.
// In the [Stepwise] format each step is a sequence of its own.
//
// A [Dialogue] gives an agent at play the prompts that training on its episode would have.
package data
