// Package read makes episodes of the files that people keep their conversations and agent logs in.
//
// One rule holds throughout: nothing in a row that bears on what should be trained is ignored. A mask, a label or a reward
// is honoured, and where its meaning can't be known, the error names the key that settles it.
//
// Reading asks five questions in turn:
//
//  1. Which files hold the split? Package datafiles answers, and package table gives their records as JSON.
//  2. Where are the rows? One record may hold many (rows.go), and many records may make one (gather.go, traces.go, requests.go).
//  3. Which columns hold a row's turns? A conversation, a prompt and its completion, a list of steps, or text (layout.go).
//  4. What does each turn say, and is it trained? Other services' messages are first put in OpenAI's form (dialects.go),
//     and then read (messages.go, masks.go).
//  5. Is the row one to imitate? That can depend on all the others, so it is settled last (outcome.go, failed.go).
package read
