package jinja

// A template comes with a model, from anybody, so what it may use is limited. Work is counted and not timed,
// so that a chat renders on every machine or on none. The unit is a byte read or made, which bounds memory too.
const (
	maxSource    = 256 << 10 // bytes; the longest templates in use have about 20 kB
	maxTagTokens = 2000      // a chain such as a + b + ... takes stack in proportion
	maxDepth     = 500       // of nesting and recursion, because Go can't recover from a full stack

	step = 32 // the cost of a statement, an operation or a list's item

	// A render may spend baseWork, and workPerByte more for each byte of its variables, up to maxWork.
	baseWork    = 32 << 20
	workPerByte = 2000
	maxWork     = 2 << 30
)

// A meter holds what one render has left. Work is paid for before it is done.
type meter struct{ left, depth int }

func newMeter(variables map[string]any) *meter {
	size := 0
	for _, v := range variables {
		size += weight(v)
	}
	return &meter{left: min(baseWork+workPerByte*size, maxWork)}
}

func weight(v any) int {
	size := step + textSize(v)
	items, _ := v.([]any)
	if d, ok := v.(*Dict); ok {
		items = d.values
	}
	for _, item := range items {
		size += weight(item)
	}
	return size
}

// textSize is the length in bytes of a string, and 0 for anything else.
func textSize(v any) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case markup:
		return len(v)
	}
	return 0
}

func (m *meter) spend(work int) {
	if m.left -= work; m.left < 0 {
		panic(fail("the template does far more work than this chat can need, and was stopped; " +
			"look there for a loop or a text that keeps growing"))
	}
}

// read pays for a step that goes once over those of the values that are strings.
func (m *meter) read(v any, more ...any) {
	m.spend(step + textSize(v))
	for _, v := range more {
		m.spend(step + textSize(v))
	}
}

// get is [Dict.Get], paid for.
func (m *meter) get(d *Dict, key string) (any, bool) {
	m.search(d, key)
	return d.Get(key)
}

// set is [Dict.Set], paid for.
func (m *meter) set(d *Dict, key string, value any) {
	m.search(d, key)
	m.spend(2 * step)
	d.Set(key, value)
}

func (m *meter) search(d *Dict, key string) { m.spend((1 + len(d.keys)) * (1 + len(key)/16)) }

// nest counts a level of nesting, until the function that it returns is called.
func nest(depth *int) (leave func()) {
	if *depth++; *depth > maxDepth {
		panic(fail("nested too deeply"))
	}
	return func() { *depth-- }
}
