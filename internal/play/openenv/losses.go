package openenv

import (
	"fmt"
	"sync"

	"github.com/heed/heed/env"
)

// losses tells a server that answers, but fails every episode, from one that fails a few games.
type losses struct {
	mutex   sync.Mutex
	inARow  int
	game    string
	several bool // not all were of one game
	cause   error
	told    int
}

// tell passes on the first few failures. One that a new start mends would otherwise show only as lost time.
func (l *losses) tell(notify func(string), game string, cause error) {
	const most = 3
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.told++; l.told < most {
		notify(fmt.Sprintf("%s failed: %v", game, cause))
	} else if l.told == most {
		notify(fmt.Sprintf("%s failed: %v. From here on, only episodes that fail every time are reported", game, cause))
	}
}

func (l *losses) add(game string, cause error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.several = l.inARow > 0 && (l.several || game != l.game)
	l.inARow, l.game, l.cause = l.inARow+1, game, cause
}

func (l *losses) clear() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.inARow = 0
}

func (l *losses) tooMany() error {
	const most = 64
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.inARow < most || !l.several {
		return nil
	}
	return fmt.Errorf("%w: %d episodes in a row could not be played; the last, %s: %v", env.ErrDown, l.inARow, l.game, l.cause)
}
