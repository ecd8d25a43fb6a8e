package perturb

// Invalidates guesses whether an action that was right for task is wrong for swap: it is, if it names a word
// that task has and swap lacks, other than an English function word. "heat egg 1" is wrong once "heat an egg"
// becomes "cool an egg", and "take egg 1" is not.
//
// It can't see that "go to microwave 1" is wrong too. Where the environment can tell, ask that.
func Invalidates(task, swap, action string) bool {
	return Names(action, Removed(task, swap)...)
}
