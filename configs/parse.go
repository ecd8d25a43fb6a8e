package configs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/internal/files"
	"go.yaml.in/yaml/v4"
)

// Limits on a config. Parsing takes a few hundred times the size of the densest file.
const (
	maxFileSize = 512 << 10
	maxSize     = 4 << 20 // with its aliases written out
	maxDepth    = 32

	tooDeep = "nested more than 32 levels deep, which is the limit; does an alias refer to itself?"
)

// A node is a YAML value with its aliases and merge keys resolved. Scalars stay
// text, because only the key knows whether 007 is a name or a number.
type node struct {
	kind     nodeKind
	line     int
	text     string
	quoted   bool
	anchored bool
	items    []*node
	fields   []field
}

type nodeKind int

const (
	scalar nodeKind = iota
	list
	mapping
)

type field struct {
	name  string
	line  int
	value *node
}

// A parser turns YAML into nodes.
type parser struct {
	report func(line int, problem string)
	size   int  // of what has been expanded so far
	failed bool // a limit was passed, and reported
}

// parse returns the one document in a file, or nil after reporting why it can't.
func parse(file []byte, report func(line int, problem string)) *node {
	text, _ := asText(file) // notYAML finds the line
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		if problem := notYAML(line); problem != "" {
			report(i+1, problem)
			return nil
		}
	}

	if json.Valid([]byte(text)) {
		text = surrogatePair.ReplaceAllStringFunc(text, joinSurrogates)
	}
	documents, err := documentsIn(text)
	switch {
	case err != nil:
		report(explain(err, lines))
		return nil
	case len(documents) == 0:
		report(0, "the file is empty: a config needs at least model_name_or_path and dataset_name")
		return nil
	case len(documents) > 1:
		report(documents[1].Line, "a second YAML document starts here, and a config is one: remove the --- between them")
	}
	p := parser{report: report}
	root := p.expand(documents[0], 0)
	if p.failed {
		return nil
	}
	return root
}

// asText decodes a file that is in UTF-8 or, with a byte order mark, UTF-16.
func asText(file []byte) (text string, ok bool) {
	file = files.Text(file)
	return string(file), utf8.Valid(file)
}

// surrogatePair finds the one escape that JSON has and YAML lacks, which Python writes for an emoji.
// It matches an escaped backslash too, so as not to start within one.
var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

func joinSurrogates(escape string) string {
	var text string
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &text) // it is from valid JSON
	return strings.Trim(strconv.QuoteToASCII(text), `"`)
}

// notYAML catches what the parser would blame on another line, or not explain.
func notYAML(line string) (problem string) {
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return "not UTF-8 text: a config is a YAML file, saved as UTF-8"
	case strings.HasPrefix(line, "```"):
		return "a Markdown fence: remove the lines that start with ```"
	case noBreakSpace.MatchString(line):
		return "a no-break space (U+00A0), as pasting from a web page leaves: type an ordinary space in its place"
	}
	return ""
}

// noBreakSpace finds one in a line's indentation, or after its key.
var noBreakSpace = regexp.MustCompile(`^ *([\w.]+: *)?\x{a0}`)

// documentsIn leaves out empty documents, as a closing --- makes.
func documentsIn(text string) (documents []*yaml.Node, err error) {
	loader, err := yaml.NewLoader(strings.NewReader(text))
	for err == nil {
		var doc yaml.Node
		if err = loader.Load(&doc); err == nil && len(doc.Content) == 1 && doc.Content[0].ShortTag() != "!!null" {
			documents = append(documents, doc.Content[0])
		}
	}
	if err == io.EOF {
		err = nil
	}
	return documents, err
}

// explain places a syntax error, and names its cause where that is a common one.
func explain(err error, lines []string) (line int, problem string) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || e.Mark.Line < 1 {
		return 0, "not valid YAML: " + printable(err.Error())
	}
	line = min(e.Mark.Line, len(lines))
	text := lines[line-1]
	problem = "not valid YAML: " + printable(e.Message)
	if e.ContextMsg != "" && e.ContextMark.Line > 0 && e.ContextMark.Line != line {
		problem += fmt.Sprintf(", %s that starts on line %d", e.ContextMsg, e.ContextMark.Line)
	}
	switch indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; {
	case strings.Contains(indent, "\t"):
		problem = "a tab in the indentation: YAML indents with spaces"
	case strings.Contains(e.Message, "max depth"):
		problem = tooDeep
	case strings.Contains(e.Message, "escape"):
		problem += "; put text with backslashes in single quotes"
	case strings.Contains(e.Message, "mapping values are not allowed"):
		problem += `; check the indentation, put a space after each key's colon, and quote text that has ": " in it`
	case strings.Contains(text, ": *"):
		problem += "; quote text that starts with *"
	}
	return line, problem
}

func (p *parser) expand(y *yaml.Node, depth int) *node {
	n := &node{line: y.Line, anchored: y.Anchor != ""}
	const overhead = 16 // so that empty nodes count too
	p.size += overhead + len(y.Value)
	if !p.failed && depth > maxDepth {
		p.failed = true
		p.report(y.Line, tooDeep)
	} else if !p.failed && p.size > maxSize {
		p.failed = true
		p.report(0, "with its aliases written out this is over 4 MiB, which is the limit")
	}
	if p.failed {
		return n
	}
	if y.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"},
		y.ShortTag()) {
		p.report(y.Line, fmt.Sprintf("the tag %s is not supported: write the value itself", quote(y.Tag)))
	}
	switch y.Kind {
	case yaml.AliasNode:
		n = p.expand(y.Alias, depth+1)
		n.line = y.Line
	case yaml.SequenceNode:
		n.kind = list
		for _, item := range y.Content {
			n.items = append(n.items, p.expand(item, depth+1))
		}
	case yaml.MappingNode:
		n.kind, n.fields = mapping, p.fields(y.Content, depth+1)
	default:
		n.text, n.quoted = y.Value, y.Style != 0 && y.ShortTag() == "!!str"
	}
	return n
}

// fields reads a mapping. Its own keys win over merged ones, and earlier merged
// ones over later.
func (p *parser) fields(content []*yaml.Node, depth int) []field {
	var fields []field
	var merged []*node
	lines := map[string]int{}
	for pair := range slices.Chunk(content, 2) {
		name, value := p.expand(pair[0], depth), p.expand(pair[1], depth)
		first, repeated := lines[name.text]
		switch {
		case p.failed:
			return nil
		case name.kind != scalar:
			p.report(name.line, "a key must be a name, not "+name.describe())
		case name.text == "<<" && !name.quoted && value.kind == list:
			merged = append(merged, value.items...)
		case name.text == "<<" && !name.quoted:
			merged = append(merged, value)
		case repeated:
			p.report(name.line, fmt.Sprintf("duplicate key %s: it is already on line %d", quote(name.text), first))
		default:
			lines[name.text] = name.line
			fields = append(fields, field{name.text, name.line, value})
		}
	}
	for _, m := range merged {
		if m.kind != mapping {
			p.report(m.line, "<< merges sections, not "+m.describe())
		}
		for _, f := range m.fields {
			if _, taken := lines[f.name]; !taken {
				lines[f.name] = f.line
				fields = append(fields, f)
			}
		}
	}
	return fields
}
