package openenv

import (
	"fmt"
	"sync"

	"github.com/heed/heed/env"
)

// failureStreak tells a server that answers, but fails every episode, from one that fails a few games.
type failureStreak struct {
	mutex   sync.Mutex
	inARow  int
	game    string
	several bool // not all were of one game
	cause   error
	told    int
}

// tell passes on the first few failures. One that a new start mends would otherwise show only as lost time.
func (f *failureStreak) tell(notify func(string), game string, cause error) {
	const most = 3
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.told++; f.told < most {
		notify(fmt.Sprintf("%s failed: %v", game, cause))
	} else if f.told == most {
		notify(fmt.Sprintf("%s failed: %v. From here on, only episodes that fail every time are reported", game, cause))
	}
}

func (f *failureStreak) add(game string, cause error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.several = f.inARow > 0 && (f.several || game != f.game)
	f.inARow, f.game, f.cause = f.inARow+1, game, cause
}

func (f *failureStreak) clear() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.inARow = 0
}

func (f *failureStreak) tooMany() error {
	const most = 64
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.inARow < most || !f.several {
		return nil
	}
	return fmt.Errorf("%w: %d episodes in a row could not be played; the last, %s: %v", env.ErrDown, f.inARow, f.game, f.cause)
}
