package corpus

// Tasks lists the distinct tasks of the training rows.
func (c *Corpus) Tasks() []string { return Tasks(episodesOf(c.rows)) }

// Games lists what the training rows have in their game column.
func (c *Corpus) Games() (names []string) {
	for _, r := range c.rows {
		if name, _ := r.ColumnText("game"); name != "" {
			names = append(names, name)
		}
	}
	return names
}
