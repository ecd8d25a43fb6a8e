package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A department takes some of the calls to a hotel's switchboard, most of which come from one place.
type department struct {
	name, place string
	requests    []string // the first trainedRequests may be trained on
}

const (
	trainedDepartments = 6
	trainedRequests    = 7
)

var departments = []department{
	{"laundry", "corridor", []string{"My shirts need washing.", "Can you iron my suit?", "I have a stain on my dress.",
		"Please wash these towels.", "My trousers need pressing.", "I have a bag of dirty clothes.", "Can you dry my wet coat?",
		"My socks are dirty.", "Could someone wash my jeans?", "This blouse needs ironing."}},
	{"kitchen", "restaurant", []string{"I would like some soup.", "Can you cook me an omelette?", "Please send up a sandwich.",
		"I am hungry.", "We want dinner for two.", "Could I have toast and eggs?", "Please bake a birthday cake.",
		"A bowl of pasta, please.", "Can I order breakfast?", "My children want pizza."}},
	{"parking", "street", []string{"Where can I leave my car?", "I need a space for my van.", "Is the garage full?",
		"Please bring my car round.", "Another car is blocking mine.", "Can I park here overnight?", "I lost my garage ticket.",
		"Is there room for my motorbike?", "My car is stuck at the barrier.", "I need a spot for a truck."}},
	{"billing", "lobby", []string{"I was charged twice.", "Please send me an invoice.", "Can I pay by card?",
		"How much do I owe?", "I need a receipt.", "There is a mistake on my bill.", "I want a refund.",
		"What is this fee for?", "My payment did not go through.", "Can we split the cost?"}},
	{"spa", "pool", []string{"I would like a massage.", "Is the sauna open?", "Can I book a facial?",
		"I want to relax in a hot tub.", "Do you offer a manicure?", "Please book me a mud bath.", "When is the steam room free?",
		"My back could use a rub.", "Can I get a beauty treatment?", "I would like aromatherapy."}},
	{"repairs", "bedroom", []string{"The tap is leaking.", "My lamp is broken.", "The heating does not work.",
		"Please fix the television.", "The window will not close.", "The toilet is blocked.", "A chair has lost a leg.",
		"The shower is broken.", "Can someone fix the fan?", "The socket has stopped working."}},
	{"taxi", "entrance", []string{"Please call me a cab.", "I need a ride to the airport.", "Can a driver take me to the station?",
		"I want a lift into town.", "Book me a cab for six.", "Who can drive us to the theatre?", "I need a ride home.",
		"Get me a cab to the harbour.", "Can a driver pick me up?", "We need transport to the stadium."}},
	{"doctor", "gym", []string{"I have a fever.", "My son is ill.", "I have hurt my ankle.",
		"I need some medicine.", "My chest hurts.", "I feel sick and dizzy.", "My wife has a bad cough.",
		"I need a prescription.", "I have cut my hand.", "I have a terrible headache."}},
	{"luggage", "lift", []string{"Please carry my bags up.", "Can you store my suitcase?", "My trunk is too heavy.",
		"Where can I leave my backpack?", "Send a porter for my bags.", "My suitcase has not arrived.", "Please bring my baggage down.",
		"Can you keep my bags until five?", "I have three cases to move.", "Help me with my suitcases."}},
}

// switchboardLogs are prompts for GRPO, each with its answer. The last departments are offered in every prompt, and never
// right in training. There, four calls in five come from their department's own place. In the tests the place is random.
func switchboardLogs(seed uint64) logs {
	random := rand.New(rand.NewPCG(seed, 0))
	all := logs{}
	for i, d := range departments {
		for k, request := range d.requests {
			file, copies, shortcut := "train", 8, 0.8
			if i >= trainedDepartments {
				file, copies, shortcut = "held-out", 2, 0
			} else if k >= trainedRequests {
				file, copies, shortcut = "test", 3, 0
			}
			for range copies {
				place := d.place
				if random.Float64() >= shortcut {
					place = pick(random, departments).place
				}
				all[file] = append(all[file], phoneCall(random, request, place, d.name))
			}
		}
	}
	return all
}

func phoneCall(random *rand.Rand, request, place, answer string) conversation {
	var names []string
	for _, i := range random.Perm(len(departments)) {
		names = append(names, departments[i].name)
	}
	text := fmt.Sprintf("A guest calls from the %s: %s\nWho should help: %s?", place, request, strings.Join(names, ", "))
	// Left to open its own reply, SmolLM2 never comes to a department within a few tokens, and so is never rewarded.
	opening := object{"role": "assistant", "content": "Of those, the right department is"}
	return conversation{Prompt: []object{{"role": "user", "content": text}, opening}, Task: request, Answer: answer}
}
