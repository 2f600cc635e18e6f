package faults

import (
	"slices"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/driver"
	"rdmascope/internal/linux/failslab"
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

// spare keeps failslab away from one known bug, or from none if bug is nil. It can spare only one range of code at a time.
func (in *injector) spare(bug *knownBug) error {
	if !in.kernel.HasStackFilter() {
		return nil
	}
	var spared failslab.Range
	if bug != nil && !in.options.knownBugs {
		for _, span := range bug.spans {
			if found, err := in.find(span); err == nil {
				spared = failslab.Span(found)
				in.note("spared as a known bug of Linux (--known-bugs fails it too): " + bug.what)
				break
			}
		}
	}
	return in.set(spared.Spared()...)
}

// bugInCalls is the known bug that a program's own calls can run into on this host, or nil.
func bugInCalls(env *check.Env) *knownBug {
	if slices.ContainsFunc(env.Ports, func(p check.Port) bool { return p.SoftType == driver.SIW }) {
		return &siwBugs
	}
	return nil
}

// bugInRequests is the known bug that the worker for a handshake's messages can run into on this host.
func bugInRequests(env *check.Env) *knownBug {
	if slices.Contains(env.Report.Watched, result.Lockdep) && !slices.ContainsFunc(env.Ports, check.Port.IsIWARP) {
		return &requestNestingBug
	}
	return &requestEventBug
}
