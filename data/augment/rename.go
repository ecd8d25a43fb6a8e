package augment

import (
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/stats"
)

// The new names are real words, so that a pretrained model has the same cues for them as for a word that it meets only later.
const (
	// A verb comes with an appliance that suits it. None means to cool, which the paper holds out.
	newTreatments = `bake:oven blend:blender boil:boiler brew:brewer charge:charger chop:chopper coat:sprayer copy:copier crush:crusher cut:cutter
		drain:strainer drill:workbench dry:dryer dust:duster dye:vat fill:faucet filter:purifier fold:folder forge:anvil fry:fryer glaze:kiln grate:grater
		grill:barbecue grind:mill iron:press juice:juicer label:labeler measure:ruler melt:furnace mix:mixer pack:crate paint:easel peel:peeler polish:buffer
		print:printer pump:compressor rinse:shower roast:spit sand:sander scan:scanner seal:sealer sew:loom sharpen:grinder shred:shredder sift:sieve smoke:smoker
		soak:tub spin:centrifuge stamp:stamper steam:steamer test:tester toast:toaster trim:trimmer water:sprinkler wax:waxer weigh:scale weld:torch wrap:wrapper`
	newObjects = `acorn anchor badge balloon banana banner basket bead bell belt biscuit blanket bolt boot bracelet brick broom brush bucket button cable cake camera
		candy carrot chain chalk cherry clip coin comb compass cookie cork crayon crown cushion dice doll drum feather flag flute funnel garlic glove grape hammer
		hat helmet hook jacket jar kite ladder lantern leaf lemon magnet mango map marble mask medal melon nail napkin needle nut olive onion orange peach pear
		pebble pickle pipe pumpkin puppet radish ribbon ring rope sandal scarf screw shell shovel sock spade sponge stone ticket tile toy trumpet tulip turnip
		umbrella violin wallet walnut wheel whistle wrench`
)

// names are what words may be renamed to. Each is a word, or a verb and its appliance.
type names struct{ objects, treatments [][]string }

// namesAvoiding leaves out every word that a held-out task or action has.
func namesAvoiding(held []*data.Episode) names {
	var said strings.Builder
	for _, e := range held {
		said.WriteString(e.Task + "\n")
		for _, x := range e.Exchanges("") {
			said.WriteString(x.Action + "\n")
		}
	}
	taken := perturb.Vocabulary(said.String())
	read := func(list string) (free [][]string) {
		for _, entry := range strings.Fields(list) {
			if words := strings.Split(entry, ":"); !anyIn(taken, words) {
				free = append(free, words)
			}
		}
		return free
	}
	return names{read(newObjects), read(newTreatments)}
}

func anyIn(set map[string]bool, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return set[word] })
}

// Object is the word of an episode's task that renaming replaces, or "" if no action names one.
func Object(e *data.Episode) string {
	var actions []string
	for _, x := range e.Exchanges("") {
		actions = append(actions, x.Action)
	}
	return perturb.Object(e.Task, actions)
}

// newNames draws, for a row's object and for each treatment, words that its text lacks. Treatments that the task doesn't ask for
// are renamed too, or the one new appliance in the room would be the answer.
func (a *Augmenter) newNames(e *data.Episode, text string, epoch int) map[string]string {
	object := Object(e)
	if object == "" {
		return nil
	}
	renamed, taken := map[string]string{}, perturb.Vocabulary(text)
	rename := func(among [][]string, old ...[]string) {
		free := slices.DeleteFunc(slices.Clone(among), func(words []string) bool { return anyIn(taken, words) })
		for i, name := range stats.Pick(free, a.draw("name for "+old[0][0], e, epoch)) {
			taken[name] = true
			for _, word := range old[i] {
				renamed[word] = name
			}
		}
	}
	rename(a.names.objects, []string{object})
	if first, _, _ := strings.Cut(e.Task, then); a.Expert.Rewordings(first) != nil {
		for _, t := range a.Expert.Treatments() {
			rename(a.names.treatments, t.Verbs, t.Appliances)
		}
	}
	return renamed
}
