package perturb

import (
	"math"
	"math/bits"
)

// Thresholds of the G statistic, which chance passes once in so many tries.
const (
	oneIn20     = 3.84
	oneIn100    = 6.63
	oneIn10000  = 15.1
	enoughToSay = 8 // requests with an action, from which a cue for it should show
)

const nearlyAlways = 0.9

// cues says which words of a task go with which kinds of action.
//
// Two episodes may part because of their tasks, or because of what they observed: of two requests to cancel, one is
// refused since the order has shipped. Only the first is a contrast, and the words tell which it is.
type cues struct {
	all            set
	byWord, byKind map[string]set
}

func newCues(requests []*parsed) *cues {
	c := &cues{byWord: map[string]set{}, byKind: map[string]set{}}
	for i, p := range requests {
		c.all = c.all.with(i)
		for _, word := range p.words {
			c.byWord[word] = c.byWord[word].with(i)
		}
		for _, kind := range p.kinds {
			c.byKind[kind] = c.byKind[kind].with(i)
		}
	}
	return c
}

// A cue is a word that makes a kind of action likelier. Where there is none, it stands for all requests, with a strength of 0.
type cue struct {
	word     string
	holders  set
	rate     float64 // of the action among the holders
	strength float64 // the G statistic
}

// strongest finds the word that goes most clearly with a kind of action.
func (c *cues) strongest(words []string, kind string) cue {
	takers, all := c.byKind[kind], count(c.all)
	taken := count(takers)
	best := cue{holders: c.all, rate: taken / all}
	for _, word := range words {
		holders := c.byWord[word]
		if both := count(holders, takers); both >= 2 {
			n := count(holders)
			if g := association(both, n, taken, all); g > max(best.strength, oneIn20) {
				best = cue{word, holders, both / n, g}
			}
		}
	}
	return best
}

// wording is alike for two tasks that differ only in words with no bearing on a kind of action.
func (c *cues) wording(words []string, kind string) (cues string) {
	takers := c.byKind[kind]
	for _, word := range words {
		if association(count(c.byWord[word], takers), count(c.byWord[word]), count(takers), count(c.all)) > oneIn100 {
			cues += " " + word
		}
	}
	return cues
}

// bearsOn reports whether the words have any bearing on a kind of action. A rare kind gets the benefit of the doubt.
func (c *cues) bearsOn(words []string, kind string) bool {
	return count(c.byKind[kind]) < enoughToSay || c.strongest(words, kind).strength > oneIn100
}

// rulesOut reports whether one of the words all but never goes with a kind of action. If another of them is a cue for
// that action, the requests that have both must be enough to show it.
func (c *cues) rulesOut(words []string, kind string) bool {
	against := c.strongest(words, kind)
	for _, word := range words {
		expected := count(c.byWord[word], against.holders) * against.rate
		if count(c.byWord[word], against.holders, c.byKind[kind]) <= expected/10 && (against.word == "" || expected >= 3) {
			return true
		}
	}
	return false
}

// demands reports whether the evidence is strong that one of the words nearly always leads to a kind of action.
func (c *cues) demands(words []string, kind string) bool {
	best := c.strongest(words, kind)
	return best.strength >= oneIn10000 && best.rate >= nearlyAlways
}

// callsFor reports whether the words nearly always lead to a kind of action, whatever the agent observes.
func (c *cues) callsFor(words []string, kind string) bool {
	best := c.strongest(words, kind)
	if best.word != "" && best.rate >= nearlyAlways {
		return true
	}
	for _, word := range words {
		both := count(c.byWord[word], c.byKind[kind])
		if both >= 2 && both >= nearlyAlways*count(c.byWord[word]) && math.Pow(best.rate, both) < 0.01 {
			return true
		}
	}
	return false
}

// association is the G statistic of a feature and an outcome, given how many of all cases have both, and each.
// It is 0 unless the feature makes the outcome likelier.
func association(both, feature, outcome, all float64) (g float64) {
	if both*all <= feature*outcome {
		return 0
	}
	for _, cell := range [][3]float64{
		{both, feature, outcome}, {feature - both, feature, all - outcome},
		{outcome - both, all - feature, outcome}, {all - feature - outcome + both, all - feature, all - outcome},
	} {
		if seen, expected := cell[0], cell[1]*cell[2]/all; seen > 0 {
			g += 2 * seen * math.Log(seen/expected)
		}
	}
	return g
}

// A set holds the numbers of requests, as bits.
type set []uint64

func (s set) with(i int) set {
	for len(s) <= i/64 {
		s = append(s, 0)
	}
	s[i/64] |= 1 << (i % 64)
	return s
}

// count is the size of the sets' intersection.
func count(first set, others ...set) float64 {
	n := 0
	for _, other := range others {
		first = first[:min(len(first), len(other))]
	}
	for i, word := range first {
		for _, other := range others {
			word &= other[i]
		}
		n += bits.OnesCount64(word)
	}
	return float64(n)
}
