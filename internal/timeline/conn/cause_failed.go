package conn

import (
	"encoding/binary"
	"fmt"
	"syscall"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/text"
)

func (c *Connection) rejectedCause() Cause {
	if c.IsLookup() {
		return c.lookupCause()
	}
	cause := Cause{ID: CauseRejected, Evidence: c.rejectionEvidence()}
	reason, known := c.RejectReason.Get()
	byClient := c.RejectedBy == Client
	switch {
	case c.Status.V < 0:
		cause.Summary, cause.Try = c.iwarpRejection()
	case !known:
		cause.Summary = fmt.Sprintf("the %s rejected the connection, for a reason that the trace does not show", c.RejectedBy)
		cause.Try = []string{"record the rdma_cma and ib_cma events too, or capture the packets"}
	case reason == ib.RejectInvalidServiceID:
		cause.ID, cause.Summary = CauseNoListener, "nothing listens on that port (reject reason 8: no listener)"
		cause.Try = []string{c.tryListener()}
	case reason == ib.RejectConsumer:
		cause.ID = CauseRefused
		cause.Summary, cause.Try = c.refusal()
	case reason == ib.RejectTimeout && byClient:
		cause.ID, cause.Summary = CauseAbandoned, "the client gave up before the server accepted (reject reason 4)"
		cause.Try = []string{"find out why the server is slow to accept, or give the client a longer timeout"}
	default:
		cause.Summary = fmt.Sprintf("the %s rejected the connection: %s (reject reason %d)", c.RejectedBy, reason.Meaning(), reason)
		cause.Try = []string{adviceFor(reason)}
	}
	return cause
}

func (c *Connection) tryListener() string {
	return fmt.Sprintf(`start the server, or check that it listens on %s and on that address: "rdmascope res cm_id" on the server lists its listeners`, c.serverPort())
}

func adviceFor(reason ib.RejectReason) string {
	switch reason {
	case ib.RejectStaleConnection:
		return "connect again: the peer drops its older connection on seeing this one"
	case ib.RejectInvalidGID:
		return "check that the server has a route back to the client through the same interface, and a GID of the same RoCE version"
	case ib.RejectInvalidMTU:
		return "give the interfaces of both hosts the same MTU"
	}
	return `compare the connection's settings on both hosts; "rdmascope explain --connection ID" on a capture shows what was asked for`
}

func (c *Connection) refusal() (summary string, try []string) {
	side := c.RejectedBy
	if status, ok := c.NVMeStatus(); ok {
		return fmt.Sprintf("the NVMe/RDMA target refused: %s (reject reason 28, NVMe status %d)", status.Meaning(), status),
			[]string{"read the target's kernel log, and compare the queue settings of host and target"}
	}
	e := c.End(side)
	destroy, built := e.traced(event.CMDestroy), e.message(StepBuilt, ib.MsgREJ)
	if destroy != nil && built != nil && destroy.order < built.order {
		return fmt.Sprintf("the %s application exited or closed its id during the handshake, which refused the connection (reject reason 28)", side),
			[]string{fmt.Sprintf("read the %s's log: it may have crashed, or failed to create its QP", side)}
	}
	return fmt.Sprintf("the %s application refused the connection (reject reason 28)", side),
		[]string{fmt.Sprintf("read the %s's log: the network and the port are fine", side)}
}

// NVMeStatus reads struct nvme_rdma_cm_rej from a captured REJ, if the REQ was one of NVMe/RDMA.
func (c *Connection) NVMeStatus() (ib.NVMeRejectStatus, bool) {
	const (
		nvmePort      = 4420
		requestFields = 10 // record format, queue id, two queue sizes and controller id
	)
	request, reject := c.Body(ib.MsgREQ), c.Body(ib.MsgREJ)
	if reject == nil || reject.Reason != ib.RejectConsumer || len(reject.PrivateData) != 3 ||
		binary.LittleEndian.Uint16(reject.PrivateData) != 0 {
		return 0, false
	}
	looksLikeNVMe := request != nil && len(request.PrivateData) >= 5 && len(request.PrivateData) <= requestFields &&
		binary.LittleEndian.Uint16(request.PrivateData) == 0
	status := ib.NVMeRejectStatus(reject.PrivateData[2])
	return status, status.Known() && (looksLikeNVMe || c.Server.Port() == nvmePort)
}

func (c *Connection) iwarpRejection() (summary string, try []string) {
	if c.hasStatus(syscall.ECONNREFUSED) {
		return "the server refused the iWARP connection: nothing listens on that port, or its application said no",
			[]string{c.tryListener()}
	}
	return "the iWARP connection was reset during the handshake", []string{"read the server's log: it may have refused or exited"}
}

func (c *Connection) rejectionEvidence() []string {
	evidence := c.statusEvidence(ib.EventRejected)
	if s := c.End(c.RejectedBy).departure(ib.MsgREJ); s != nil {
		evidence = append(evidence, fmt.Sprintf("the %s traced %s", c.RejectedBy, s))
	}
	if c.RejectReason.V == ib.RejectInvalidServiceID && c.ServerEnd.traced(event.ICMNoListenerErr) != nil {
		evidence = append(evidence, "the server traced icm_no_listener_err for this REQ")
	}
	for _, w := range c.Wires {
		for _, p := range w.Packets {
			if p.Message == ib.MsgREJ {
				text := fmt.Sprintf("frame %d is a REJ with reason %d", p.Frame, p.Body.Reason)
				if len(p.Body.PrivateData) > 0 {
					text += fmt.Sprintf(" and private data %q", event.PrivateText(p.Body.PrivateData))
				}
				return append(evidence, text)
			}
		}
	}
	return evidence
}

func (c *Connection) lookupCause() Cause {
	const unsupported, refused = 1, 2
	cause := Cause{
		ID: CauseRejected, Summary: "the datagram service lookup failed: " + ib.SIDRStatus(c.Status.V).Meaning(),
		Evidence: []string{fmt.Sprintf("the SIDR_REP has status %d", c.Status.V)}, Try: []string{"read the server's log"},
	}
	switch c.Status.V {
	case unsupported:
		cause.ID, cause.Try = CauseNoListener, []string{c.tryListener()}
	case refused:
		cause.ID = CauseRefused
	}
	return cause
}

// unansweredCause says how far a handshake came before it stalled.
func (c *Connection) unansweredCause() Cause {
	cause := Cause{Evidence: c.statusEvidence(ib.EventUnreachable), Try: []string{tryPath, tryBothEnds}}
	switch {
	case c.IsIWARP():
		cause.ID, cause.Summary = CauseNoAnswer, "the server did not answer the iWARP connection in time"
		cause.Try = []string{"check that TCP reaches " + c.Name(Server)}
	case c.ClientEnd.arrival(Client, ib.MsgREP) != nil:
		cause.ID, cause.Summary = CauseNoConfirmation, "the client got the server's REP, and no RTU followed"
		cause.Try = []string{"see whether the client program is stuck: it sends the RTU itself, once it has read the event"}
	case c.shows(Server, ib.MsgREP):
		cause.ID, cause.Summary = CauseNoConfirmation, "the server accepted, and never heard the client confirm"
		if c.view(Client).source != nil && c.ServerEnd != nil {
			cause.Summary, cause.Try = "the server accepted, and its REP never reached the client", []string{tryPath}
		}
	case c.shows(Server, ib.MsgMRA) || c.ServerEnd.event(ib.EventConnectRequest) != nil:
		cause.ID, cause.Summary = CauseNotAccepted, "the request reached the server, whose application has neither accepted nor refused it"
		cause.Try = []string{"see whether the server program is stuck, or does not read its event channel"}
	case c.ServerEnd.departure(ib.MsgREJ) != nil:
		cause.ID, cause.Summary, cause.Try = CauseNoAnswer, "the server rejected the request, and its REJ never reached the client", []string{tryPath}
	case c.ServerEnd != nil:
		cause.ID, cause.Summary = CauseNoAnswer, "the REQ reached the server's kernel, which did not answer"
		cause.Try = []string{"read the server's kernel log, and check that it has a route back to the client"}
	default:
		cause.ID, cause.Summary = CauseNoAnswer, "no answer to the REQ: the server is down, or packets are dropped on the way there or back"
	}
	return cause
}

func (c *Connection) addressCause() Cause {
	cause := Cause{ID: CauseNoAddress, Evidence: c.statusEvidence(ib.EventAddrError)}
	route := fmt.Sprintf(`"ip route get %s" must name an interface that has an RDMA device`, c.serverHost())
	switch {
	case c.hasStatus(syscall.ETIMEDOUT):
		cause.Summary = "the address did not resolve in time: no host answered ARP or neighbour discovery for it"
		cause.Try = []string{fmt.Sprintf(`check the address, then "ping %s" and "ip neigh"`, c.serverHost())}
	case c.hasStatus(syscall.ENODEV):
		cause.Summary, cause.Try = "the address did not resolve: the route to it leaves by an interface without an RDMA device", []string{route}
	case c.hasStatus(syscall.ENETUNREACH), c.hasStatus(syscall.EHOSTUNREACH):
		cause.Summary, cause.Try = "the address did not resolve: there is no IP route to it", []string{route}
	default:
		cause.Summary, cause.Try = "the address did not resolve", []string{route}
	}
	return cause
}

func (c *Connection) routeCause() Cause {
	return Cause{
		ID: CauseNoRoute, Summary: "no RDMA route to the server was found", Evidence: c.statusEvidence(ib.EventRouteError),
		Try: []string{`on InfiniBand, check the subnet manager and the partition: "rdmascope mad" shows what became of the PathRecord query`},
	}
}

func (c *Connection) connectErrorCause() Cause {
	return Cause{
		ID: CauseConnectError, Summary: "the connection could not be set up on this host", Evidence: c.statusEvidence(ib.EventConnectError),
		Try: []string{"read the kernel log: the QP could not be moved to its connected state, or the driver failed"},
	}
}

func (c *Connection) incompleteCause() Cause {
	request, destroy := c.ClientEnd.requested(), c.ClientEnd.traced(event.CMDestroy)
	requested := request != nil || c.ServerEnd.requested() != nil || c.request() != nil || c.shows(Server, ib.MsgREP)
	switch {
	case c.shows(Server, ib.MsgSIDRRep):
		return Cause{ID: CauseUnknown, Summary: "a datagram service lookup was answered; the trace does not show how"}
	case requested && destroy != nil, c.shows(Client, ib.MsgREJ):
		cause := c.unansweredCause()
		cause.Summary = "the client gave up; " + cause.Summary
		if waited := between(request, destroy); waited.OK {
			cause.Evidence = append(cause.Evidence, "the client destroyed its id "+text.Duration(waited.V)+" after the REQ")
		}
		return cause
	case requested && c.stalled():
		return c.unansweredCause()
	case destroy != nil && c.ClientEnd.event(ib.EventAddrResolved) != nil:
		return Cause{
			ID: CauseAbandoned, Summary: "the client resolved the address and destroyed its id; the trace shows no request",
			Try: []string{
				"read the client's log: it may have failed to create its QP, or only wanted to find the device",
				"on iWARP, a connect that fails at once leaves no event, as with siw when nothing listens on the port",
			},
		}
	case !requested && c.ClientEnd.event(ib.EventAddrResolved) == nil && c.ClientEnd.event(ib.EventRouteResolved) == nil:
		return Cause{ID: CauseUnknown, Summary: "the trace does not show this connection's handshake", Try: []string{"start recording before the program connects"}}
	}
	return Cause{ID: CauseUnknown, Summary: "the trace ends before the handshake does", Try: []string{"record for longer"}}
}

// stalled reports whether a source ran on for long after the connection's last step.
func (c *Connection) stalled() bool {
	for _, side := range sides {
		v := c.view(side)
		if v.end != nil && event.Elapsed(v.end.last().Time, v.source.Last).V > shortestCMTimeout ||
			v.wire != nil && v.source.Last-v.wire.Packets[len(v.wire.Packets)-1].Time > shortestCMTimeout {
			return true
		}
	}
	return c.Retries.V > 0
}
