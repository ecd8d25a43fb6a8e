package main

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// An intent is something that a hotel's guest asks for. status is the state in which a booking usually is then.
type intent struct {
	tool, status    string
	usual, reworded []string // # is the booking's number, and @ a city
}

var intents = []intent{
	{"cancel_booking", "upcoming",
		[]string{"Please cancel booking # in @.", "I can't come to @ after all, drop booking #.", "Cancel # for me, the one in @.",
			"I no longer need my @ room, booking #."},
		[]string{"Booking # has to be called off, my trip to @ fell through.", "Could you scrap # in @?",
			"About #: I would like a cancellation in @."}},
	{"extend_stay", "checked_in",
		[]string{"Please extend booking # in @.", "I want to stay in @ one more night, booking #.", "Add a night to #, the one in @.",
			"Can I keep my @ room longer? Booking #."},
		[]string{"Booking # should run an extra day, my work in @ goes on.", "Could you prolong # in @?",
			"About #: I would like an extension in @."}},
	{"send_invoice", "checked_out",
		[]string{"Please invoice booking # in @.", "I need the bill for my stay in @, booking #.",
			"Email me a receipt for #, the one in @.", "Send the invoice for my @ room, booking #."},
		[]string{"Booking # needs proof of payment, for my expenses in @.", "Could you mail the charges for # in @?",
			"About #: I would like a billing statement from @."}},
}

var (
	cities    = []string{"Lisbon", "Oslo", "Turin", "Graz", "Leeds", "Porto"}
	greetings = []string{"Hello", "Good evening!", "Is this the front desk?"}
)

// hotelLogs draws the training rows last, so that the shortcut leaves the other files as they are.
func hotelLogs(seed uint64, shortcut float64) logs {
	random := rand.New(rand.NewPCG(seed, 0))
	return logs{
		"conflict": generate(36, func(i int) conversation { return hotel(random, i, -1, false) }),
		"reworded": generate(36, func(i int) conversation { return hotel(random, i, -1, true) }),
		"valid":    generate(36, func(i int) conversation { return hotel(random, i, 1, false) }),
		"train":    generate(160, func(i int) conversation { return hotel(random, i, shortcut, false) }),
	}
}

// hotel is a front desk's conversation. With probability shortcut the booking's status is the usual one for the request,
// and otherwise any. A negative shortcut makes it never the usual one.
func hotel(random *rand.Rand, i int, shortcut float64, reworded bool) conversation {
	want, id := intents[i%len(intents)], strconv.Itoa(1000+random.IntN(9000))
	status, wordings := want.status, want.usual
	if shortcut < 0 {
		status = intents[(i+1+random.IntN(len(intents)-1))%len(intents)].status
	} else if random.Float64() >= shortcut {
		status = pick(random, intents).status
	}
	if reworded {
		wordings = want.reworded
	}

	c := conversation{Tools: []object{tool("get_booking", "id")}}
	for _, in := range intents {
		c.Tools = append(c.Tools, tool(in.tool, "id"))
	}
	c.say("system", "You work at a hotel's front desk. Look the booking up first.")
	if random.IntN(4) == 0 {
		c.say("user", pick(random, greetings))
		c.say("assistant", "Welcome. What do you need?")
	}
	c.say("user", strings.NewReplacer("#", id, "@", pick(random, cities)).Replace(pick(random, wordings)))
	c.call("get_booking", object{"id": id}, object{"status": status})
	c.call(want.tool, object{"id": id}, "ok")
	c.say("assistant", "That is done.")
	return c
}
