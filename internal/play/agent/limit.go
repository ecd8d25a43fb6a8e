package agent

// TokensFor is the limit on a response for a model that imitates responses of up to longest tokens.
// It leaves a wide margin, since a response that is cut off before its action passes for a wrong one.
func TokensFor(longest int) int { return longest*3/2 + 64 }
