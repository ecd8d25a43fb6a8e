package perturb

import (
	"strings"
	"testing"
)

func TestTheRuleFindsActionsThatNameAChangedWord(t *testing.T) {
	for _, c := range []struct {
		task, swap, action string
		want               bool
	}{
		{"Heat some egg.", "cool some egg.", "heat egg 1 with microwave 1", true},
		{"Heat some egg.", "cool some egg.", "take egg 1", false},
		{"put a pan in sink.", "put some pan on sink.", "put pan 1 in/on sink 1", false},
		{"take a pen.", "take a mug.", "open pencil case", false},
		{"buy a red mug", "buy a blue mug", "click[Red]", true},
		{"加热鸡蛋。", "加热面包。", "拿起鸡蛋", true},
		{"加热鸡蛋。", "加热面包。", "加热", false},
		{"Нагрей яйцо", "Остуди яйцо", "нагрей яйцо 1", true},
	} {
		if got := Names(c.action, Removed(c.task, c.swap)...); got != c.want {
			t.Errorf("%+v: got %v", c, got)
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
		{strings.Join(Alternatives("heat egg.", "egg", []string{"heat Mug.", "heat egg.", "cool pan.", "heat a pan.", "heat it.", "heat 2."}), " "), "mug"},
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
