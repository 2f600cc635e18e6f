package doctor

import (
	"fmt"
	"net/netip"
	"time"

	"rdmascope/internal/finding"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
)

// A connection that one dump has and another lacks may have begun or ended between the two.
const (
	sameMoment  = 10 * time.Second
	tooFarApart = 10 * time.Minute
)

func pairConnections(e *exam) {
	var ends groups[pairKey, *end]
	for _, h := range e.hosts {
		for _, one := range h.ends {
			if key, ok := one.pairKey(); ok {
				ends.add(key, one)
			}
		}
	}
	type route struct {
		from, to *host
		peer     netip.Addr
	}
	var unpaired groups[route, *end]
	listed := map[*end]bool{}
	for key, alike := range ends.all {
		if key.qp != 0 && len(alike) > 2 {
			continue // QP numbers that several hosts share identify no pair
		}
		for _, one := range alike {
			remote := e.ownerOf(one.remote().Addr(), one.host)
			others := filter(ends.values[key.mirror()], func(o *end) bool { return o != one && (o.host == remote || one.id == nil && o.host != one.host) })
			switch {
			case len(others) == 1 && (one.id != nil || len(alike) == 1 || key == key.mirror()):
				if other := others[0]; other.host != one.host && !listed[other] {
					listed[one], e.connections = true, append(e.connections, Connection{one.public(), other.public(), true})
				}
			case remote != nil && len(others) == 0 && one.stays(ib.CMIDConnect) && one.qpStays(ib.QPStateRTS) && !one.heard() && one.wanted():
				unpaired.add(route{one.host, remote, one.remote().Addr()}, one)
			}
		}
	}
	for r, group := range unpaired.all {
		judgeUnpaired(r.from, r.to, r.peer, group)
	}
}

// heard reports whether the peer has sent something since the sample before, and so was there.
func (e *end) heard() bool { return e.qp.QP.RQPSN != e.oldQP.QP.RQPSN }

func judgeUnpaired(h, remote *host, peer netip.Addr, ends []*end) {
	const what = "connections that only one end has"
	apart := h.Latest().Time.Sub(remote.Latest().Time).Abs()
	switch {
	case !remote.seesAllIDs():
		h.skip(what, "not all of the peer's cm_ids were listed", remote.name)
		return
	case apart > tooFarApart:
		h.skip(what, "the dumps were taken over 10 minutes apart")
		return
	}
	// What the peer had in its earlier sample has ended only just now.
	justEnded := map[pairKey]bool{}
	for _, d := range remote.Samples[max(0, len(remote.Samples)-2)].Devices {
		for _, o := range d.Objects[snapshot.KindCMID] {
			if o.CMID != nil && o.CMID.State == ib.CMIDConnect {
				justEnded[pairKey{local: plainPort(o.CMID.Dst), remote: plainPort(o.CMID.Src)}] = true
			}
		}
	}
	if ends = filter(ends, func(e *end) bool { return !justEnded[pairKey{local: e.local(), remote: e.remote()}] }); len(ends) == 0 {
		return
	}
	for _, one := range ends {
		if remote != h {
			h.exam.connections = append(h.exam.connections, Connection{A: one.public(), B: End{Host: remote.name, Address: one.remote()}})
		}
	}
	h.found(observation{
		id: finding.HalfOpen, severity: severityIf(apart <= sameMoment, finding.Error, finding.Warning), subject: peer.String(), peer: peer, device: ends[0].device,
		summary:  fmt.Sprintf("%s still has %s to %s that %s no longer has.", ownersOf(ends), text.Count(len(ends), "connection"), peer, remote.name),
		evidence: append(describe(ends), fmt.Sprintf("%s has no connected cm_id with these addresses; the snapshots are %s apart", remote.name, text.Duration(apart))),
	})
}
