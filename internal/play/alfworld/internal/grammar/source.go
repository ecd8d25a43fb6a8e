package grammar

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// source is a grammar file, split into its parts but not yet compiled.
type source struct {
	rules   map[string]sourceRule
	actions map[string]sourceAction // by lower-case name
}

type sourceRule struct {
	line         int
	alternatives []struct{ Condition, RHS string }
}

type sourceAction struct {
	line               int
	template, feedback string
}

// scanner reads the file's outer syntax:
//
//	grammar :: """JSON""";
//	action NAME { template :: "..."; feedback :: "..."; grammar :: """JSON"""; }
type scanner struct {
	rest string
	line int
}

func (s *scanner) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", s.line, fmt.Sprintf(format, args...))
}

func (s *scanner) advance(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	s.line += strings.Count(taken, "\n")
	return taken
}

// run consumes the characters that are in a class.
func (s *scanner) run(in func(rune) bool) string {
	return s.advance(len(s.rest) - len(strings.TrimLeftFunc(s.rest, in)))
}

func (s *scanner) accept(token string) bool {
	s.run(unicode.IsSpace)
	if !strings.HasPrefix(s.rest, token) {
		return false
	}
	s.advance(len(token))
	return true
}

func (s *scanner) word() string {
	s.run(unicode.IsSpace)
	return s.run(func(r rune) bool { return r == '_' || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// value reads `:: "text";` and returns the line that the text starts on.
func (s *scanner) value() (text string, line int, err error) {
	if !s.accept("::") {
		return "", 0, s.errorf(`expected "::"`)
	}
	quote := `"""`
	if !s.accept(quote) {
		if quote = `"`; !s.accept(quote) {
			return "", 0, s.errorf("expected a quoted text")
		}
	}
	end := strings.Index(s.rest, quote)
	if end < 0 {
		return "", 0, s.errorf("this quotation is never closed")
	}
	line = s.line
	text = s.advance(end)
	if s.advance(len(quote)); !s.accept(";") {
		return "", 0, s.errorf(`expected ";"`)
	}
	return text, line, nil
}

func readSource(text string) (*source, error) {
	src := &source{rules: map[string]sourceRule{}, actions: map[string]sourceAction{}}
	s := &scanner{rest: text, line: 1}
	for {
		var err error
		switch word := s.word(); {
		case word == "grammar":
			err = src.readRules(s)
		case word == "action":
			err = src.readAction(s)
		case word == "" && s.rest == "":
			return src, nil
		default:
			err = s.errorf(`expected "grammar" or "action"`)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (src *source) readAction(s *scanner) error {
	name := strings.ToLower(s.word())
	if name == "" || !s.accept("{") {
		return s.errorf(`expected an action's name and "{"`)
	}
	action := sourceAction{line: s.line}
	for !s.accept("}") {
		var err error
		switch s.word() {
		case "template":
			action.template, _, err = s.value()
		case "feedback":
			action.feedback, _, err = s.value()
		case "grammar":
			err = src.readRules(s)
		default:
			err = s.errorf(`expected "template", "feedback", "grammar" or "}"`)
		}
		if err != nil {
			return err
		}
	}
	src.actions[name] = action
	return nil
}

// readRules merges one JSON block into the table, keeping each rule's line.
func (src *source) readRules(s *scanner) error {
	text, line, err := s.value()
	if err != nil {
		return err
	}
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal([]byte(text), new(json.RawMessage)), &syntax) {
		return fmt.Errorf("line %d: %w", line+strings.Count(text[:syntax.Offset], "\n"), syntax)
	}
	block := &scanner{rest: text, line: line}
	decoder := json.NewDecoder(strings.NewReader(text))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return block.errorf("expected a JSON object of rules")
	}
	for decoder.More() {
		name, _ := decoder.Token() // the syntax is known to be sound
		block.advance(int(decoder.InputOffset()) - (len(text) - len(block.rest)))
		rule := sourceRule{line: block.line}
		if decoder.Decode(&rule.alternatives) != nil {
			return block.errorf(`rule %q must be a list of {"condition": TEXT, "rhs": TEXT}`, name)
		}
		src.rules[fmt.Sprint(name)] = rule
	}
	return nil
}
