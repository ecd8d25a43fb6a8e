package render

import "sync"

// A memo remembers results until it holds memoBudget bytes, which bounds what data with no repeats can cost.
// The zero value is ready, and it is safe for concurrent use.
type memo[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
	held   int
}

const memoBudget = 32 << 20

func (m *memo[K, V]) get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.values[key]
	return value, ok
}

// put remembers a value that, with its key, refers to size bytes.
func (m *memo[K, V]) put(key K, value V, size int) {
	const entry = 128
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	if m.held < memoBudget {
		m.values[key], m.held = value, m.held+entry+size
	}
}
