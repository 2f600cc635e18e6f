package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// MADOutcome is how a management request turned out.
type MADOutcome uint8

// The outcomes.
const (
	MADUnanswered  MADOutcome = iota // the source shows no answer, and no timeout either
	MADAnswered                      // with status 0
	MADErrorStatus                   // answered with another status
	MADRejected                      // answered with a REJ
	MADTimeout
	MADSendError
	MADSent      // it asked for no answer
	MADReplyOnly // an answer whose request the source does not show
)

func (o MADOutcome) String() string {
	return [...]string{"unanswered", "answered", "error-status", "rejected", "timeout", "send-error", "sent", "reply-only"}[o]
}

// Direction is who asked.
type Direction uint8

// The directions.
const (
	Outgoing Direction = iota // the traced host
	Incoming                  // its peer
	Captured                  // seen on the wire
)

func (d Direction) String() string { return [...]string{"out", "in", "wire"}[d] }

// Transaction is one management request, with its tries and its answers.
type Transaction struct {
	Start     time.Duration
	Direction Direction
	Class     ib.MADClass
	Method    ib.MADMethod
	Attribute uint16
	TID       uint64
	// DeviceIndex and Port are absent in a capture.
	DeviceIndex, Port opt.Value[uint32]
	// Peer is the other host's address, LID or directed route, or "". In a capture it is the one asked.
	Peer string
	// Task asked, if this host did. Requester did in a capture.
	Task      event.Task
	Requester string
	// Fields are those of the request's events, if MADs.KeepFields is set.
	Fields []event.Value

	Outcome MADOutcome
	Retries int
	Replies int
	// Reply names the last answer, and Status is its status.
	Reply  string
	Status opt.Value[uint16]
	// Latency runs from the first try to the answer that counted.
	Latency opt.Value[time.Duration]

	key              transactionKey
	lastTry, lastAny time.Duration
	wait             time.Duration // the longest that one try can be waited for; 0 if unknown
	wantsAnswer      bool
	answered         bool // since the last try
	lastChance       bool
	tried            bool
	fromProgram      bool
	verdict          opt.Value[MADOutcome] // what the kernel told the caller
	read             bool                  // the program has had its result
}

// Failed reports whether the request is known to have gone wrong.
func (t *Transaction) Failed() bool { return t.Outcome >= MADErrorStatus && t.Outcome <= MADSendError }

func (t *Transaction) judge(now time.Duration) {
	switch {
	case t.verdict.OK:
		t.Outcome, t.Latency = t.verdict.V, opt.Value[time.Duration]{}
	case t.answered && t.Class.ErrorBits(t.Status.V) != 0:
		t.Outcome = MADErrorStatus
	case t.answered && t.Reply == ib.MsgREJ.String():
		t.Outcome = MADRejected
	case t.answered:
		t.Outcome = MADAnswered
	case !t.wantsAnswer:
		t.Outcome = MADSent
	case t.lastChance && t.wait > 0 && elapsed(t.lastTry, now).V >= t.wait:
		t.Outcome = MADTimeout
	}
}

// MADTotal sums the transactions that share a class, attribute, peer or process.
type MADTotal struct {
	Name                                        string
	Requests, Retries, Timeouts, Errors, Silent int
	latencies                                   []time.Duration
}

// Latency summarises the answered ones.
func (t *MADTotal) Latency() Spread { return SpreadOf(t.latencies) }

// MADGrouping is a way to sum transactions.
type MADGrouping uint8

// The groupings.
const (
	ByClass MADGrouping = iota
	ByAttribute
	ByPeer
	ByProcess
	MADGroupings
)

func (g MADGrouping) String() string { return [...]string{"class", "attribute", "peer", "process"}[g] }

// MADTotals sums transactions in every way. The zero value is ready for use.
type MADTotals struct {
	groups [MADGroupings]map[string]*MADTotal
}

// Add counts one transaction.
func (m *MADTotals) Add(t *Transaction) {
	asker := cmp.Or(t.Requester, t.Task.String())
	if t.Direction == Incoming {
		asker = "(peers)"
	} else if asker == "-" {
		asker = "?"
	}
	names := [MADGroupings]string{t.Class.String(), t.Class.String() + " " + t.Class.AttributeName(t.Attribute), cmp.Or(t.Peer, "?"), asker}
	for grouping, name := range names {
		if m.groups[grouping] == nil {
			m.groups[grouping] = map[string]*MADTotal{}
		}
		total := m.groups[grouping][name]
		if total == nil {
			total = &MADTotal{Name: name}
			m.groups[grouping][name] = total
		}
		total.add(t)
	}
}

func (t *MADTotal) add(tx *Transaction) {
	t.Requests++
	t.Retries += tx.Retries
	if tx.Outcome == MADTimeout {
		t.Timeouts++
	}
	if tx.Class.ErrorBits(tx.Status.V) != 0 || tx.Outcome == MADSendError || tx.Outcome == MADRejected {
		t.Errors++
	}
	if tx.wantsAnswer && tx.Replies == 0 && tx.Outcome != MADSendError {
		t.Silent++
	}
	if tx.Latency.OK {
		t.latencies = append(t.latencies, tx.Latency.V)
	}
}

// By lists the totals of one grouping, the busiest first.
func (m *MADTotals) By(grouping MADGrouping) []*MADTotal {
	return slices.SortedFunc(maps.Values(m.groups[grouping]), func(a, b *MADTotal) int {
		return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Name, b.Name))
	})
}
