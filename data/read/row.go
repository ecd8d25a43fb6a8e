package read

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// A rowParser makes an episode of one row.
type rowParser struct {
	*Options
	flagged bool              // it has met the flag that the options name
	cells   jsonval.Record    // as the file has them
	row     jsonval.Record    // without what is ignored, and with what stands beside nested turns
	paths   map[string]string // where each of the latter came from
	steps   []jsonval.Record  // of a row that is a log of steps
	episode *data.Episode

	used      []string // the columns that gave turns
	heeded    []string // those that were read for something else
	maskHides *bool    // whether a turn's `mask` is true where it is not trained, if the row shows that
	answered  bool     // a column of its own answers its conversation
	messages  int      // how many have been read
	notes     []string
}

func (p *rowParser) note(text string) {
	if !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

func (p *rowParser) uses(column string) bool { return leadsInto(column, p.used...) }

// at is the value at a path.
func (p *rowParser) at(path string) jsonval.Value {
	if value := p.row.At(path); value != nil || !strings.Contains(path, ".") {
		return value
	}
	return p.cells.At(path)
}

func (p *rowParser) parse() error {
	if p.dropIgnored(p.row, ""); !p.Format1 {
		p.renameHeadings()
	}
	l, err := p.layout()
	if err != nil {
		return err
	}
	if !p.Format1 {
		p.hoist(cmp.Or(l.conversation, l.prompt, l.steps))
	}
	switch {
	case l.steps != "":
		err = p.addSteps(l.steps)
	case l.text != "":
		err = p.addText(l.text)
	case l.conversation != "":
		if err = p.addTurns(l.conversation); err == nil && !p.Format1 && !p.Prompts {
			err = p.addReply(l.completion)
		}
	case l.prompt != "" && !p.Prompts && !p.Format1 && p.Completion == "" && stepsAdvice(p.row, false) != "":
		err = jsonval.Faultf("an ambiguous layout", "%s; or name it in columns.ignore", stepsAdvice(p.row, false))
	case l.prompt != "":
		err = p.addPair(l)
	}
	if err = cmp.Or(err, p.addSystem(), p.addTools(), p.addKwargs()); err != nil {
		return err
	}
	if len(p.used) > 1 || len(p.used) == 1 && p.used[0] != "messages" {
		p.note("read {rows} from `" + strings.Join(p.used, "`, `") + "`")
	}
	switch {
	case p.Prompts:
		return p.dropAnswer(l.prompt != "" && !p.Format1)
	case p.Format1:
		return nil
	}
	return p.applyRowFlags()
}

// renameHeadings gives a column that a spreadsheet heads "Total Reward" its usual name, unless the job names it as it is.
func (p *rowParser) renameHeadings() {
	for heading, value := range p.cells {
		name := strings.ReplaceAll(heading, " ", "_")
		if name == heading || p.row[heading] == nil || p.names(heading) || p.ignores(name) {
			continue
		}
		if isOutcomeColumn(name) || among(name, slices.Concat(sharedColumns, instructionColumns, kwargColumns, trainedFlags, maskedFlags)) {
			p.row[name] = value
			delete(p.row, heading)
		}
	}
}

// hoist makes columns of the fields that stand beside a nested path, as the tools do in a logged request.
func (p *rowParser) hoist(path string) {
	fields, prefix := p.row, ""
	for fields[path] == nil {
		name, rest, nested := strings.Cut(path, ".")
		var inner jsonval.Record
		if name = fields.First(name); !nested || jsonval.Decode(fields[name], &inner) != nil || inner == nil {
			return
		}
		if prefix == "" {
			delete(p.row, name)
			p.paths = map[string]string{}
		}
		prefix += name + "."
		p.dropIgnored(inner, prefix)
		for field, value := range inner {
			if p.row.Get(field) == nil && !leadsInto(field, rest) {
				p.row[field], p.paths[field] = value, prefix+field
			}
		}
		fields, path = inner, rest
	}
}
