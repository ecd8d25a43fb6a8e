package agent

// fewestTokens is the lowest limit on a response that heed chooses by itself.
const fewestTokens = 64

// TokensFor is the limit on a response for a model that imitates responses of up to longest tokens.
// It leaves a margin, since a response that is cut off before its action passes for a wrong one.
func TokensFor(longest int) int { return max(fewestTokens, longest*3/2) }
