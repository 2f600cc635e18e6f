// Package outage finds the times in which a storage client had no usable connection to its server, and splits each
// into phases. Each protocol has a tracker in a file of its own, and a line in Finder.Observe.
package outage

import (
	"net/netip"
	"slices"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/opt"
	"rdmascope/internal/timeline/conn"
)

// CutMark makes the noticing phase exact, if it is written to the trace marker as the server is cut off.
const CutMark = "rdmascope: cut"

// Phase is a stretch of an outage. All but the first come once for each attempt to reconnect.
type Phase uint8

// The phases, and their number.
const (
	Noticing   Phase = iota // from the loss of the server until the client drops the connection
	Waiting                 // until the client starts an attempt
	Resolving               // the address and the route
	Connecting              // the handshake, until the transport is usable
	Phases
)

func (p Phase) String() string {
	return [...]string{"noticing", "waiting", "resolving", "connecting"}[p]
}

// Basis says how the length of the noticing phase is known, since no event marks its start.
type Basis string

// The bases, the best first.
const (
	BasisMark       Basis = "mark"         // from CutMark
	BasisLastAnswer Basis = "last-success" // from the last completion that succeeded: an upper bound
	BasisNominal    Basis = "nominal"      // computed from the QP's settings
	BasisNone       Basis = ""
)

// Outage is the time in which a client had no usable connection to its server.
type Outage struct {
	Source *conn.Source
	Server netip.AddrPort
	// Noticed is when the client dropped the connection, and Trigger why, if the trace shows it.
	Noticed time.Duration
	Trigger string
	// Phases are summed over the attempts. One that was not reached, or that the trace cannot show, is absent.
	Phases        [Phases]opt.Value[time.Duration]
	NoticingBasis Basis
	// Attempts counts the tries to reconnect.
	Attempts int
	// Recovered is false if the trace ends first. The phases then run to its last event.
	Recovered bool
	// Inferred is set if several transports to the server reconnected at once, or a delay in jiffies had to be converted.
	Inferred bool

	lost, restored *conn.End
}

// Lost is the connection that was dropped, or nil.
func (o *Outage) Lost() *conn.Connection { return o.lost.Connection() }

// Restored is the connection that ended the outage, or nil.
func (o *Outage) Restored() *conn.Connection { return o.restored.Connection() }

// Total is the sum of the phases that are known.
func (o *Outage) Total() (total time.Duration) {
	for _, d := range o.Phases {
		total += d.V
	}
	return total
}

// Matches reports whether the outage passes a filter, by its server or the connection before or after it.
func (o *Outage) Matches(f conn.Filter) bool {
	f.Failed = false // every outage is a failure
	return slices.ContainsFunc([]*conn.Connection{{Server: o.Server}, o.Lost(), o.Restored()}, func(c *conn.Connection) bool {
		return c != nil && f.Matches(c)
	})
}

// tracker follows one protocol in one source.
type tracker interface {
	add(*event.Event)
	finish() []*Outage
}

// Finder finds outages in the events that a conn.Builder reads. The zero value is ready for use.
type Finder struct {
	trackers []tracker
}

// Observe starts on a source. It is for conn.Builder's field of that name.
func (f *Finder) Observe(source *conn.Progress) event.Sink {
	trackers := []tracker{newNFSTracker(source)}
	f.trackers = append(f.trackers, trackers...)
	return func(e *event.Event) {
		for _, t := range trackers {
			t.add(e)
		}
	}
}

// Finish lists the outages, source by source.
func (f *Finder) Finish() []*Outage {
	var outages []*Outage
	for _, t := range f.trackers {
		outages = append(outages, t.finish()...)
	}
	return outages
}
