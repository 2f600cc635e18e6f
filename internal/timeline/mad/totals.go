package mad

import (
	"cmp"
	"maps"
	"slices"

	"rdmascope/internal/event"
)

// Total sums the transactions that share a class, attribute, peer or process.
type Total struct {
	Name                                        string
	Requests, Retries, Timeouts, Errors, Silent int
	latencies                                   latencies
}

// Latency summarises the answered ones.
func (t *Total) Latency() event.Spread { return t.latencies.spread() }

// Grouping is a way to sum transactions.
type Grouping uint8

// The groupings.
const (
	ByClass Grouping = iota
	ByAttribute
	ByPeer
	ByProcess
	Groupings
)

func (g Grouping) String() string { return [...]string{"class", "attribute", "peer", "process"}[g] }

const (
	// maxNames is above the number of LIDs in a subnet. Further peers or processes are summed as otherNames.
	maxNames   = 1 << 16
	otherNames = "(others)"
)

// Totals sums transactions in every way. The zero value is ready for use.
type Totals struct {
	groups [Groupings]map[string]*Total
}

// Add counts one transaction.
func (m *Totals) Add(t *Transaction) {
	asker := cmp.Or(t.Requester, t.Task.String())
	if t.Direction == Incoming {
		asker = "(peers)"
	} else if asker == "-" {
		asker = "?"
	}
	names := [Groupings]string{t.Class.String(), t.Class.String() + " " + t.Class.AttributeName(t.Attribute), cmp.Or(t.Peer, "?"), asker}
	for grouping, name := range names {
		if m.groups[grouping] == nil {
			m.groups[grouping] = map[string]*Total{}
		}
		total := m.groups[grouping][name]
		if total == nil && len(m.groups[grouping]) >= maxNames {
			name = otherNames
			total = m.groups[grouping][name]
		}
		if total == nil {
			total = &Total{Name: name}
			m.groups[grouping][name] = total
		}
		total.add(t)
	}
}

func (t *Total) add(tx *Transaction) {
	t.Requests++
	t.Retries += tx.Retries
	if tx.Outcome == TimedOut {
		t.Timeouts++
	}
	if tx.Class.ErrorBits(tx.Status.V) != 0 || tx.Outcome == SendError || tx.Outcome == Rejected {
		t.Errors++
	}
	if tx.wantsAnswer && tx.Replies == 0 && tx.Outcome != SendError {
		t.Silent++
	}
	if tx.Latency.OK {
		t.latencies.add(tx.Latency.V)
	}
}

// By lists the totals of one grouping, the busiest first.
func (m *Totals) By(grouping Grouping) []*Total {
	return slices.SortedFunc(maps.Values(m.groups[grouping]), func(a, b *Total) int {
		return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Name, b.Name))
	})
}
