package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"rdmascope/internal/check/baseline"
	"rdmascope/internal/check/second"
	"rdmascope/internal/ib"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// resendTime is how long the CM waits for an answer on RoCE, rounded up: 4.6 s on Linux 6.12, and 6.2 s on 6.1.
const resendTime = 6500 * time.Millisecond

const secondPort = "the second node"

// losses lists the messages, and the counters that must show the loss of each.
var losses = []struct {
	message        ib.CMMessage
	client, server []counter
}{
	{ib.MsgREQ, []counter{{snapshot.CMTxRetries, "req"}}, nil},
	{ib.MsgREP, nil, []counter{{snapshot.CMTxRetries, "rep"}}},
	{ib.MsgRTU, []counter{{snapshot.CMRxDuplicates, "rep"}, {snapshot.CMTxRetries, "rtu"}}, []counter{{snapshot.CMTxRetries, "rep"}}},
	{ib.MsgDREQ, []counter{{snapshot.CMTxRetries, "dreq"}}, nil},
	{ib.MsgDREP, []counter{{snapshot.CMTxRetries, "dreq"}}, []counter{{snapshot.CMRxDuplicates, "dreq"}}},
}

func checkLoss(t *trial) error {
	last, err := t.withSecondNode(second.ServePing, "iWARP has no CM messages to lose", func(node *second.Node) error {
		return t.withAgent(func(child *agent.Child) error { return t.loseEach(node, child) })
	})
	for _, failure := range last.ServerFailures {
		t.failf("the server gets through each connection too", "%s", failure)
	}
	t.Summary = "connections survived the loss of a REQ, a REP, an RTU, a DREQ and a DREP, and the counters show each resend"
	return err
}

// loseEach starts a connection for each message in turn, and lets them wait for their resends together.
func (t *trial) loseEach(node *second.Node, child *agent.Child) error {
	clean, err := t.connect(child, toService)
	if err != nil {
		return err
	}
	before, err := t.bothCounters(node)
	if err != nil {
		return err
	}
	heal, err := t.breakLink(wire.LinkChange{Action: wire.LinkStatus})
	if err != nil {
		return err
	}
	options, least := t.connectOptions(toService), caused{}
	options.Timeout += 2 * resendTime
	ctx, cancel := t.deadline()
	defer cancel()
	for _, loss := range losses {
		if _, err := (wire.LinkChange{Action: wire.LinkDrop, Message: loss.message.String()}).Apply(ctx); err != nil {
			return err
		}
		if err := cmp.Or(child.Begin(ctx, options, false), t.awaitDrop(loss.message)); err != nil {
			return err
		}
		for place, counters := range map[string][]counter{port{device: clean.Device, number: clean.Port}.String(): loss.client, secondPort: loss.server} {
			for _, c := range counters {
				least.on(place)[c]++
			}
		}
	}
	stories, err := child.Collect(ctx, 2*options.Timeout)
	if err = cmp.Or(err, heal()); err != nil {
		return err
	}
	for i, c := range stories {
		if c.Failure != nil {
			t.failf(fmt.Sprintf("a connection survives the loss of its %s", losses[i].message), "%v", c.Failure)
			continue
		}
		slowest := slices.MaxFunc(c.Timings, func(a, b workload.Timing) int { return cmp.Compare(a.Total, b.Total) })
		t.detailf("%s lost: %s took %s", losses[i].message, slowest.Step, text.Duration(slowest.Total))
	}
	for deadline := time.Now().Add(countingLag); ; time.Sleep(50 * time.Millisecond) {
		after, err := t.bothCounters(node)
		if short := shortfalls(deltas(before, after), least); err != nil || len(short) == 0 || time.Now().After(deadline) {
			t.Problems, t.Counters = append(t.Problems, short...), deltas(before, after)
			return err
		}
	}
}

// awaitDrop is what proves that the message was lost.
func (t *trial) awaitDrop(message ib.CMMessage) error {
	for deadline := time.Now().Add(t.StepTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if state, err := (wire.LinkChange{Action: wire.LinkStatus}).Apply(t.ctx); err != nil || len(state.Drop) == 0 {
			return err
		}
	}
	return Problem{Expected: fmt.Sprintf("a connection sends a %s for the link to lose", message), Seen: "none came within " + text.Duration(t.StepTimeout)}
}

func (t *trial) bothCounters(node *second.Node) ([]baseline.PortCounters, error) {
	reply, err := t.order(node, second.ReadCounters)
	return append(t.readCounters(), baseline.PortCounters{Port: secondPort, Counters: reply.Counters}), err
}
