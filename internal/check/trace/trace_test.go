package trace

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/tracing"
	"rdmascope/internal/event"
	"rdmascope/internal/input/tracetext"
	"rdmascope/internal/workload"
)

// tracedHost has a trace of one connection, which the built-in workload reports as its first.
func tracedHost(t *testing.T, text string, first ...event.Event) *checktest.Host {
	h := checktest.NewHost(t)
	h.Trace = func(sink event.Sink) {
		for _, e := range first {
			sink(&e)
		}
		if _, err := tracetext.Read(strings.NewReader(text), sink); err != nil {
			t.Error(err)
		}
	}
	client := netip.MustParseAddrPort("192.0.2.1:53433")
	h.Connect = func(workload.Options) workload.Connection {
		c := checktest.Connected()
		c.Client, c.Server = client, netip.MustParseAddrPort("192.0.2.1:7174")
		client = netip.AddrPort{}
		return c
	}
	return h
}

func TestTheBuiltInWorkload(t *testing.T) {
	whole := scenarioText(t, "loopback.txt")
	h := tracedHost(t, whole)
	h.Run(t, New()).Want(result.Pass, "1 connection, each with its whole sequence")
	if saved, err := os.ReadFile(filepath.Join(h.Out, "trace.txt")); !strings.Contains(string(saved), "icm_send_rtu") {
		t.Errorf("saved %q, %v", saved, err)
	}
	tracedHost(t, without(whole, "icm_send_rtu:")).Run(t, New()).Want(result.Fail, "the trace of the client", "lacks icm_send_rtu after cm_send_rtu")
	tracedHost(t, strings.ReplaceAll(whole, ":53433", ":1234")).Run(t, New()).Want(result.Fail, "worked, but is not in the trace")

	h = tracedHost(t, whole)
	h.LostEvents = 3
	h.Run(t, New()).Want(result.Fail, "the kernel dropped 3 trace events")
	h.Connect = func(workload.Options) workload.Connection { return checktest.Failed("no answer") }
	h.Run(t, New()).Want(result.Fail, "a connection on rxe0/1", "no answer")
	h.NotRoot = true
	h.Run(t, New()).Want(result.Skip, "needs root")
}

func TestOnlyTheUsersOwnConnectionsCount(t *testing.T) {
	const rping = 180 // its thread in the trace
	for thread, status := range map[int32]result.Status{rping: result.Pass, 999: result.Fail} {
		h := tracedHost(t, scenarioText(t, "loopback.txt"), event.Event{Kind: event.Marker, Text: tracing.ForkMark, Task: event.Task{PID: thread}})
		h.Options.Workload = "rping"
		h.Run(t, New()).Want(status, "connection")
	}
}
