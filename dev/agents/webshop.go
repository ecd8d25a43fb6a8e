package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// A purchase is one of OpenManus-RL's recorded WebShop episodes (Apache-2.0). It opens with the rules and an "Ok.".
type purchase struct {
	Turns []struct {
		Text string `parquet:"value"`
	} `parquet:"conversations,list"`
}

// The episodes name no category, but an instruction for clothes or shoes says whose they are.
var clothing = regexp.MustCompile(`men's|boys'|girls'`)

// webshopLogs keeps what a CPU can afford of each episode: the search and the first two clicks, without the thoughts before them.
// The test scores only the clicks, since a search can be worded in many right ways.
// With holdOut, training has only clothes and shoes, and the test only the other categories.
func webshopLogs(shared string, holdOut bool) (logs, error) {
	const opening, steps, trained, tested = 2, 3, 48, 30
	path := filepath.Join(shared, "data", "webshop", "episodes.parquet")
	purchases, err := parquet.ReadFile[purchase](path)
	if err != nil {
		return nil, err
	}
	purchases = slices.DeleteFunc(purchases, func(p purchase) bool { return len(p.Turns) < opening+2*steps })
	if holdOut {
		worn := func(p purchase) bool { return clothing.MatchString(p.Turns[opening].Text) }
		clothes := slices.DeleteFunc(slices.Clone(purchases), func(p purchase) bool { return !worn(p) })
		purchases = slices.Concat(clothes[:min(trained, len(clothes))], slices.DeleteFunc(purchases, worn))
	}
	if len(purchases) < trained+tested {
		return nil, fmt.Errorf("%s has only %d episodes of %d steps", path, len(purchases), steps)
	}
	all := generate(trained+tested, func(i int) (c conversation) {
		turns := purchases[i].Turns
		c.say("system", turns[0].Text)
		for step := range slices.Chunk(turns[opening:][:2*steps], 2) {
			_, action, _ := strings.Cut(step[1].Text, "Action:")
			c.say("user", step[0].Text)
			c.say("assistant", strings.TrimSpace(action))
		}
		return c
	})
	for _, c := range all[trained:] {
		c.Messages[2]["weight"] = 0
	}
	return logs{"train": all[:trained], "test": all[trained:]}, nil
}
