package conn

import (
	"slices"
	"testing"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/timeline/timelinetest"
)

func TestLookupsAndAProgramsOwnEventsChangeNoVerdict(t *testing.T) {
	connected := []string{"ADDR_RESOLVED (0/0)", "ROUTE_RESOLVED (2/0)", "cm_send_req", "cm_send_rtu"}
	want := build(timelinetest.Written(t, connected...))
	// The kernel prints a number for the events that its tracepoint has no name for.
	for step, name := range map[string]string{
		"0x10 (16/0)": "ADDRINFO_RESOLVED", "0x11 (17/-110)": "ADDRINFO_ERROR", "ADDRINFO_ERROR (17/-110)": "ADDRINFO_ERROR",
		"0x12 (18/-5)": "USER", "0x13 (19/1)": "INTERNAL",
	} {
		alone := timelinetest.Written(t, step)
		if len(alone) != 1 || ib.CMEvent(alone[0].Int(event.CMEvent)).String() != name || len(build(alone).Connections) > 0 {
			t.Errorf("%s alone: %v gives %s", step, alone, digests(build(alone)))
		}
		got := build(timelinetest.Written(t, slices.Concat([]string{step}, connected, []string{step})...))
		if digests(got) != digests(want) || len(got.Connections[0].ClientEnd.Steps) != len(connected) {
			t.Errorf("%s: got %s, want %s", step, digests(got), digests(want))
		}
	}
}
