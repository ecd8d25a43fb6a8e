package read

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
)

// A span is a call to a model, as OpenTelemetry's conventions for generative AI record it.
type span struct {
	trace         string
	line          int
	ofAgent       bool // it sums up an agent's whole run, whose calls may have spans of their own
	input, output []jsonval.Record
	system, tools jsonval.Value
}

// addSpans takes a record that is a span, or an export of spans in OTLP's JSON.
func (f *rowFinder) addSpans(record table.Row) bool {
	cells := jsonval.Record(record.Cells)
	if cells.First("messages") != "" {
		return false
	}
	if cells["resourceSpans"] != nil || cells["resourceLogs"] != nil {
		for _, resource := range recordsIn(cells.Take("resourceSpans", "resourceLogs")) {
			for _, scope := range recordsIn(resource.Take("scopeSpans", "scopeLogs")) {
				for _, s := range recordsIn(scope.Take("spans", "logRecords")) {
					f.addSpan(s, 0)
				}
			}
		}
		return true
	}
	isSpan := cells["attributes"] != nil && cells.First("trace_id", "traceId", "context", "span_id", "spanId") != "" &&
		cells.First(promptColumns...) == "" && cells.First(conversationColumns...) == ""
	for name := range cells {
		isSpan = isSpan || strings.HasPrefix(strings.TrimPrefix(name, "attributes."), "gen_ai.")
	}
	if isSpan {
		f.addSpan(cells, record.Line)
	}
	return isSpan
}

func (f *rowFinder) addSpan(fields jsonval.Record, line int) {
	attributes := attributesOf(fields)
	for _, event := range recordsIn(fields["events"]) { // content may be recorded on an event instead
		maps.Copy(attributes, attributesOf(event))
	}
	s := span{
		line:    line,
		trace:   cmp.Or(string(fields[fields.First("traceId", "trace_id")]), string(fields.At("context.trace_id"))),
		ofAgent: strings.HasPrefix(string(attributes["gen_ai.operation.name"]), `"invoke_`),
		input:   recordsIn(attributes["gen_ai.input.messages"]), output: recordsIn(attributes["gen_ai.output.messages"]),
		system: attributes.Get("gen_ai.system_instructions"), tools: attributes.Get("gen_ai.tool.definitions"),
	}
	if s.input == nil { // the conventions' earlier form, with an attribute for each field
		s.input, s.output = numbered(attributes, "gen_ai.prompt."), numbered(attributes, "gen_ai.completion.")
		if tools := numbered(attributes, "llm.request.functions."); tools != nil {
			for _, tool := range tools {
				tool["type"] = jsonval.Marshal("function")
			}
			s.tools = jsonval.Marshal(tools)
		}
	}
	if s.input == nil {
		f.passedOver++
	} else {
		f.spans = append(f.spans, s)
	}
}

// recordsIn reads a list of objects, and gives nil for anything else.
func recordsIn(value jsonval.Value) (records []jsonval.Record) {
	if jsonval.Decode(value, &records) != nil || len(records) == 0 ||
		slices.ContainsFunc(records, func(r jsonval.Record) bool { return r == nil }) {
		return nil
	}
	return records
}

// attributesOf reads a span's attributes: an object, OTLP's list of keys and values, or columns of a table.
func attributesOf(fields jsonval.Record) jsonval.Record {
	attributes := fromKeyValues(fields["attributes"])
	if len(attributes) == 0 && (jsonval.Decode(fields.Get("attributes"), &attributes) != nil || attributes == nil) {
		attributes = jsonval.Record{}
	}
	for name := range fields {
		if value := fields.Get(name); value != nil && strings.Contains(name, ".") {
			attributes[strings.TrimPrefix(name, "attributes.")] = value
		}
	}
	return attributes
}

func fromKeyValues(list jsonval.Value) jsonval.Record {
	fields := jsonval.Record{}
	for _, pair := range recordsIn(list) {
		key, _ := jsonval.AsText(pair["key"])
		fields[key] = fromAnyValue(pair["value"])
	}
	return fields
}

// fromAnyValue reads a value that OTLP wraps in its type, as in {"stringValue": "a"}.
func fromAnyValue(value jsonval.Value) jsonval.Value {
	var wrapper jsonval.Record
	_ = json.Unmarshal(value, &wrapper) // anything else is null
	switch {
	case wrapper["kvlistValue"] != nil:
		return jsonval.Marshal(fromKeyValues(wrapper.At("kvlistValue.values")))
	case wrapper["arrayValue"] != nil:
		items := []jsonval.Value{}
		_ = json.Unmarshal(wrapper.At("arrayValue.values"), &items)
		for i, item := range items {
			items[i] = fromAnyValue(item)
		}
		return jsonval.Marshal(items)
	case wrapper["intValue"] != nil: // 64 bits are written as text
		if text, _ := jsonval.AsText(wrapper["intValue"]); json.Valid([]byte(text)) {
			return jsonval.Value(text)
		}
	}
	return jsonval.Marshal(wrapper.Take("stringValue", "boolValue", "doubleValue"))
}

// numbered rebuilds a list from attributes such as PREFIX0.role and PREFIX0.tool_calls.0.name.
func numbered(attributes jsonval.Record, prefix string) (items []jsonval.Record) {
	byNumber := map[int]jsonval.Record{}
	for name, value := range attributes {
		rest, ok := strings.CutPrefix(name, prefix)
		digits, field, _ := strings.Cut(rest, ".")
		if n, err := strconv.Atoi(digits); ok && err == nil {
			if byNumber[n] == nil {
				byNumber[n] = jsonval.Record{}
			}
			byNumber[n][field] = value
		}
	}
	for _, n := range slices.Sorted(maps.Keys(byNumber)) {
		item := byNumber[n]
		if calls := numbered(item, "tool_calls."); calls != nil {
			maps.DeleteFunc(item, func(name string, _ jsonval.Value) bool { return strings.HasPrefix(name, "tool_calls.") })
			item["tool_calls"] = jsonval.Marshal(calls)
		}
		items = append(items, item)
	}
	return items
}

// traces makes a row of each conversation. Every call repeats the conversation so far, so a call that goes on from an
// earlier one of its trace joins that one's row. Only what a call gave is trained, and so each response is trained once.
func (f *rowFinder) traces() (rows []row, err error) {
	if f.spans == nil && f.passedOver > 0 {
		return nil, errors.New("these are traces, but no span has `gen_ai.input.messages`; " +
			"instrumentations record the messages only if they are asked to capture content")
	}
	byTrace, hasCalls := map[string][]span{}, map[string]bool{}
	var order []string
	for _, s := range f.spans {
		if byTrace[s.trace] == nil {
			order = append(order, s.trace)
		}
		byTrace[s.trace], hasCalls[s.trace] = append(byTrace[s.trace], s), hasCalls[s.trace] || !s.ofAgent
	}
	for _, trace := range order {
		spans := byTrace[trace]
		slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(len(a.input), len(b.input)) })
		open := map[[sha256.Size]byte]int{} // the row that ends with those messages
		var conversations [][]jsonval.Record
		var firsts []span
		for _, s := range spans {
			if s.ofAgent && hasCalls[trace] {
				f.passedOver++
				continue
			}
			messages := slices.Concat(s.input, s.output[:min(len(s.output), 1)]) // the others are further choices
			for _, m := range s.input {
				m["loss"] = jsonval.Marshal(false)
			}
			at, sums := len(conversations), s.prefixSums(messages)
			for n := len(s.input); n > 0; n-- {
				if earlier, ok := open[sums[n-1]]; ok {
					at = earlier
					copy(messages, conversations[at])
					delete(open, sums[n-1])
					break
				}
			}
			if at == len(conversations) {
				conversations, firsts = append(conversations, nil), append(firsts, s)
			}
			conversations[at], open[sums[len(sums)-1]] = messages, at
		}
		for i, messages := range conversations {
			cells := jsonval.Record{
				"messages": jsonval.Marshal(messages), "trace_id": jsonval.Value(trace),
				"instructions": firsts[i].system, "tools": firsts[i].tools,
			}
			maps.DeleteFunc(cells, func(_ string, value jsonval.Value) bool { return len(value) == 0 })
			rows = append(rows, row{Row: table.Row{Cells: cells, Line: firsts[i].line}, note: "read {rows} from OpenTelemetry's spans"})
		}
	}
	return rows, nil
}

// prefixSums hashes each prefix of the messages, with the span's instructions and tools.
func (s span) prefixSums(messages []jsonval.Record) (sums [][sha256.Size]byte) {
	hash := sha256.New()
	hash.Write(slices.Concat(s.system, s.tools))
	for _, m := range messages {
		for _, field := range []string{"role", "parts", "content", "tool_calls"} {
			var value any // so that the order of keys plays no part
			if _ = json.Unmarshal(m[field], &value); value != nil && value != "" {
				hash.Write(jsonval.Marshal(value))
			}
		}
		sums = append(sums, [sha256.Size]byte(hash.Sum(nil)))
	}
	return sums
}
