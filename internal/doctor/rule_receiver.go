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
		here := h.window.rose(p, driver.Counters(driver.NoReceivePosted)...)
		there := h.window.rose(p, driver.Counters(driver.RNRNAKReceived)...)
		spent := h.window.rose(p, driver.Counters(driver.RNRRetriesExceeded)...)
		if len(here)+len(there)+len(spent) == 0 {
			continue
		}
		users := filter(h.ends, func(e *end) bool { return e.on(p) && e.qpIn(ib.QPStateRTS) })
		o := observation{
			id: finding.ReceiverNotReady, subject: p.String(), device: p.device.Name,
			severity: severityIf(len(spent) > 0 || len(users) > 0 && len(filter(users, (*end).moved)) == 0, finding.Error, finding.Warning),
			summary:  fmt.Sprintf("A peer of %s has no receive posted for what is sent to it.", p),
			evidence: append(slices.Concat(here, there, spent).lines(), describe(users)...),
		}
		if len(here) > 0 {
			o.variant, o.summary = "here", fmt.Sprintf("Messages arrive on %s for which no receive is posted.", p)
		}
		h.found(o)
	}
}
