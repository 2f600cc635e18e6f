package check

import (
	"slices"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/linux/hotplug"
)

// knownBug is an error path that is broken in Linux itself. Failing it would fail every kernel, and so find no regression.
type knownBug struct {
	// spans are the functions under which the allocations are made: all code from the first of a span to its last is
	// spared. A later span is for when the compiler has inlined an earlier one.
	spans [][]string
	what  string
}

var (
	// ucma_connect_event_handler destroys the new id while it holds that id's handler_mutex. Other events than the
	// connect request are still failed, under cma_ib_handler and cma_iw_handler.
	requestEventBug = knownBug{
		[][]string{{"ucma_create_uevent"}, {"ucma_connect_event_handler"}, {"ucma_event_handler"}},
		"the event for a connect request, without which ucma deadlocks",
	}
	// cma_ib_new_conn_id destroys the new id under the listener's handler_mutex. That is harmless, but lockdep takes
	// the two ids' locks for one and then turns itself off. The span also covers requestEventBug.
	requestNestingBug = knownBug{
		[][]string{{"cma_ib_req_handler"}},
		"the handling of a connect request, whose error path lockdep takes for a deadlock",
	}
	// A client that fails in siw_connect closes its TCP connection before the listener has taken it, which costs the
	// listener's endpoint a reference. Under siw_accept, siw_qp_readq_init frees a queue that the QP frees again.
	siwBugs = knownBug{
		[][]string{{"siw_connect", "siw_accept"}},
		"the allocations in siw_connect and siw_accept, after whose failure siw frees things twice",
	}
	knownBugs = []knownBug{requestEventBug, requestNestingBug, siwBugs}
)

// spare keeps failslab from a known bug, and from no other: it can spare one range of code at a time. nil spares nothing.
func (t *trial) spare(in *injector, bug *knownBug) error {
	var spared failslab.Range
	if bug != nil && !t.Options.Faults.KnownBugs {
		for _, span := range slices.Backward(bug.spans) {
			if found, err := in.find(span); err == nil {
				spared = failslab.Span(found)
			}
		}
		if note := "spared as a known bug of Linux (--known-bugs fails it too): " + bug.what; spared.End != 0 && !slices.Contains(t.Details, note) {
			t.detailf("%s", note)
		}
	}
	if !failslab.HasStackFilter() {
		return nil
	}
	return in.set(spared.Spared()...)
}

// bugInCalls is the known bug that a program's own calls can run into on this host.
func (t *trial) bugInCalls() *knownBug {
	if slices.ContainsFunc(t.ports, func(p port) bool { return hotplug.SoftType(p.device) == "siw" }) {
		return &siwBugs
	}
	return nil
}

// bugInRequests is the known bug that the worker for a handshake's messages can run into on this host.
func (t *trial) bugInRequests() *knownBug {
	if slices.Contains(t.report.Watched, watch.Lockdep) && !slices.ContainsFunc(t.ports, port.isIWARP) {
		return &requestNestingBug
	}
	return &requestEventBug
}
