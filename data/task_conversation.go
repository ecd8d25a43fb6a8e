package data

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// userRequests finds what the user asks for in a conversation. A request runs over the user's turns until the agent
// acts on it, or in a chat without tools until the agent answers rather than asks. Greetings are no part of one,
// and a user turn that answers an action is an observation.
func (e *Episode) userRequests(f TaskFinder) (tasks []string) {
	var parts []string
	var first string
	finish := func() {
		if task := strings.Join(parts, TurnBreak); task != "" {
			tasks = append(tasks, task)
		}
		parts = nil
	}
	hasTools, listening, trained := e.UsesTools(), true, false
	for i, t := range e.Prompts() {
		switch text := strings.TrimSpace(t.Content); {
		case t.IsResponse():
			reply := t.isReply(hasTools)
			if !reply || !hasTools && !strings.HasSuffix(text, "?") {
				finish()
			}
			listening, trained = reply || tasks == nil, trained || t.Trained
		case t.Role == "user" && text != "" && listening:
			if first = cmp.Or(first, text); f.SmallTalk[text] || e.isSmallTalk(i) {
				continue
			}
			if !trained {
				tasks = nil // they were worked examples
			}
			if parts == nil || !f.Single {
				parts = append(parts, text)
			}
			listening = hasTools
		}
	}
	if finish(); tasks == nil && first != "" {
		return []string{first}
	}
	return tasks
}

// UsesTools reports whether the episode offers tools, or calls any.
func (e *Episode) UsesTools() bool {
	e = e.Whole()
	return e.Tools != nil || slices.ContainsFunc(e.Turns, func(t Turn) bool { return t.Calls() != nil })
}

// Replies reports, for each turn, whether it is a response that speaks to the user and does nothing.
func (e *Episode) Replies() []bool {
	e = e.Whole()
	replies, hasTools := make([]bool, len(e.Turns)), e.UsesTools()
	for i, t := range e.Turns {
		replies[i] = t.IsResponse() && t.isReply(hasTools)
	}
	return replies
}

// isReply tells prose from an action. Without tools a bare command has no mark, and is known by being short and no sentence.
func (t *Turn) isReply(hasTools bool) bool {
	const longestCommand = 12 // words
	at, marked := ActionIn(t.Content)
	text := t.Content[at.Start:at.End]
	switch last, _ := utf8.DecodeLastRuneInString(text); {
	case marked || t.Calls() != nil || strings.Contains(text, `"arguments"`):
		return false
	case hasTools || unicode.Is(unicode.Terminal_Punctuation, last):
		return true
	default:
		return !strings.ContainsRune("])}", last) && len(strings.Fields(text)) > longestCommand
	}
}

var (
	// Small talk has a pleasantry, and no other words than those that go with one.
	pleasantries = strings.Fields(`hi hello hey hiya howdy greetings morning afternoon evening thanks thank cheers bye goodbye ok okay yes yeah yep
		sure no nope great perfect fine alright all help question problem issue anyone anybody doing ahead hola días tardes gracias bonjour salut
		merci hallo tag morgen danke ciao grazie olá obrigado привет здравствуйте спасибо 你好 您好 谢谢 こんにちは ありがとう 안녕하세요`)
	fillers = strings.Fields(`there good day you so very much lot many please that thats s is it i m am need some can could would me with a an
		have ve got quick how are today here team support again go for now your something buenos buenas guten`)
	offersHelp = regexp.MustCompile(`(?i)\b(?:how (?:can|may) (?:i|we) (?:help|assist)|what can (?:i|we) (?:do for|help) you)\b[^.!]*$`)
)

// isSmallTalk reports whether a user turn asks for nothing: it has only a greeting's words, or the agent can only offer help.
func (e *Episode) isSmallTalk(i int) bool {
	words := strings.FieldsFunc(strings.ToLower(e.Turns[i].Content), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(fillers, word) })
	if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(pleasantries, word) }) {
		return true
	}
	const shortAnswer = 100 // bytes; a longer one has answered something first
	return i+1 < len(e.Turns) && len(e.Turns[i+1].Content) <= shortAnswer && e.Turns[i+1].IsResponse() &&
		offersHelp.MatchString(e.Turns[i+1].Content)
}

// FindSmallTalk finds greetings in any words and any language, among episodes whose tasks have been found. They are the
// turns that open several requests, after which the agent may call any of the tools that it calls elsewhere.
func FindSmallTalk(episodes []*Episode) map[string]bool {
	const enoughRows, mostRequests = 3, 0.6
	total, byTools, following := 0, map[string]int{}, map[string][]string{}
	for _, e := range episodes {
		if e.TaskSource != Guessed {
			continue
		}
		e = e.Whole()
		for _, r := range e.Requests() {
			tools, parts := e.toolsCalled(r), e.taskParts(r.Task)
			total, byTools[tools] = total+1, byTools[tools]+1
			for _, part := range parts[:len(parts)-1] {
				following[part] = append(following[part], tools)
			}
		}
	}
	smallTalk := map[string]bool{}
	for text, tools := range following {
		covered, distinct := 0, slices.Compact(slices.Sorted(slices.Values(tools)))
		for _, t := range distinct {
			covered += byTools[t]
		}
		if len(tools) >= enoughRows && len(distinct) > 1 && float64(covered) >= mostRequests*float64(total) {
			smallTalk[text] = true
		}
	}
	return smallTalk
}

func (e *Episode) toolsCalled(r Request) (names string) {
	for _, i := range r.Turns {
		names += strings.Join(functionNames(e.Turns[i].Calls()), " ")
	}
	return names
}
