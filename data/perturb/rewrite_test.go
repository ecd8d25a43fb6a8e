package perturb

import (
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	for task, want := range map[string]string{
		"Learn C#":       "learn|c#",
		"dim it to 50%.": "dim|it|to|50%",
		"把 2个USB杯子，加热。":  "把|2|个|usb|杯|子|，|加|热",
		"カップを温める":        "カ|ッ|プ|を|温|め|る",
		"ต้มน้ำ\u200bชา": "ต้|ม|น้|ำ|ช|า",
		"컵을 데워라":         "컵을|데워라",
		"ΟΔΟΣ οδος":      "οδοσ|οδοσ",
		"bad \xff byte":  "bad|\xff|byte",
	} {
		if got := strings.Join(splitWords(task), "|"); got != want {
			t.Errorf("Words(%q) = %q, want %q", task, got, want)
		}
	}
}

func TestRewrites(t *testing.T) {
	actions := []string{"go fridge", "take egg", "heat egg", "put egg shelf"}
	for _, c := range [][2]string{
		{Drop("bring hot egg to shelf.", actions), "bring hot"},
		{Drop("Heat the egg.", actions), "Heat"},
		{Drop("book a cheap flight home", actions), "book cheap"},
		{Drop("请加热鸡蛋", []string{"鸡蛋"}), "请加热"},
		{Drop("the egg", actions), ""},
		{Contradict("heat egg"), "heat egg. But you must not do this: heat egg"},
		{Object("heat 1 egg and put it on the shelf.", append(actions, "go 1")), "egg"},
		{Object("What is the weather in Paris?", []string{`get_weather({"city":"Paris"})`}), "paris"},
		{Object("Which city has rain?", []string{"wait({})\n" + `find({"city":{"with":["city rain"]}})`}), "rain"},
		{Object("Cancel order A17.", []string{`cancel_order({"order_id":"A17"})`}), ""},
		{strings.Join(Alternatives("heat egg.", "egg", []string{"heat Mug.", "heat egg.", "cool pan.", "heat a pan.", "heat it.",
			"heat 2."}), " "), "mug"},
		{Object("tidy up", actions), ""},
		{Rename("Egg 1, an egg\xff; eggs, click[egg]", "egg", "mug"), "Mug 1, an mug\xff; eggs, click[mug]"},
		{Key(" Heat  an egg. "), Key("heat an egg")},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if aside, ok := strings.CutPrefix(Placebo("heat egg."), "heat egg. "); !ok || len(aside) < 10 {
		t.Errorf("the placebo adds %q", aside)
	}
}
