// Package doctor turns snapshots into findings. It reads nothing itself, so a live host, a dump and a test's fixture
// are judged alike. Each rule is one file, and one line in Rules.
package doctor

import (
	"net/netip"
	"slices"
	"time"

	"rdmascope/internal/collect"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/timeline/conn"
)

// Options narrows an examination.
type Options struct {
	// PID is the process whose view counts. Without it, that of the collector and of every user of a device does.
	PID uint32
	// Peer is an address to judge the path to. Its port may be 0.
	Peer netip.AddrPort
	// Ignore holds IDs of findings, and names of rules.
	Ignore []string
	// Recorded holds the QPs of a recording, with the settings that netlink does not give.
	Recorded []*conn.QP
}

// SampleGap is long enough for a resend at rdma_cm's usual ACK timeout, and for one after an RNR NAK.
const SampleGap = 800 * time.Millisecond

// Needs is what to collect. With less, the report says what it could not examine.
func Needs() collect.Options {
	return collect.Options{Parts: collect.Standard&^collect.KernelLog | collect.Queues, Kinds: snapshot.Kinds, Gap: SampleGap}
}

// Examine judges snapshots, and does not change them. Those of one host are its history, of which the newest is
// judged; if that has one sample, counters are compared with the snapshot before. Different hosts are compared.
func Examine(snapshots []*snapshot.Snapshot, options Options) *Report {
	e := newExam(snapshots, options)
	for _, rule := range Rules() {
		e.rule = rule
		for _, h := range e.hosts {
			if rule.examine != nil {
				rule.examine(h)
			}
		}
		if rule.compare != nil {
			rule.compare(e)
		}
	}
	return e.report()
}

// Rule is a family of findings with one subject.
type Rule struct {
	Number int
	// Name can be given to Options.Ignore.
	Name, Title string
	Kinds       []Kind
	// examine is called for each host, and then compare once.
	examine func(*host)
	compare func(*exam)
}

// Kind describes the findings of one ID.
type Kind struct {
	ID      ID
	Meaning string
	// noun is what a finding's subject is, for "and likewise 7 more ports".
	noun string
	// causes are the findings that explain this one where they are about the same thing, the likeliest first.
	causes []ID
}

// Knows reports whether a name is a finding's ID or a rule's name.
func Knows(name string) bool {
	return slices.ContainsFunc(Rules(), func(r *Rule) bool { return r.Name == name || r.kind(ID(name)) != nil })
}

func (r *Rule) kind(id ID) *Kind {
	if i := slices.IndexFunc(r.Kinds, func(k Kind) bool { return k.ID == id }); i >= 0 {
		return &r.Kinds[i]
	}
	return nil
}
