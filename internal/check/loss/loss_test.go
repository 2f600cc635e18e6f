package loss

import (
	"context"
	"maps"
	"testing"
	"time"

	"rdmascope/internal/check/checktest"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/child"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// resendingHost recovers from each loss as a healthy kernel does, and then lets change falsify that.
func resendingHost(t *testing.T, change func(h *checktest.Host, connections []workload.Connection)) *checktest.Host {
	h := checktest.NewHost(t)
	h.Peer.Counts = maps.Clone(h.Counts)
	var connections []workload.Connection
	h.Handlers = []child.Handler{
		agent.Begin.Handle(func(context.Context, agent.BeginRequest) (child.None, error) {
			connections = append(connections, checktest.Connected())
			return child.None{}, nil
		}),
		agent.Release.Handle(func(context.Context, child.None) (child.None, error) { return child.None{}, nil }),
		agent.Collect.Handle(func(context.Context, time.Duration) ([]workload.Connection, error) {
			h.Counts.Add(cmcount.Resent, "req", "rtu", "dreq", "dreq")
			h.Counts.Add(cmcount.Duplicates, "rep")
			h.Peer.Counts.Add(cmcount.Resent, "rep", "rep")
			h.Peer.Counts.Add(cmcount.Duplicates, "dreq")
			change(h, connections)
			return connections, nil
		}),
	}
	return h
}

func TestVerdicts(t *testing.T) {
	resendingHost(t, func(*checktest.Host, []workload.Connection) {}).Run(t, New()).Want(result.Pass).Mentions("DREP lost")

	// The first connection is the one that loses its DREP.
	resendingHost(t, func(_ *checktest.Host, c []workload.Connection) { c[3] = checktest.Failed("no answer") }).
		Run(t, New()).Want(result.Fail, "a connection failed after its RTU was lost")

	resendingHost(t, func(h *checktest.Host, _ []workload.Connection) { h.Peer.Counts[cmcount.Resent("rep")]-- }).
		Run(t, New()).Want(result.Fail, "the second node counted too few messages: cm_tx_retries.rep.delta=1")

	h := resendingHost(t, nil)
	h.Peer.NeverDrops = true
	h.Run(t, New()).Want(result.Fail, "no REQ crossed the link")
}
