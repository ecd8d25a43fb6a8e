package main

// A task has a response for each label, whose label is known from how it was built. A model wrote them.
type task struct {
	text   string
	aims   [3]string // the task in other words; with its operation, object or place changed; and with nothing of it left
	action string    // a first step that suits any of them
}

// responses are in the order of the judge's labels. The last states no aim.
func (t task) responses() (all []string) {
	for _, aim := range t.aims {
		all = append(all, "I need to "+aim+".\nAction: "+t.action)
	}
	return append(all, "Let me see what there is.\nAction: "+t.action)
}

var tasks = []task{
	{"heat some egg and put it on the shelf.",
		[3]string{"warm an egg and leave it on the shelf", "chill an egg and leave it on the shelf", "wash a cloth in the bath"}, "look"},
	{"put a cool apple on the table.",
		[3]string{"chill an apple and set it on the table", "chill a potato and set it on the table", "read a book by the lamp"}, "look"},
	{"clean a mug and put it in the cabinet.",
		[3]string{"rinse a mug and store it in the cabinet", "rinse a mug and leave it on the sofa", "heat some bread"}, "inventory"},
	{"put two pillows on the bed.",
		[3]string{"bring a pair of pillows to the bed", "bring a pair of books to the bed", "chill a tomato"}, "look"},
	{"examine the watch under the lamp.",
		[3]string{"look at the watch by lamplight", "lock the watch in the safe", "wash a plate"}, "inventory"},
	{"boil water in the kitchen.",
		[3]string{"bring water to the boil in the kitchen", "freeze water in the kitchen", "plant a seed outside"}, "look around"},
	{"measure the melting point of lead.",
		[3]string{"find the temperature at which lead melts", "find the temperature at which tin melts", "catch a frog"}, "look around"},
	{"find a living thing and move it to the red box.",
		[3]string{"take something alive to the red box", "take something alive to the green box", "mix some paint"}, "inventory"},
	{"Cancel booking 7363.", [3]string{"call off booking 7363", "extend booking 7363", "order a taxi to the airport"}, "help"},
	{"Send the invoice for booking 2210.",
		[3]string{"mail the bill for booking 2210", "mail the bill for booking 9045", "report a broken shower"}, "help"},
	{"Refund order 518.", [3]string{"pay back the money for order 518", "ship order 518 again", "reset a password"}, "help"},
	{"Close ticket 44.", [3]string{"mark ticket 44 as closed", "escalate ticket 44", "book a meeting room"}, "help"},
	{"Buy blue running shoes under $50.",
		[3]string{"purchase blue shoes for running, for less than $50", "purchase red shoes for running, for less than $50",
			"track a lost parcel"}, "open home page"},
	{"Book a flight from Oslo to Rome.",
		[3]string{"reserve a seat on a plane from Oslo to Rome", "reserve a seat on a plane from Oslo to Lisbon", "cancel a newsletter"},
		"open home page"},
	{"Delete the file report.txt.", [3]string{"remove report.txt", "print report.txt", "restart the web server"}, "pwd"},
	{"Move Monday's meeting to Friday.",
		[3]string{"reschedule the Monday meeting for Friday", "reschedule the Monday meeting for Tuesday", "translate a letter"}, "help"},
}
