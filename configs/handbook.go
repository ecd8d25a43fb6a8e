package configs

import "cmp"

// mixture takes the Alignment Handbook's form of datasets.
func (l *loader) mixture(name string, s setting) {
	if s.isNull() && s.at.override > 0 {
		l.set("datasets", s.node, s.at)
	} else if s.kind != mapping && !s.isEmpty() {
		l.refuse(name, s, "list the data sets under datasets")
	}
	for _, f := range s.fields {
		switch f.name {
		case "datasets":
			for _, item := range f.value.items {
				renameMixtureItem(item)
			}
			fallthrough
		case "test_split_size":
			l.set(f.name, f.value, place{s.at.override, f.line})
		case "seed":
			l.ignore(name+".seed", "heed draws the test split itself")
		default:
			l.report(s.at, "%s has %s, which is not datasets, test_split_size or seed", name, quote(f.name))
		}
	}
}

// renameMixtureItem gives an item's fields TRL's names, and leaves out a weight of 1, which takes every row.
func renameMixtureItem(item *node) {
	var fields []field
	for _, f := range item.fields {
		if f.name != "weight" || !f.value.equals(&node{text: "1"}) {
			f.name = cmp.Or(map[string]string{"id": "path", "config": "name"}[f.name], f.name)
			fields = append(fields, f)
		}
	}
	item.fields = fields
}
