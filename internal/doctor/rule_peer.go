package doctor

import (
	"fmt"
	"net/netip"
	"slices"

	"rdmascope/internal/driver"
	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/text"
)

func peerRule() rule {
	return rule{examine: examinePeers, compare: pairConnections, finds: []finding.ID{finding.PeerUnresponsive, finding.QPError, finding.HalfOpen}}
}

func examinePeers(h *host) {
	h.lacksObjects("connections")
	failing := map[string]bool{}
	for _, p := range h.ports {
		failing[p.device.Name] = examineRetries(p) || failing[p.device.Name]
	}
	// A QP is in ERR for a moment in every disconnect, so one sample of it counts only where retries ran out.
	dead := h.byPeer(func(e *end) bool {
		return e.qpIn(ib.QPStateError) && (e.qpStays(ib.QPStateError) || failing[e.device]) && (e.id == nil || e.stays(ib.CMIDConnect))
	})
	for peer, ends := range dead.all {
		o := observation{
			id: finding.QPError, severity: finding.Error, subject: peer.String(), peer: peer, device: ends[0].device, evidence: describe(ends),
			summary: fmt.Sprintf("The QP has failed on %s to %s, which %s has not closed.", text.Count(len(ends), "connection"), peer, ownersOf(ends)),
		}
		if !peer.IsValid() {
			o.severity, o.subject, o.variant = finding.Warning, ends[0].device, "verbs"
			o.summary = fmt.Sprintf("%s keeps %s in state ERR.", ownersOf(ends), text.Count(len(ends), "QP"))
		}
		h.found(o)
	}
}

// receivesNothing reports whether the port counts the packets that it receives, and has had none. A send sequence
// number that moves then is only going over the same packets again.
func (p *port) receivesNothing() bool {
	return p.receivedCounters() != nil && p.host.recent.received(p) == 0
}

// examineRetries reports whether sends on the port get no answer.
func examineRetries(p *port) bool {
	h := p.host
	retries, spent := h.recent.rose(p, driver.Counters(driver.AckTimeout)...), h.window.rose(p, driver.Counters(driver.RetriesExceeded)...)
	if len(spent) == 0 && (len(retries) == 0 || len(h.recent.rose(p, driver.Counters(driver.RNRNAKReceived)...)) > 0) {
		return false
	}
	working := filter(h.ends, func(e *end) bool { return e.on(p) && e.qpIn(ib.QPStateRTS) })
	suspects := filter(h.stalledSends(), func(e *end) bool { return e.on(p) })
	received := h.recent.received(p)
	// A few packets, such as keep-alives, are no progress: it takes this many for each retry.
	const packetsPerRetry = 100
	progress := slices.ContainsFunc(working, (*end).moved) || received > packetsPerRetry*retries.total() || len(working) == 0 && received > 0
	if len(spent) == 0 && len(suspects) == 0 && progress && !p.receivesNothing() {
		return false
	}
	o := observation{id: finding.PeerUnresponsive, severity: finding.Error, subject: p.String(), device: p.device.Name, evidence: append(retries, spent...).lines()}
	if len(spent) > 0 {
		suspects = append(suspects, filter(h.ends, func(e *end) bool { return e.on(p) && e.qpIn(ib.QPStateError) })...)
	} else if len(suspects) == 0 {
		suspects = working
	}
	whom := "a peer"
	if len(suspects) > 0 && !slices.ContainsFunc(suspects, func(e *end) bool { return !e.remote().IsValid() || e.remote().Addr() != suspects[0].remote().Addr() }) {
		o.peer = suspects[0].remote().Addr()
		whom = o.peer.String()
	}
	o.summary = fmt.Sprintf("%s resends to %s and gets no answer.", p, whom)
	o.evidence = append(append(o.evidence, fmt.Sprintf("%s: %d packets received in %s", p, received, h.recent)), describe(suspects)...)
	o.fix = finding.PeerUnresponsive.Fix().Then(finding.FixPath())
	if len(h.exam.hosts) == 1 {
		o.fix = o.fix.Then(finding.FixDumpBothEnds())
	}
	h.found(o)
	return true
}

// pairKey is one end's view of a connection: by addresses under rdma_cm, and else by QP numbers.
type pairKey struct {
	local, remote netip.AddrPort
	qp, peerQP    uint32
}

func (k pairKey) mirror() pairKey { return pairKey{k.remote, k.local, k.peerQP, k.qp} }

func (e *end) pairKey() (pairKey, bool) {
	if e.id != nil {
		return pairKey{local: e.local(), remote: e.remote()}, e.in(ib.CMIDConnect) && e.remote().IsValid() && e.id.CMID.PortSpace != ib.PortSpaceUDP
	}
	return pairKey{qp: e.qp.ID, peerQP: e.qp.QP.RQPN.V}, e.qp.QP.RQPN.V != 0
}
