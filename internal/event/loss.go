package event

import "rdmascope/internal/text"

// Loss counts dropped events.
type Loss struct {
	Events int64
	// AtLeast is set if the kernel left some gaps uncounted; each then counts as one.
	AtLeast bool
}

// Add adds another loss to this one.
func (l *Loss) Add(other Loss) {
	l.Events, l.AtLeast = l.Events+other.Events, l.AtLeast || other.AtLeast
}

// LossOf is what an event of Kind Lost stands for.
func LossOf(e *Event) Loss {
	return Loss{Events: max(1, int64(e.Uint(Count))), AtLeast: !e.Has(Count)}
}

// String says how many events were lost.
func (l Loss) String() string {
	sentence := text.Count(int(l.Events), "event") + " lost"
	if l.AtLeast {
		return "at least " + sentence
	}
	return sentence
}
