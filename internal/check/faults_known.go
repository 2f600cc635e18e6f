package check

import (
	"slices"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/linux/hotplug"
)

// knownBug is an error path that is broken in Linux itself. Failing it would fail every kernel, and so find no regression.
type knownBug struct {
	// functions make the allocation, the innermost first, as the compiler may inline them.
	functions []string
	what      string
}

var (
	// ucma_connect_event_handler destroys the new id while it holds that id's handler_mutex. Other events than the
	// connect request are still failed, under cma_ib_handler and cma_iw_handler.
	requestEventBug = knownBug{
		[]string{"ucma_create_uevent", "ucma_connect_event_handler", "ucma_event_handler"},
		"the event for a connect request, without which ucma deadlocks",
	}
	// A client that fails in here closes its TCP connection before the listener has taken it. The listener's endpoint then
	// loses a reference, which shows as an underflow in siw_destroy_listen.
	siwConnectBug = knownBug{
		[]string{"siw_connect"},
		"the allocations in siw_connect, after whose failure siw frees its listener twice",
	}
	knownBugs = []knownBug{requestEventBug, siwConnectBug}
)

// spare keeps failslab from a known bug, and from no other: it can spare one function at a time. nil spares nothing.
func (t *trial) spare(in *injector, bug *knownBug) error {
	var spared failslab.Range
	if bug != nil && !t.Options.Faults.KnownBugs {
		for _, name := range slices.Backward(bug.functions) {
			if found, err := in.find([]string{name}); err == nil {
				spared = found[0].Range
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
		return &siwConnectBug
	}
	return nil
}
