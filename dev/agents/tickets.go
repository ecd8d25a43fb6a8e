package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

var (
	topics    = []string{"login", "payment", "delivery"}
	teams     = []string{"red", "blue", "green"}
	newTeams  = []string{"amber", "silver", "violet"}
	reorders  = [][]int{{0, 2, 1}, {1, 0, 2}, {2, 1, 0}, {1, 2, 0}, {2, 0, 1}}
	routeAsks = []string{"Route ticket %s.", "Please assign ticket %s.", "Ticket %s needs an owner."}
)

// ticketLogs are a router's, whose rules are the same throughout training, and others in two of the files.
func ticketLogs(seed uint64) logs {
	random := rand.New(rand.NewPCG(seed, 0))
	return logs{
		"new-teams":  generate(36, func(i int) conversation { return ticket(random, i, newTeams) }),
		"reassigned": generate(36, func(i int) conversation { return reassigned(random, i) }),
		"valid":      generate(36, func(i int) conversation { return ticket(random, i, teams) }),
		"train":      generate(160, func(i int) conversation { return ticket(random, i, teams) }),
	}
}

// ticket is a conversation with a router, whose system prompt says which of the teams takes each topic.
func ticket(random *rand.Rand, i int, teams []string) conversation {
	rules := "You route support tickets."
	for k, topic := range topics {
		rules += fmt.Sprintf(" Assign %s tickets to %s.", topic, teams[k])
	}
	topic, id := i%len(topics), strconv.Itoa(1000+random.IntN(9000))

	c := conversation{Tools: []object{tool("get_ticket", "id"), tool("assign", "id", "team")}}
	c.say("system", rules)
	c.say("user", fmt.Sprintf(pick(random, routeAsks), id))
	c.call("get_ticket", object{"id": id}, object{"topic": topics[topic]})
	c.call("assign", object{"id": id, "team": teams[topic]}, "ok")
	c.say("assistant", "Assigned.")
	return c
}

// reassigned is a ticket under rules that give its topic to another of the usual teams than in training.
func reassigned(random *rand.Rand, i int) conversation {
	for {
		if order := pick(random, reorders); order[i%len(topics)] != i%len(topics) {
			return ticket(random, i, []string{teams[order[0]], teams[order[1]], teams[order[2]]})
		}
	}
}
