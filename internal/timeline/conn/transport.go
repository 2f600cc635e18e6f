package conn

import (
	"net/netip"
	"slices"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
)

// transports ties NFS/RDMA's events, which name only the server, to connections.
type transports struct {
	// waiting holds the steps that come before a connection's first event.
	waiting map[netip.AddrPort][]Step
}

// maxWaiting bounds the steps kept for a server while rdma_cm is not traced.
const maxWaiting = 16

func (t *tracker) addRPC(e *event.Event) {
	th := t.thread(e)
	s := t.step(e, StepTransport)
	switch e.Kind {
	case event.RPCRDMASendDone, event.RPCRDMAReceiveDone:
		if status := ib.WCStatus(e.Uint(event.WCStatus)); status != ib.WCSuccess && status != ib.WCFlushed {
			s.Status, s.Inferred = int32(status), true // it names only a CQ; the forced disconnect follows in this thread
			th.completion = &s
		}
	case event.RPCRDMAScheduleConnect:
		if t.transports.waiting == nil {
			t.transports.waiting = map[netip.AddrPort][]Step{}
		}
		s.Status = e.Int(event.DelayJiffies)
		waiting := t.transports.waiting[e.Dst]
		t.transports.waiting[e.Dst] = append(waiting[max(0, len(waiting)-maxWaiting):], s)
	case event.RPCConnect:
	default:
		end, several := t.transportEnd(e.Dst)
		if end == nil {
			return
		}
		if th.completion != nil && e.Kind == event.RPCDisconnectForce {
			end.Steps = append(end.Steps, *th.completion)
		}
		s.Status, s.Inferred, th.completion = e.Int(event.Result), several, nil
		t.record(end, s)
	}
}

// transportEnd is the newest client of a server, and whether another one is also in use.
func (t *tracker) transportEnd(server netip.AddrPort) (found *End, several bool) {
	const lookBack = 1024
	for _, end := range slices.Backward(t.ends[max(0, len(t.ends)-lookBack):]) {
		if end.Remote != server || !server.IsValid() || end.Role == Server || end.fusedInto != nil {
			continue
		}
		if found == nil {
			found = end
		} else if !end.destroyed && end.traced(event.CMDisconnect) == nil {
			return found, true
		}
	}
	return found, false
}

// claim gives a new client the oldest request to connect to its server.
func (x *transports) claim(end *End) {
	if waiting := x.waiting[end.Remote]; len(waiting) > 0 {
		s := waiting[0]
		s.Inferred = len(waiting) > 1
		end.Steps, x.waiting[end.Remote] = append(end.Steps, s), waiting[1:]
	}
}
