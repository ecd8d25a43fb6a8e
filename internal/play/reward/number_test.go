package reward

import (
	"math/big"
	"testing"
)

func TestTheStatedNumberIsFoundAsModelsWriteIt(t *testing.T) {
	for completion, want := range map[string]string{
		"18": "18", "007": "7", "010/2": "5", "-.5": "-1/2", "+3.": "3", "1e3": "1000", "1.5E-2": "3/200",
		"So 9 * 2 = 18.\n#### 1,234":                    "1234",
		"####1,234.50\r\n":                              "2469/2",
		"#### $18 per day\nI hope those 3 steps help.":  "18",
		"####\n**-7**":                                  "-7",
		"#### 3\nNo, wait.\n#### 4":                     "4",
		"#### 16 - 3 = 13":                              "13",
		"#### She makes 18 dollars.":                    "18",
		"#### Step 2: add\nThat makes 12":               "12",
		"#### 2. Add them\nThat makes 12":               "12",
		"#### Final answer\n12":                         "12",
		"It makes 12. ####":                             "12",
		"#### 1\n\\boxed{2}":                            "2",
		"\\boxed{1}\n#### 2":                            "2",
		`$\boxed{1{,}234}$ after 3 steps`:               "1234",
		`\boxed{\$1,\!000,\!000}`:                       "1000000",
		`\boxed{1\,000\,000}`:                           "1000000",
		`\boxed{\frac{3}{4}}`:                           "3/4",
		`\boxed{-\dfrac{3}{4}}`:                         "-3/4",
		`\boxed{\frac{-3}{4}}`:                          "-3/4",
		`\boxed{\tfrac12}`:                              "1/2",
		`\boxed{-1\frac{1}{2}}`:                         "-3/2",
		`\boxed{x = -5}`:                                "-5",
		`\boxed{18 \text{ dollars}}`:                    "18",
		`\boxed{\textbf{18}}`:                           "18",
		`\boxed{12\,\mathrm{cm}^2}`:                     "12",
		`\boxed{90^\circ}`:                              "90",
		`\boxed{1.5 \times 10^{3}}`:                     "1500",
		`<answer> 42 </answer> of 50`:                   "42",
		`<answer>\boxed{42}</answer>`:                   "42",
		"The answer is 18, since 9 * 2 makes it.":       "18",
		"**Answer:** $1,200.\nCheck: 600 + 600":         "1200",
		"The answer is 16 - 3 = 13. That took 2 steps.": "13",
		`The answer is $-\frac{1}{2}$.`:                 "-1/2",
		"It fell by 3 to −4 degrees.":                   "-4",
		"She lost -$5":                                  "-5",
		"It takes 10-5":                                 "5",
		"That leaves $118 000.":                         "118000",
		"答案：－１８":                                        "-18",
		"They are 1,2,3":                                "3",
		"It weighs 1,200kg":                             "1200",
		"It needs 2 1/2 cups.":                          "5/2",
		"The area is 12 cm^2 of CO2.":                   "12",
		"Let me see...7":                                "7",
		"答案是18。":                                        "18",
		"<think>\\boxed{1}\n#### 1</think>It is 2":      "2",
		"so \\boxed{1}, I think</think>\n\nIt is 2":     "2",
		"123456789012345678901234567890":                "123456789012345678901234567890",
		"<think>It is 18":                               "",
		"It is 18</think>":                              "",
		`3 steps give \boxed{18`:                        "",
		`\boxed{2\sqrt{3}}`:                             "",
		`\boxed{\sqrt{3}}`:                              "",
		`\boxed{2\pi}`:                                  "",
		`\boxed{2x}`:                                    "",
		`\boxed{x - 2}`:                                 "",
		`\boxed{5^2}`:                                   "",
		`\boxed{3, 4}`:                                  "",
		"#### 3 or 4":                                   "",
		"#### 1/0":                                      "",
		"I don't know":                                  "",
	} {
		got := ""
		if n, ok := statedNumber(conclusion(completion)); ok {
			got = n.value.RatString()
		}
		if got != want {
			t.Errorf("%q states %q, want %q", completion, got, want)
		}
	}
}

func TestNumbersAreEqualWithinRoundingOnly(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"18.00", "18"}: true, {"0.333333", "1/3"}: true, {"0.30000000000000004", "0.3"}: true, {"-0", "0"}: true,
		{"50%", "50"}: true, {"50%", "1/2"}: true, {"0.5", `50\%`}: true,
		{"0.33", "1/3"}: false, {"-18", "18"}: false, {"0.5%", "50%"}: false, {"0", "1e-9"}: false, {"1e-9", "0"}: false,
		{"1000000.5", "1000000"}: false, {"9007199254740993", "9007199254740992"}: false,
	} {
		a, okA := parseNumber(pair[0])
		b, okB := parseNumber(pair[1])
		if !okA || !okB || a.equals(b) != want {
			t.Errorf("%q: read %v and %v; want equal: %v", pair, okA, okB, want)
		}
	}
}

func FuzzStatedNumber(f *testing.F) {
	f.Add(`<answer>#### -1,234.5e3/2% \boxed{\frac12}`, int32(-7))
	f.Fuzz(func(t *testing.T, text string, n int32) {
		statedNumber(conclusion(text))
		want := big.NewRat(int64(n), 1)
		if got, ok := statedNumber(conclusion(text + "</think>\n#### " + want.RatString())); !ok || got.value.Cmp(want) != 0 {
			t.Errorf("got %v, want %v", got.value, want)
		}
	})
}
