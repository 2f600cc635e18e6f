package doctor

import (
	"fmt"
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
)

func receiverRule() rule {
	return rule{examine: examineReceivers, finds: []finding.ID{finding.ReceiverNotReady}}
}

func examineReceivers(h *host) {
	const what = "rising counters of RNR, retries, loss, flaps and pauses"
	if len(h.ports) > 0 && h.window.before == nil {
		h.skip(what, oneSample)
	} else if len(h.ports) > 0 {
		h.lacks(what, snapshot.SourceCounters)
	}
	for _, p := range h.ports {
		examineReceiver(p)
	}
}

func examineReceiver(p *port) {
	// Each event costs one pause of the RNR timer, which goes unnoticed among this many packets.
	const packetsPerEvent = 10_000
	h := p.host
	here := h.window.rose(p, driver.Counters(driver.NoReceivePosted)...)
	there := h.window.rose(p, driver.Counters(driver.RNRNAKReceived)...)
	spent := h.window.rose(p, driver.Counters(driver.RNRRetriesExceeded)...)
	events := slices.Concat(here, there, spent)
	if len(events) == 0 {
		return
	}
	traffic := h.window.traffic(p)
	o := observation{
		id: finding.ReceiverNotReady, severity: finding.Warning,
		summary:  fmt.Sprintf("A peer of %s has no receive posted for what is sent to it.", p),
		evidence: append(events.lines(), fmt.Sprintf("%s: %d packets in %s", p, traffic, h.window)),
	}
	if len(here) > 0 {
		o.variant, o.summary = "here", fmt.Sprintf("Messages arrive on %s for which no receive is posted.", p)
	}
	busy := p.carriesWork() || traffic > packetsPerRetry*events.total()
	still := p.stillEnds()
	switch {
	case len(spent) > 0:
		o.severity = severityIf(busy, finding.Warning, finding.Error)
		o.evidence = append(o.evidence, describe(filter(h.ends, func(e *end) bool { return e.on(p) && e.qpIn(ib.QPStateError) }))...)
	case events.total() <= traffic/packetsPerEvent, !events.repeated() && (busy || len(still) == 0):
		o.severity, o.fix = finding.Info, finding.FixRareErrors()
	case !busy && len(still) > 0:
		o.severity, o.evidence = finding.Error, append(o.evidence, describe(still)...)
	}
	p.report(o)
}
