// Package data holds the types that an agent's experience passes through on its way to the model. Its children do the
// work: data/read makes episodes of files, data/render makes sequences of episodes, and data/corpus makes batches.
//
// An [Episode] is a conversation, as text. Its turns are observations, which a user or a tool gives, and responses, which
// the agent gives. Its task is the text in the observations that says what the agent is to do. A swap puts another
// task in that place and changes nothing else, which shows whether a response depends on the task.
//
// A [Sequence] is an episode as tokens. Each trained response in it is a [Step]. From a step, every earlier token
// lies in one [Region]: the task, the current observation, the history, and so on. Attention is measured by region,
// and a [Bias] can hide tokens from attention or draw it to them.
//
// A [Tree] is what the model reads. [Pack] merges sequences on their common prefixes, so that text which several
// share is computed once, and those that share nothing lie side by side without padding.
package data
