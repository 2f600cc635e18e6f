package conn

import (
	"fmt"
	"net/netip"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
)

// CutMark makes the noticing phase exact, if it is written to the trace marker as the server is cut off.
const CutMark = "rdmascope: cut"

// OutagePhase is a stretch of an NFS/RDMA outage. All but the first come once for each attempt to reconnect.
type OutagePhase uint8

// The phases.
const (
	Noticing   OutagePhase = iota // the server is lost, until the client drops the connection
	Waiting                       // until the client starts an attempt
	Resolving                     // the address and the route
	Connecting                    // the handshake, until the transport is usable
	OutagePhases
)

func (p OutagePhase) String() string {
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

// Outage is the time in which an NFS/RDMA client had no usable connection to its server.
type Outage struct {
	Source *Source
	Server netip.AddrPort
	// Noticed is when the client dropped the connection, and Trigger why, if the trace shows it.
	Noticed time.Duration
	Trigger string
	// Phases are summed over the attempts. One that was not reached, or that the trace cannot show, is absent.
	Phases        [OutagePhases]opt.Value[time.Duration]
	NoticingBasis Basis
	// Attempts counts the tries to reconnect.
	Attempts int
	// Recovered is false if the trace ends first. The phases then run to its last event.
	Recovered bool
	// Inferred is set if several transports to the server reconnected at once, or a delay in jiffies had to be converted.
	Inferred bool

	lost, restored *End
	phase          OutagePhase
	since          time.Duration
	delayJiffies   uint64
	overRDMA       bool
}

// Lost is the connection that was dropped, or nil.
func (o *Outage) Lost() *Connection { return o.lost.Connection() }

// Restored is the connection that ended the outage, or nil.
func (o *Outage) Restored() *Connection { return o.restored.Connection() }

// Total is the sum of the phases that are known.
func (o *Outage) Total() (total time.Duration) {
	for _, d := range o.Phases {
		total += d.V
	}
	return total
}

// enter ends the current phase.
func (o *Outage) enter(next OutagePhase, now time.Duration) {
	if took, ok := event.Elapsed(o.since, now).Get(); ok {
		if delay := longestDelayWithin(o.delayJiffies, took); delay > 0 {
			o.Phases[Waiting].V += delay
			took, o.Inferred = took-delay, true
		}
		o.Phases[o.phase] = opt.Of(o.Phases[o.phase].V + took)
	}
	o.phase, o.since, o.delayJiffies = next, now, 0
}

// longestDelayWithin converts jiffies at the lowest usual tick rate that fits: a trace does not say the kernel's.
func longestDelayWithin(jiffies uint64, limit time.Duration) time.Duration {
	for _, hz := range []time.Duration{100, 250, 300, 1000} {
		if delay := time.Duration(uint32(jiffies)) * time.Second / hz; delay <= limit {
			return delay
		}
	}
	return limit
}

// outageTracker follows NFS/RDMA's events by server, which is all that they name.
type outageTracker struct {
	all []*Outage
	// keep is false in a live trace, which reports no outages and must not grow.
	keep        bool
	open        map[netip.AddrPort]*Outage
	closing     map[netip.AddrPort]bool // on purpose: the flushes that follow are no outage
	lastSuccess map[uint64]time.Duration
	triggers    map[int32]trigger // by thread
	cut         opt.Value[time.Duration]
}

// trigger is an event that makes the same thread force a disconnect next.
type trigger struct {
	text           string
	server         netip.AddrPort
	retriesRanOut  bool
	sinceSucceeded opt.Value[time.Duration]
}

func newOutageTracker() outageTracker {
	return outageTracker{
		keep: true, open: map[netip.AddrPort]*Outage{}, closing: map[netip.AddrPort]bool{},
		lastSuccess: map[uint64]time.Duration{}, triggers: map[int32]trigger{},
	}
}

func (t *tracker) followOutage(e *event.Event) {
	x := &t.outages
	if !x.keep {
		return
	}
	switch o := x.open[e.Dst]; {
	case e.Kind == event.Marker && e.Text == CutMark:
		x.cut = opt.Of(e.Time)
	case e.Kind.Layout() == event.LayoutCompletion:
		x.noteCompletion(e)
	case o != nil:
		t.advance(o, e)
	case e.Kind == event.RPCDisconnectForce && !x.closing[e.Dst]:
		t.beginOutage(e)
	case e.Kind == event.RPCDisconnectAuto, e.Kind == event.RPCRDMADisconnect:
		x.closing[e.Dst] = true
	case e.Kind == event.RPCRDMAConnect && e.Int(event.Result) == 0:
		x.closing[e.Dst] = false
	case e.Kind == event.CMDisconnect:
		if _, usedByNFS := x.closing[e.Dst]; usedByNFS {
			x.closing[e.Dst] = true
		}
	case e.Kind == event.CMEventHandler:
		if which := ib.CMEvent(e.Int(event.CMEvent)); which == ib.EventDisconnected || which == ib.EventDeviceRemoval || which == ib.EventAddrChange {
			x.triggers[e.Task.PID] = trigger{text: "the rdma_cm event " + which.String(), server: e.Dst}
		}
	}
}

func (x *outageTracker) noteCompletion(e *event.Event) {
	switch cq, status := e.Uint(event.CQID), ib.WCStatus(e.Uint(event.WCStatus)); status {
	case ib.WCSuccess:
		x.lastSuccess[cq] = e.Time
	case ib.WCFlushed:
	default:
		cause := trigger{text: fmt.Sprintf("completion status %d, %s", status, status), retriesRanOut: status == ib.WCRetryExceeded}
		if last, ok := x.lastSuccess[cq]; ok && e.Has(event.CQID) && cause.retriesRanOut {
			cause.sinceSucceeded = event.Elapsed(last, e.Time)
		}
		x.triggers[e.Task.PID] = cause
	}
}

func (t *tracker) beginOutage(e *event.Event) {
	x := &t.outages
	cause := x.triggers[e.Task.PID]
	if delete(x.triggers, e.Task.PID); cause.server.IsValid() && cause.server != e.Dst {
		cause = trigger{}
	}
	o := &Outage{Source: t.source, Server: e.Dst, Noticed: e.Time, Trigger: cause.text, phase: Waiting, since: e.Time, overRDMA: cause.text != ""}
	o.lost, o.Inferred = t.transportEnd(e.Dst)
	switch {
	case x.cut.OK:
		o.Phases[Noticing], o.NoticingBasis = event.Elapsed(x.cut.V, e.Time), BasisMark
	case cause.sinceSucceeded.OK:
		o.Phases[Noticing], o.NoticingBasis = cause.sinceSucceeded, BasisLastAnswer
	case cause.retriesRanOut && o.lost != nil && o.lost.QP != nil:
		if nominal := o.lost.QP.Settings.Detection(""); nominal.OK && nominal.V != ib.Forever {
			o.Phases[Noticing], o.NoticingBasis = nominal, BasisNominal
		}
	}
	x.cut, x.open[e.Dst], x.all = opt.Value[time.Duration]{}, o, append(x.all, o)
}

func (t *tracker) advance(o *Outage, e *event.Event) {
	switch e.Kind {
	case event.RPCRDMADisconnect:
		o.overRDMA = true
	case event.RPCRDMAScheduleConnect:
		o.Inferred = o.Inferred || o.phase == Connecting
		o.enter(Resolving, e.Time)
		o.Attempts, o.delayJiffies, o.overRDMA = o.Attempts+1, e.Uint(event.DelayJiffies), true
	case event.CMDestroy:
		if local := e.Src.Addr(); o.phase == Resolving && (!local.IsValid() || local.IsUnspecified()) {
			o.enter(Waiting, e.Time) // the client tired of waiting for the address
		}
	case event.CMEventHandler:
		switch which := ib.CMEvent(e.Int(event.CMEvent)); {
		case o.phase != Resolving:
		case which == ib.EventRouteResolved:
			o.enter(Connecting, e.Time)
		case which == ib.EventAddrError, which == ib.EventRouteError:
			o.enter(Waiting, e.Time)
		}
	case event.RPCRDMAConnect:
		if o.phase == Resolving { // rdma_cm was not traced, so the two cannot be told apart
			o.phase, o.Inferred = Connecting, true
		}
		if o.enter(Waiting, e.Time); e.Int(event.Result) == 0 {
			o.restored, _ = t.transportEnd(e.Dst)
			o.Recovered, t.outages.closing[e.Dst] = true, false
			delete(t.outages.open, e.Dst)
		}
	}
}

// finish lists the outages. A transport over TCP forces disconnects too, and is left out.
func (x *outageTracker) finish(last time.Duration) (outages []*Outage) {
	for _, o := range x.all {
		if !o.overRDMA {
			continue
		}
		if !o.Recovered {
			o.enter(Waiting, last)
		}
		outages = append(outages, o)
	}
	return outages
}
