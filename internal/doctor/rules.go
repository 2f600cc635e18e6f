package doctor

// Rules lists the rules, the most often reported first.
func Rules() []*Rule {
	return []*Rule{
		gidRule(), deviceRule(), routeRule(), receiverRule(), mtuRule(), removalRule(), peerRule(), stuckRule(),
		limitsRule(), objectsRule(), guidRule(), timersRule(), linkRule(), gpuRule(), pkeyRule(), listenerRule(),
	}
}
