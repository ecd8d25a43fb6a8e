package reward

import (
	"math/big"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// A number is exact, so that long integers that differ in their last digit are not equal.
type number struct {
	value   *big.Rat
	percent bool
}

// equals lets 0.333333 stand for a third, and 50% for 50 or for 0.5.
func (n number) equals(want number) bool {
	return near(n.value, want.value) || near(n.share(), want.share())
}

func (n number) share() *big.Rat {
	if n.percent {
		return new(big.Rat).Quo(n.value, big.NewRat(100, 1))
	}
	return n.value
}

func near(got, want *big.Rat) bool {
	gap := new(big.Rat).Sub(got, want)
	relative := new(big.Rat).Mul(want, big.NewRat(1, 10_000))
	return gap.Abs(gap).Cmp(big.NewRat(1, 1_000_000)) < 0 && gap.Cmp(relative.Abs(relative)) <= 0
}

const (
	decimal = `(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)`
	numeral = `(?P<sign>[-+]?)(?:(?P<whole>\d+) (?P<over>\d+)/(?P<under>\d+)\b|` +
		`(?P<digits>` + decimal + `(?:[eE][-+]?\d{1,3}\b)?)(?: ?/ ?(?P<divisor>-?` + decimal + `))?)` +
		`(?P<percent> ?(?:%|percent\b))?`
	// A lone letter against the digits is algebra, as in 2x.
	unit = `(?:°\pL?|\pL{2,}|\p{Han}| +\pL+)(?:[\pL ,'/.()-]|\^\{?[23]\}?|[²³])*`
)

var (
	anyNumber  = regexp.MustCompile(numeral)
	onlyNumber = regexp.MustCompile(`^` + numeral + `(?:` + unit + `)?[.!。]?$`)
	announced  = regexp.MustCompile(`(?is).*\banswer(?: is\b|\s*[:=])[\s:]*([^\n]*?)(?:\. |\n|$)`)

	spacedThousands = regexp.MustCompile(`\b\d{1,3}(?: \d{3})+\b`)

	notation = strings.NewReplacer(
		`{,}`, ",", `,\!`, ",", `\!`, "", `\%`, "%", `\$`, "", "$", "", "€", "", "£", "", "¥", "", "₹", "", "**", "", "`", "",
		"−", "-", "–", "-", `\left`, "", `\right`, "", `\(`, "", `\)`, "", `\[`, "", `\]`, "", `\displaystyle`, "",
		`^{\circ}`, "°", `^\circ`, "°", `\approx`, "=", "≈", "=", `\ `, " ", `\;`, " ", "~", " ", "\u00a0", " ", "\r", "",
		`\,`, " ", "\u2009", " ", "\u202f", " ", "½", " 1/2", "¼", " 1/4", "¾", " 3/4",
	)
	// Each is applied in turn, after notation.
	rewrites = []struct {
		from *regexp.Regexp
		to   string
	}{
		{regexp.MustCompile(`\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}`), " $1"},
		{regexp.MustCompile(`\\[dt]?frac\s*(?:\{\s*([-\d.,]+)\s*\}|(\d))\s*(?:\{\s*([-\d.,]+)\s*\}|(\d))`), " $1$2/$3$4"},
		{regexp.MustCompile(`(\d) *(?:\\times|\\cdot|[×x*]) *10\^\{?([-+]?\d+)\}?`), "${1}e$2"},
		{regexp.MustCompile(`[ \t]+`), " "},
		{regexp.MustCompile(`(?m)(^ ?|[=:(] ?|\bis )- `), "$1-"},
	}
)

// plainly spells the numbers in text without LaTeX, Markdown or currency signs.
func plainly(text string) string {
	text = notation.Replace(width.Fold.String(text))
	for _, r := range rewrites {
		text = r.from.ReplaceAllString(text, r.to)
	}
	return spacedThousands.ReplaceAllStringFunc(text, func(digits string) string { return strings.ReplaceAll(digits, " ", ",") })
}

// result is the last side of an equation, or all of any other text.
func result(text string) string { return strings.TrimSpace(text[strings.LastIndexByte(text, '=')+1:]) }

// parseNumber reads text that is one number, with a unit at most. 2\sqrt{3} and "3 or 4" are none.
func parseNumber(text string) (number, bool) {
	return numberOf(onlyNumber.FindStringSubmatch(result(plainly(text))))
}

// statedNumber finds the number that a conclusion gives as its answer: the marked one, else the first after "the answer is", else the last.
func statedNumber(text string) (number, bool) {
	text, isMarked := marked(text)
	// A marked answer may be a sentence, but not a formula or a choice of numbers.
	if n, ok := parseNumber(text); ok || isMarked && (len(numbersIn(plainly(text))) != 1 || isFormula(text)) {
		return n, ok
	}
	text = plainly(text)
	if m := announced.FindStringSubmatch(text); m != nil {
		if found := numbersIn(result(m[1])); len(found) > 0 {
			return numberOf(found[0])
		}
	}
	if found := numbersIn(text); len(found) > 0 {
		return numberOf(found[len(found)-1])
	}
	return number{}, false
}

var formula = regexp.MustCompile(`[\\^+<>√π]|\d\pL|\pL ?[-*/] ?\d|\d ?[-*/] ?\pL`)

func isFormula(text string) bool { return formula.MatchString(plainly(text)) }

// numbersIn returns the matches of anyNumber in prose, where the - of 10-5 is no sign and the 2 of cm^2 or CO2 no number.
func numbersIn(text string) (found [][]string) {
	for _, at := range anyNumber.FindAllStringIndex(text, -1) {
		match := text[at[0]:at[1]]
		if before := text[max(0, at[0]-2):at[0]]; joined.MatchString(before) {
			if !strings.ContainsAny(match[:1], "-+.") || strings.Contains(before, "^") {
				continue
			}
			match = match[1:]
		}
		found = append(found, anyNumber.FindStringSubmatch(match))
	}
	return found
}

var joined = regexp.MustCompile(`(?:[\w)^.]|\^\{)$`)

// numberOf reads a match of numeral.
func numberOf(match []string) (n number, ok bool) {
	const longest = 1000 // a model that repeats one digit shouldn't cost quadratic time
	if match == nil || len(match[0]) > longest {
		return n, false
	}
	part := func(name string) string { return match[anyNumber.SubexpIndex(name)] }
	read := func(name string, missing int64) *big.Rat {
		if x, ok := new(big.Rat).SetString(strings.ReplaceAll(part(name), ",", "")); ok {
			return x
		}
		return big.NewRat(missing, 1)
	}
	over, under := read("digits", 0), read("divisor", 1)
	if part("whole") != "" {
		over, under = read("over", 0), read("under", 1)
	}
	if under.Sign() == 0 {
		return n, false
	}
	n = number{over.Add(over.Quo(over, under), read("whole", 0)), part("percent") != ""}
	if part("sign") == "-" {
		n.value.Neg(n.value)
	}
	return n, true
}
