package timeline

import (
	"time"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
)

// maxDispatch is the longest that a REQ is taken to wait for its CONNECT_REQUEST.
const maxDispatch = time.Second

// claimRequestsByTime gives the requests that a server never answered their messages, in order of arrival. Only an answer
// would prove the link, so the steps are marked. It leaves alone the servers that are not done, and so may yet answer.
func (t *tracker) claimRequestsByTime(done func(server *End) bool) {
	var servers, arrivals, repeats []*End
	for _, end := range t.ends {
		switch {
		case end.fusedInto != nil || end.Role != Server:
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
		for len(arrivals) > 0 && elapsed(arrivals[0].Steps[0].Time, first.Time).V > maxDispatch {
			arrivals = arrivals[1:]
		}
		var part *End
		switch {
		case len(arrivals) > 0 && arrivals[0].Steps[0].order < first.order:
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
