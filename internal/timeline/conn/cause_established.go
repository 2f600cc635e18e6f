package conn

import (
	"fmt"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/text"
)

// troubles are tried in order, the gravest first. The first that fires is the cause, and the others add evidence.
var troubles = []func(*Connection) *Cause{
	(*Connection).deviceRemoved,
	(*Connection).failedCompletion,
	(*Connection).fatalNAK,
	(*Connection).receiverNotReady,
	(*Connection).dataUnanswered,
	(*Connection).disconnectUnanswered,
	(*Connection).dataLost,
	(*Connection).slowAccept,
	(*Connection).messageLost,
	(*Connection).resent,
	(*Connection).slowHandshake,
}

func (c *Connection) establishedCause() Cause {
	var found *Cause
	for _, trouble := range troubles {
		if cause := trouble(c); found == nil {
			found = cause
		} else if cause != nil {
			found.Evidence = append(found.Evidence, cause.Evidence...)
		}
	}
	switch {
	case found != nil:
		return *found
	case c.IsLookup():
		return Cause{ID: CauseNone, Summary: "the datagram service was found"}
	case c.Ending == Disconnected:
		return Cause{ID: CauseNone, Summary: "connected, then disconnected"}
	}
	return Cause{ID: CauseNone, Summary: "connected"}
}

func (c *Connection) deviceRemoved() *Cause {
	if c.Ending != DeviceRemoved {
		return nil
	}
	return &Cause{
		ID: CauseDeviceRemoved, Summary: fmt.Sprintf("the %s's device was removed under the connection", c.EndedBy),
		Evidence: []string{fmt.Sprintf("the %s got DEVICE_REMOVAL", c.EndedBy)},
		Try:      []string{"read the kernel log for a driver reset or unload"},
	}
}

func (c *Connection) failedCompletion() *Cause {
	s, side := c.first(func(s *Step) bool { return s.Kind == StepTransport && s.failedCompletion() })
	if s == nil {
		return nil
	}
	status := ib.WCStatus(s.Status)
	return &Cause{
		ID: CauseTransportError, Summary: fmt.Sprintf("NFS/RDMA dropped the connection: %s (completion status %d)", status.Meaning(), status),
		Evidence: []string{fmt.Sprintf("the %s traced %s at %s, and then forced the disconnect", side, s, event.Seconds(s.Time))},
		Try:      []string{"see whether the server restarted or the link went down at that time", tryPath},
	}
}

func (c *Connection) fatalNAK() *Cause {
	side := c.fatalNAKFrom()
	if side == RoleUnknown {
		return nil
	}
	code := c.Traffic(side).FatalNAK.V
	return &Cause{
		ID: CauseTransportError, Summary: fmt.Sprintf("the %s refused a request on the QP, which ends the connection: %s", side, code),
		Evidence: []string{fmt.Sprintf("the %s sent a NAK with code %d", side, code)},
		Try:      []string{"check the request's key, address and length against the peer's memory region or receive buffer"},
	}
}

func (c *Connection) receiverNotReady() *Cause {
	for _, side := range sides {
		if t := c.Traffic(side); t.RNRNAKs > 0 {
			return &Cause{
				ID: CauseReceiverNotReady, Summary: fmt.Sprintf("receiver not ready: the %s had no receive posted", side),
				Evidence: []string{fmt.Sprintf("the %s sent %s, from frame %d on", side, text.Count(t.RNRNAKs, "RNR NAK"), t.TroubleFrame)},
				Try:      []string{fmt.Sprintf("have the %s post receives before its peer sends, or raise the RNR retry count", side)},
			}
		}
	}
	return nil
}

func (c *Connection) dataUnanswered() *Cause {
	for _, side := range sides {
		if t := c.Traffic(side); t.Unanswered > 1 {
			return &Cause{
				ID: CausePeerSilent, Summary: fmt.Sprintf("the %s stopped acknowledging data: it is down, or the path is cut", side.Other()),
				Evidence: []string{fmt.Sprintf("the %s's last %s drew no answer", side, text.Count(t.Unanswered, "retransmission"))},
				Try:      []string{tryPath},
			}
		}
	}
	return nil
}

func (c *Connection) disconnectUnanswered() *Cause {
	if c.Ending != DisconnectUnanswered {
		return nil
	}
	by := c.EndedBy
	cause := &Cause{
		ID: CausePeerSilent, Summary: fmt.Sprintf("connected, but the %s's disconnect went unanswered: the %s was down, cut off or stuck", by, by.Other()),
		Evidence: []string{fmt.Sprintf("the %s sent a DREQ, and no DREP came back", by)},
		Try:      []string{tryPath},
	}
	if done := c.End(by).event(ib.EventDisconnected); done != nil {
		cause.Evidence = append(cause.Evidence, fmt.Sprintf("the %s got DISCONNECTED, status %s", by, statusText(done.Status)))
	}
	return cause
}

func (c *Connection) dataLost() *Cause {
	for _, side := range sides {
		t, other := c.Traffic(side), c.Traffic(side.Other())
		if other.SequenceNAKs > 0 || t.Retransmissions > 0 && other.RNRNAKs == 0 {
			return &Cause{
				ID: CausePacketLoss, Summary: fmt.Sprintf("the %s had to send data again: packets are being lost or delayed", side),
				Evidence: []string{fmt.Sprintf("%d of the %s's %s were retransmissions; the %s sent %s", t.Retransmissions, side,
					text.Count(t.Packets, "packet"), side.Other(), text.Count(other.SequenceNAKs, "sequence NAK"))},
				Try: []string{"look for drops at the switches and adapters, and check the PFC and ECN settings"},
			}
		}
	}
	return nil
}

func (c *Connection) slowAccept() *Cause {
	accept := c.Duration(PhaseAccept)
	cause := &Cause{
		ID: CauseSlowAccept, Summary: "connected, but the server application was slow to accept",
		Try: []string{"see what the server does between the request and rdma_accept"},
	}
	if accept.V >= shortestCMTimeout {
		cause.Evidence = []string{"the server accepted " + text.Duration(accept.V) + " after the REQ arrived"}
	}
	if c.shows(Server, ib.MsgMRA) && c.Duration(PhaseReply).Or(accept).V >= shortestCMTimeout {
		cause.Evidence = append(cause.Evidence, "the server's kernel asked for more time with an MRA")
		if !accept.OK {
			cause.Evidence = append(cause.Evidence, "the REP came"+after(c.Duration(PhaseReply))[1:])
		}
	}
	if cause.Evidence == nil {
		return nil
	}
	return cause
}

func (c *Connection) messageLost() *Cause {
	drops := c.Drops()
	if drops == nil {
		return nil
	}
	d := drops[0]
	return &Cause{
		ID:      CauseMessageLost,
		Summary: fmt.Sprintf("connected, but a %s was lost on the way from the %s to the %s", d.Message, d.From, d.From.Other()),
		Try:     []string{tryPath},
	}
}

func (c *Connection) resent() *Cause {
	if c.Retries.V == 0 {
		return nil
	}
	cause := &Cause{ID: CauseResent, Summary: "connected, after the REQ was resent: it or its answer was lost", Try: []string{tryBothEnds}}
	if c.resends(Server, ib.MsgREP) > 0 {
		cause.Summary = "connected, after the REP was resent: it or the client's RTU was lost or late"
	}
	return cause
}

func (c *Connection) slowHandshake() *Cause {
	took := c.Duration(PhaseHandshake)
	if took.V < shortestCMTimeout {
		return nil
	}
	cause := &Cause{
		ID: CauseSlowHandshake, Summary: "connected slowly: the server was slow to accept, or a message was lost and resent",
		Evidence: []string{"the handshake took " + text.Duration(took.V)}, Try: []string{tryBothEnds},
	}
	switch {
	case c.Duration(PhaseConfirm).V > took.V/2:
		cause.Summary, cause.Try = "connected slowly: the client was slow to confirm", []string{"see whether the client reads its event channel promptly"}
	case c.Duration(PhaseAccept).OK:
		cause.Summary = "connected slowly, although the server accepted promptly: messages were delayed or lost"
	}
	return cause
}
