// Package perturb chooses the task that stands in for another, and says where that makes an action wrong.
//
// A model that reads its task acts otherwise when "heat a mug" becomes "cool a mug". The nearer the two tasks,
// the more that difference depends on having read them. A [Swapper] chooses such swaps, in two ways:
//
//   - [Swapper.Nearest] is the paper's: the tasks with the fewest words to insert, delete or replace, as an [Index] finds them.
//   - [Swapper.Contrasts] takes the nearest tasks that led to another action in the data, keeps the episode's own ids
//     and names in them, and finds the step at which the two episodes part.
//
// While a model acts, [Wordings.LookAlikes] gives the tasks that guidance sets against its own.
//
// Case, spacing and final punctuation don't count, so "Heat a mug." is the same task as "heat a mug" and is never offered
// for it. In scripts written without spaces, such as Chinese, Japanese and Thai, each character counts as a word.
//
// The package also rewords tasks for the probes. It works on plain strings, and needs neither GoMLX nor a tokenizer.
package perturb
