package read

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
	"github.com/heed/heed/data/read/datafiles"
)

// A row is what becomes one episode.
type row struct {
	table.Row
	note      string
	hasSplits bool // its file's layout gives each row a split
}

// A rowFinder is given a file's records, and emits its rows.
type rowFinder struct {
	*Options
	emit func(row) error

	records    int
	held       *table.Row // the first record, until it is known whether the file has another
	pieces     []table.Row
	spans      []span
	passedOver int // spans that gave no row
}

func (f *rowFinder) add(record table.Row) error {
	f.records++
	if first := f.held; first != nil {
		f.held = nil
		if err := f.unwrap(*first, false); err != nil {
			return err
		}
	}
	switch {
	case f.Format1:
	case f.pieces != nil || f.records == 1 && f.isPiece(record.Cells):
		f.pieces = append(f.pieces, record)
		return nil
	case f.addSpans(record):
		return nil
	case f.records == 1 && record.Cells != nil && record.Err == nil:
		f.held = &record
		return nil
	}
	return f.unwrap(record, false)
}

// finish emits the rows that had to wait for the end of the file.
func (f *rowFinder) finish() error {
	if f.held != nil {
		return f.unwrap(*f.held, true)
	}
	rows, err := f.gather()
	if err != nil {
		return err
	}
	traces, err := f.traces()
	for _, r := range append(rows, traces...) {
		if err == nil {
			err = f.emit(r)
		}
	}
	return err
}

// unwrap emits the rows of a JSON object that is a whole table. Any other record is its own row.
func (f *rowFinder) unwrap(record table.Row, wholeFile bool) error {
	var inner []jsonval.Record
	var like row
	if fields := jsonval.Record(record.Cells); record.Err == nil && record.Line > 0 && f.Only == nil {
		inner, like = f.tableIn(fields, wholeFile)
	}
	if inner == nil {
		if record.Err == nil && record.Cells == nil {
			record.Cells, record.Err = asRecord(record.Value)
		}
		return f.emit(row{Row: record})
	}
	for _, like.Cells = range inner {
		if err := f.emit(like); err != nil {
			return err
		}
	}
	return nil
}

// asRecord gives a column to a row that is nothing but a conversation, or a prompt.
func asRecord(value jsonval.Value) (jsonval.Record, error) {
	switch {
	case holdsTurns(value):
		return jsonval.Record{"messages": value}, nil
	case value[0] == '"':
		return jsonval.Record{"prompt": value}, nil
	}
	return nil, jsonval.Faultf(jsonval.NoLayout, "a row must be a JSON object, not %s", jsonval.Excerpt(value))
}

// tableIn finds the rows that an object holds, and what they have in common.
func (o *Options) tableIn(fields jsonval.Record, wholeFile bool) (rows []jsonval.Record, like row) {
	if rows = fromPandas(fields); rows != nil {
		return rows, like
	}
	for name := range fields {
		if o.knows(name) && (o.Format1 || !among(name, sharedColumns) && !(wholeFile && among(name, conversationColumns))) {
			return nil, like
		}
	}
	if rows = fromGoldPaths(fields); rows != nil {
		return rows, row{note: "read {rows} from ScienceWorld's gold paths", hasSplits: true}
	}
	if o.Format1 {
		return o.fromEnvelope(fields), like
	}
	if rows = o.episodesIn(fields, wholeFile, 3); rows == nil && wholeFile {
		rows = fromKeyedTexts(fields)
	}
	return rows, like
}

// fromKeyedTexts reads an object in which every value is a list of texts, as AgentBench keeps its examples.
// The rows are read only if the job names their column, since such a list need not be a conversation.
func fromKeyedTexts(fields jsonval.Record) (rows []jsonval.Record) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if len(fields) == 1 || len(textsIn(fields[name])) < 2 {
			return nil
		}
		rows = append(rows, jsonval.Record{"key": jsonval.Marshal(name), "turns": fields[name]})
	}
	return rows
}

// textsIn reads a list of texts, and gives nil for anything else, such as turns that are each a string of JSON.
func textsIn(value jsonval.Value) (texts []string) {
	if !jsonval.LooksNested(value) || jsonval.Decode(value, &texts) != nil || holdsTurns(value) {
		return nil
	}
	return texts
}

// sharedColumns may stand beside a list of rows, and then hold for each.
var sharedColumns = slices.Concat(systemColumns, toolColumns, []string{"chat_template_kwargs"})

// aboutColumns are objects that may stand beside episodes, and are none.
var aboutColumns = slices.Concat(infoColumns, []string{"config", "args", "summary", "stats"})

// alternatives matches the names of columns that hold different answers to one prompt.
var alternatives = regexp.MustCompile(`(?i)chosen|rejected|negative|(?:^|_)(?:bad|worse|loser)(?:_|$)|^conversation_[ab]$`)

// episodesIn reads the lists of rows in an object, as in {"data": [rows]}. If the object is a whole file, its
// values may also each be an episode, or such an object again, down to that depth.
func (o *Options) episodesIn(fields jsonval.Record, wholeFile bool, depth int) []jsonval.Record {
	groups, damaged := map[string][]jsonval.Record{}, map[string][]jsonval.Record{}
	singles := map[byte]int{} // the values that are one episode, by whether they are lists or objects
	for name, value := range fields {
		isList, isObject := len(value) > 2 && value[0] == '[', len(value) > 2 && value[0] == '{'
		if !isList && !isObject || isObject && among(name, aboutColumns) || among(name, sharedColumns) || o.ignores(name) {
			continue
		}
		if episode := o.asEpisode(value); episode != nil {
			if !wholeFile || alternatives.MatchString(name) || among(name, conversationColumns) {
				return nil
			}
			groups[name] = []jsonval.Record{episode}
			singles[value[0]]++
		} else if rows := o.rowsIn(value, wholeFile, depth); rows != nil {
			groups[name] = rows
		} else if isObject || recordsIn(value) != nil {
			damaged[name] = []jsonval.Record{{"messages": value}}
		}
	}
	switch keyed := singles['['] + singles['{']; {
	case keyed == 1 || len(singles) > 1 || len(groups) > 1 && !wholeFile: // one row, whose columns have unusual names
		return nil
	case keyed > 0:
		maps.Copy(groups, damaged) // so that they are reported
	}
	var rows []jsonval.Record
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		common := jsonval.Record{}
		for column, value := range fields {
			if groups[column] == nil && (among(column, sharedColumns) || among(column, infoColumns) || isOutcomeColumn(column)) {
				common[column] = value
			}
		}
		if len(groups) > 1 {
			if common["key"] = jsonval.Marshal(name); datafiles.NamedSplit(name) != "" && len(singles) == 0 {
				common["split"] = common["key"]
			}
		}
		for _, r := range groups[name] {
			for column, value := range common {
				if r.First(column) == "" {
					r[column] = value
				}
			}
			rows = append(rows, r)
		}
	}
	return rows
}

// rowsIn reads a list in which some item is an episode, or an object that holds episodes.
func (o *Options) rowsIn(value jsonval.Value, wholeFile bool, depth int) (rows []jsonval.Record) {
	var object jsonval.Record
	if wholeFile && depth > 1 && json.Unmarshal(value, &object) == nil {
		return o.episodesIn(object, true, depth-1)
	}
	var items []jsonval.Value
	if json.Unmarshal(value, &items) != nil ||
		!slices.ContainsFunc(items, func(item jsonval.Value) bool { return o.asEpisode(item) != nil }) {
		return nil
	}
	for _, item := range items {
		var record jsonval.Record
		if json.Unmarshal(item, &record) != nil || record == nil {
			record = jsonval.Record{"messages": item}
		}
		rows = append(rows, record)
	}
	return rows
}

// asEpisode gives the row for a value that is a list of turns, or an object with a conversation or a prompt. Else it is nil.
func (o *Options) asEpisode(value jsonval.Value) jsonval.Record {
	var fields jsonval.Record
	switch {
	case value[0] == '[' && holdsTurns(value):
		return jsonval.Record{"messages": value}
	case json.Unmarshal(value, &fields) != nil || isMessage(fields):
		return nil
	}
	conversations := 0
	for name, value := range fields {
		switch {
		case o.names(name), among(name, conversationColumns), among(name, promptColumns), among(name, []string{"input", "inputs"}):
			return fields
		case value[0] == '[' && holdsTurns(value):
			conversations++
		}
	}
	if conversations != 1 { // several are themselves episodes by key
		return nil
	}
	return fields
}

// fromPandas reads what to_json writes by default: each column maps the rows' numbers to its values.
func fromPandas(columns jsonval.Record) (rows []jsonval.Record) {
	for _, cells := range columns {
		if len(cells) == 0 || cells[0] != '{' {
			return nil
		}
	}
	numbered := map[int]jsonval.Record{}
	for name, raw := range columns {
		var cells jsonval.Record
		_ = json.Unmarshal(raw, &cells) // it is an object
		for index, value := range cells {
			n, err := strconv.Atoi(index)
			if err != nil {
				return nil
			}
			if numbered[n] == nil {
				numbered[n] = jsonval.Record{}
			}
			numbered[n][name] = value
		}
	}
	for _, n := range slices.Sorted(maps.Keys(numbered)) {
		rows = append(rows, numbered[n])
	}
	return rows
}

// fromEnvelope is what format 1 has of [Options.episodesIn].
func (o *Options) fromEnvelope(fields jsonval.Record) (rows []jsonval.Record) {
	knowsAny := func(r jsonval.Record) bool { return slices.ContainsFunc(slices.Collect(maps.Keys(r)), o.knows) }
	for _, value := range fields {
		var items []jsonval.Record
		if json.Unmarshal(value, &items) != nil || len(items) == 0 || isTurn(items[0]) || !knowsAny(items[0]) {
			continue
		}
		if rows != nil || slices.ContainsFunc(items, func(item jsonval.Record) bool { return item == nil }) {
			return nil
		}
		rows = items
	}
	return rows
}
