package model

import "slices"

// Names limits guidance to the choice among some names, such as those of tools. It follows one response, a draw at a time.
type Names struct {
	// Next is given the prompt and the text so far, and lists the tokens that go on with a name. Elsewhere it gives nil.
	Next func(text []int32) []int32

	guided    bool  // the last draw was
	likeliest int32 // at the last draw, to the model itself
	turned    bool  // guidance has overruled the model in this name
}

// open lists the tokens among which the next draw is guided, or gives nil if it is not guided.
//
// A model that is writing none of the names is left alone, since the text may only look like a call. But a name that guidance
// began is held to its end: a model that is led to the "res" of "reship" would go on to "resend".
func (n *Names) open(text []int32, likeliest int32) []int32 {
	next := n.Next(text)
	n.turned = next != nil && (n.turned || n.guided && text[len(text)-1] != n.likeliest)
	n.guided, n.likeliest = n.turned || slices.Contains(next, likeliest), likeliest
	if !n.guided {
		return nil
	}
	return next
}
