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
		if o.knows(name) && (o.Format1 || !among(name, sharedColumns) && !among(name, conversationColumns)) {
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

// aboutColumns may stand beside episodes, and are none.
var aboutColumns = slices.Concat(sharedColumns, infoColumns, []string{"config", "args", "summary", "stats"})

// alternatives matches the names of columns that hold different answers to one prompt.
var alternatives = regexp.MustCompile(`(?i)chosen|rejected|negative|(?:^|_)(?:bad|worse|loser)(?:_|$)|^conversation_[ab]$`)

// episodesIn reads the lists of rows in an object, as in {"data": [rows]}. If the object is a whole file, its
// values may also each be an episode, or such an object again, down to that depth.
func (o *Options) episodesIn(fields jsonval.Record, wholeFile bool, depth int) []jsonval.Record {
	groups, singles := map[string][]jsonval.Record{}, 0
	var others []string
	for name, value := range fields {
		var items []jsonval.Value
		var object jsonval.Record
		switch {
		case among(name, sharedColumns) || o.ignores(name) || len(value) == 0 || value[0] != '[' && value[0] != '{':
		case o.asEpisode(value) != nil:
			if !wholeFile || alternatives.MatchString(name) || among(name, conversationColumns) {
				return nil
			}
			groups[name], singles = []jsonval.Record{o.asEpisode(value)}, singles+1
		case json.Unmarshal(value, &items) == nil && slices.ContainsFunc(items, func(v jsonval.Value) bool { return o.asEpisode(v) != nil }):
			for _, item := range items {
				var record jsonval.Record
				if json.Unmarshal(item, &record) != nil || record == nil {
					record = jsonval.Record{"messages": item}
				}
				groups[name] = append(groups[name], record)
			}
		case wholeFile && depth > 1 && json.Unmarshal(value, &object) == nil:
			if rows := o.episodesIn(object, true, depth-1); rows != nil {
				groups[name] = rows
			}
		}
		if groups[name] == nil && len(value) > 2 && (value[0] == '{' || recordsIn(value) != nil) && !among(name, aboutColumns) && !o.ignores(name) {
			others = append(others, name)
		}
	}
	if len(groups) == 1 && singles == 1 || len(groups) > 1 && !wholeFile { // a row whose columns have unusual names
		return nil
	}
	for _, name := range others { // among episodes by key these are damaged ones, which must be reported
		if singles > 0 {
			groups[name] = []jsonval.Record{{"messages": fields[name]}}
		}
	}
	var rows []jsonval.Record
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		common := jsonval.Record{}
		for _, column := range fields.Find(sharedColumns...) {
			common[column] = fields[column]
		}
		if len(groups) > 1 {
			common["key"] = jsonval.Marshal(name)
			if datafiles.NamedSplit(name) != "" && singles == 0 {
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
