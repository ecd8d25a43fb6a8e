package alfworld

import (
	_ "embed"
	"strings"
)

//go:embed usual.txt
var usualText string

// usualPlaces maps a kind of object in ALFWorld to the kinds of receptacle where
// it is found, the likeliest per step of searching first. The table is counted on
// the training split alone; an integration test makes it, and checks that it still is.
func usualPlaces() map[string][]string {
	usual := map[string][]string{}
	for line := range strings.Lines(usualText) {
		kind, places, _ := strings.Cut(line, ":")
		usual[kind] = strings.Fields(places)
	}
	return usual
}
