// Package render turns an episode into the tokens that a model reads, in the same way for training and for play.
//
// The rule is that each step sees what it would at inference: its prompt is the model's chat template applied to the
// turns before it, and its response is what the template adds for its own turn. Every token also gets a label (task,
// observation, list of actions and so on), from which the regulariser and the probes learn where the task is.
//
// For training, [Renderer.Plan] checks an episode and cuts it into windows that fit the length limit, and [Plan.Sequences]
// tokenises those, with the task swapped if asked. A window goes through three stages:
//
//  1. draft.go puts a numbered mark in place of each piece of the turns' text. A template may trim, move or drop text, and
//     the marks show where each piece ends up.
//  2. render.go and step.go run the template for each step and fill the text back in. Steps share a branch for as long as
//     the template only appends; one that rewrites the past, as Qwen3's drops earlier reasoning, starts another.
//  3. encode.go tokenises each branch, and tag.go labels its tokens and finds each step's response and action.
//
// For play, [Renderer.Begin] starts a [Dialogue], which builds the same prompts turn by turn and keeps the tokens that were
// sampled. [Renderer.Calls] reads the tool calls in a response.
//
// By default an episode is one growing conversation. With [Options.Stepwise], each step gets a fresh prompt instead.
package render
