package doctor

// Rules lists the rules, the most often reported first.
func Rules() []*Rule {
	return []*Rule{
		removalRule(),
	}
}
