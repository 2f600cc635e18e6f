package conn

import (
	"cmp"
	"slices"
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
)

// maxDispatch is the longest that a REQ is taken to wait for its CONNECT_REQUEST.
const maxDispatch = time.Second

// claimRequestsByTime matches received REQs to the server ends that never answered, in order of arrival. Only an answer
// would prove the link, so the steps are marked as inferred. It skips a server that is not done, which may yet answer.
func (t *tracker) claimRequestsByTime(done func(server *End) bool) {
	var servers, arrivals, repeats []*End
	for _, end := range t.ends {
		switch {
		case end.fusedInto != nil:
		case end.Steps[0].Trace == event.CMSendMRA && end.Role != Client && !end.LocalID.OK && !end.RemoteID.OK &&
			end.event(ib.EventConnectResponse) == nil:
			servers = append(servers, end) // the trace began just after CONNECT_REQUEST
		case end.Role != Server:
		case end.CMID.OK:
			if !end.LocalID.OK && !end.RemoteID.OK && !end.bareAttach && end.event(ib.EventConnectRequest) != nil {
				servers = append(servers, end)
			}
		case end.peer != nil && end.peer.CMID.OK, end.departure(ib.MsgREP) != nil, end.departure(ib.MsgREJ) != nil:
		case end.Steps[0].Trace == event.ICMSendDupReq: // all that shows of a REQ without MAD events
			repeats = append(repeats, end)
		case end.Steps[0].Message == ib.MsgREQ, end.Steps[0].Message == ib.MsgSIDRReq:
			arrivals = append(arrivals, end)
		}
	}
	for _, server := range servers {
		first := server.Steps[0]
		for len(arrivals) > 0 && event.Elapsed(arrivals[0].Steps[0].Time, first.Time).V > maxDispatch {
			arrivals = arrivals[1:]
		}
		var part *End
		switch {
		case len(arrivals) > 0 && (arrivals[0].Steps[0].order < first.order || arrivals[0].traced(event.ICMSendDupReq) != nil):
			part, arrivals = arrivals[0], arrivals[1:]
		case len(repeats) > 0 && repeats[0].Steps[0].order > first.order:
			part, repeats = repeats[0], repeats[1:]
		}
		if part != nil && done(server) {
			for i := range part.Steps {
				part.Steps[i].Inferred = true
			}
			t.fuse(server, part)
		}
	}
}

// maxOverlappingCalls bounds thread.earlier.
const maxOverlappingCalls = 8

// takeEarlierCaller matches calls to their ib_cm events in order, where the source does not show threads.
func (t *tracker) takeEarlierCaller(th *thread, kind event.Kind, known *End) *End {
	const maxEventsBetween = 50
	if known != nil && known.CMID.OK {
		return nil
	}
	for i, end := range th.earlier {
		end = end.current()
		if call := end.traced(ibcmRules[kind].call); call != nil && !end.LocalID.OK && t.order-call.order <= maxEventsBetween {
			th.earlier = slices.Delete(th.earlier, i, i+1)
			return end
		}
	}
	return nil
}

// claimCausesByTime is for a trace that starts within a handshake, after the calls that would prove a link. If an end has
// an rdma_cm event that only a message can cause, it gets the first such message that belongs to no other cm_id.
func (t *tracker) claimCausesByTime() {
	var parts []*End
	for _, end := range t.ends {
		if end.fusedInto == nil && !end.CMID.OK {
			parts = append(parts, end)
		}
	}
	const maxParts = 1024 // those in flight when the trace began
	parts = parts[:min(len(parts), maxParts)]
	for _, end := range t.ends {
		if end.fusedInto != nil || !end.CMID.OK || end.LocalID.OK || end.RemoteID.OK || end.event(ib.EventAddrResolved) != nil {
			continue
		}
		effect := cmp.Or(end.first(func(s *Step) bool { return s.Kind == StepEvent }), &end.Steps[0])
		i := slices.IndexFunc(parts, func(part *End) bool {
			return part.peer != end && (part.peer == nil || !part.peer.CMID.OK || part.peer == end.peer) &&
				(effect.Event != ib.EventRejected || part.departure(ib.MsgREJ) == nil) &&
				(part.has(func(s *Step) bool { return causes(s, effect) }) || isCutOffCall(&part.Steps[0], &end.Steps[0]))
		})
		if i < 0 {
			continue
		}
		effect.Inferred = true
		t.fuse(end, parts[i])
		parts = slices.Delete(parts, i, i+1)
	}
}

// isCutOffCall reports whether the trace began inside a call, and a later call of that thread could be for the same end.
func isCutOffCall(inside, later *Step) bool {
	const firstEvents = 4
	return inside.order <= firstEvents && inside.Kind != StepReceived && later.Kind == StepCall && inside.PID == later.PID &&
		inside.order < later.order
}

func causes(message, effect *Step) bool {
	if message.order > effect.order {
		return false
	}
	if effect.Event == ib.EventUnreachable {
		return message.Kind == StepSent && message.Status > 0 && message.Message != ib.MsgDREQ
	}
	return message.Kind == StepReceived && event.Elapsed(message.Time, effect.Time).V <= maxDispatch && effect.Event != ib.EventConnectRequest &&
		(message.Message == impliedBy(Client, effect) || message.Message == impliedBy(Server, effect))
}
