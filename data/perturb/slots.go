package perturb

// slots holds what the data shows of each argument of each tool, which one call alone can't.
type slots map[[2]string]*slot // by tools and key

type slot struct {
	uses    int
	values  map[string]int
	besides map[string]map[string]int // a call's quoted values -> the values that this argument has with them

	choice  bool // it has so few values that a task picks among them, as between on and off
	derived bool // it follows from the call's quoted values
}

func (s slots) add(a action) {
	var quotes string
	for _, argument := range a.arguments {
		if argument.origin == quoted {
			quotes += argument.value + "\n"
		}
	}
	for _, argument := range a.arguments {
		key := [2]string{a.toolNames(), argument.key}
		if s[key] == nil {
			s[key] = &slot{values: map[string]int{}, besides: map[string]map[string]int{}}
		}
		one := s[key]
		one.uses++
		if one.values[argument.value]++; quotes == "" || argument.origin != chosen {
			continue
		}
		if one.besides[quotes] == nil {
			one.besides[quotes] = map[string]int{}
		}
		one.besides[quotes][argument.value]++
	}
}

// settle comes after the last add.
func (s slots) settle() {
	const fewValues, enoughRepeats = 3, 4
	for _, one := range s {
		one.choice = len(one.values) <= fewValues && one.uses >= enoughToSay
		repeats, constant := 0, len(one.values) > 1
		for _, values := range one.besides {
			constant = constant && len(values) == 1
			for _, n := range values {
				repeats += n - 1
			}
		}
		one.derived = constant && repeats >= enoughRepeats && len(one.besides) > fewValues
	}
}

// correct changes the origins of an action's values, where the data as a whole knows better.
func (s slots) correct(a action) {
	for i, argument := range a.arguments {
		switch one := s[[2]string{a.toolNames(), argument.key}]; {
		case one == nil:
		case one.derived && argument.origin == chosen:
			a.arguments[i].origin = derived
		case one.choice && argument.origin != observed && !isID(argument.value):
			a.arguments[i].origin = chosen
		}
	}
}

// recurs reports whether more than one step gives an argument that value.
func (s slots) recurs(a action, argument argument) bool {
	one := s[[2]string{a.toolNames(), argument.key}]
	return one != nil && one.values[argument.value] > 1
}
