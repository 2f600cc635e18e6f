package second

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"rdmascope/internal/child"
	"rdmascope/internal/workload"
)

func TestServerFailuresDoNotDependOnTheirWording(t *testing.T) {
	server := new(pingServer)
	conn := child.InProcess(server.handlers())
	defer conn.Close()
	server.record(workload.Connection{Device: "this failed"})
	if got := pingFailures(t.Context(), conn); len(got) > 0 {
		t.Errorf("a good connection gave %q", got)
	}
	server.record(workload.Connection{Client: netip.MustParseAddrPort("192.0.2.1:5"), Failure: workload.AsFailure(workload.StepAccept, errors.New("no RTU came"))})
	server.stopped = errors.New("the device was removed")
	got := pingFailures(t.Context(), conn)
	if len(got) != 2 || !strings.Contains(got[0], "192.0.2.1:5") || !strings.Contains(got[0], "no RTU came") || !strings.Contains(got[1], "the device was removed") {
		t.Errorf("got %q", got)
	}
}

func TestWhatTheNodeLacksKeepsItsType(t *testing.T) {
	h := &helper{began: 42}
	node := Node{child.InProcess([]child.Handler{
		h.handle(ServeNFS, func(context.Context, *Reply) error { return MissingError("no NFS") }),
		h.handle(TakeOver, h.takeOver),
	})}
	defer node.Close()
	if reply, err := node.Do(t.Context(), ServeNFS); !errors.Is(err, MissingError("no NFS")) || reply.Began != 42 {
		t.Errorf("got %+v, %v", reply, err)
	}
	if _, err := node.Do(t.Context(), TakeOver); err == nil || errors.As(err, new(MissingError)) || !strings.Contains(err.Error(), "take-over") {
		t.Errorf("got %v", err)
	}
}
