package read

import (
	"crypto/sha256"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// A log of calls to an API has a row for each request and its response, and each request repeats the conversation so far.
// Read row by row, it would train the early steps again and again, and put the start of a training episode among the measured ones.
// So a call is left to the later one that holds it.

type fingerprint = [sha256.Size]byte

// A loggedCall is a row's place in such a log: the conversation up to the response before its own, and all of it.
type loggedCall struct{ before, whole fingerprint }

// placeCall finds that place. A response that its own row masked is masked in the rows that repeat it too.
func (r *setReader) placeCall(e *data.Episode, episode jsonval.Value) *loggedCall {
	call, hash := &loggedCall{}, sha256.New()
	hash.Write(jsonval.Marshal([]any{episode, e.Tools, e.Kwargs}))
	for i := range e.Turns {
		t := &e.Turns[i]
		// A response has fields that its copy in the next request lacks. Reasoning is one, and that must not be lost.
		var extra jsonval.Record
		_ = jsonval.Decode(t.Extra, &extra) // it was written here
		if hash.Write(jsonval.Marshal([]any{t.Role, t.Content, t.Calls(), extra.Get("reasoning_content")})); !t.IsResponse() {
			continue
		}
		call.before, call.whole = call.whole, fingerprint(hash.Sum(nil))
		if i < len(e.Turns)-1 {
			if own, masked := r.maskedCalls[call.whole]; masked {
				t.Trained, t.Masked = own.Trained, own.Masked
			}
		} else if !t.Trained || t.Masked != nil {
			r.maskedCalls[call.whole] = data.Turn{Trained: t.Trained, Masked: t.Masked}
		}
	}
	return call
}

// joinCalls takes the episode from each call that another goes on from. Conversations that begin alike each take one.
func (r *setReader) joinCalls() {
	ending := map[fingerprint][]int{}
	for i, row := range r.rows {
		if row.call != nil && row.episode != nil {
			ending[row.call.whole] = append(ending[row.call.whole], i)
		}
	}
	var held []int
	for _, row := range r.rows {
		if row.call == nil || row.episode == nil {
			continue
		}
		if earlier := ending[row.call.before]; len(earlier) > 0 {
			held, ending[row.call.before] = append(held, earlier[0]), earlier[1:]
		}
	}
	slices.Sort(held)
	for _, i := range held {
		r.set.note("joined {rows} to the later call that repeats each, so that a conversation is one episode", r.rows[i].episode.Where)
		r.rows[i].episode = nil
	}
}
