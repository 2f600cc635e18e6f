package check

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"rdmascope/internal/check/second"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/lab/wire"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload"
)

const needsTwoNodes skip = `needs a second host, and a link that can be made to misbehave: run "rdmascope lab check"`

// toService leads to the server on the second node.
var toService = route{peer: netip.AddrPortFrom(second.Service.Addr(), workload.DefaultPort)}

// withSecondNode runs use with a server on the lab's second node, and holds that node's kernel to the same as ours.
func (t *trial) withSecondNode(serve second.Order, whyNotIWARP string, use func(*second.Node) error) (last second.Reply, err error) {
	switch sites, err := t.sites(); {
	case err != nil:
		return last, err
	case !slices.ContainsFunc(sites, func(s site) bool { return !s.isIWARP() }):
		return last, skip(whyNotIWARP + ": use --device rxe")
	case !wire.HasTwoNodes() || t.report.Hostname != "lab1":
		return last, needsTwoNodes
	}
	if err := t.needsRoot(); err != nil {
		return last, err
	}
	reset, err := t.journal.Record(undo.RunCommand("/", second.ResetCommand))
	if err != nil {
		return last, err
	}
	node := second.Connect(context.WithoutCancel(t.ctx))
	defer node.Close()
	if _, err = t.order(node, serve); err == nil {
		err = use(node)
	}
	last, unfinished := t.order(node, second.Finish)
	t.leaks.beginOnSecond(last.Began)
	for _, trouble := range watch.Troubles(last.Log) {
		t.failf("the second node's kernel logs no WARNING, BUG, oops or other report", "%s", trouble.Text)
	}
	if len(last.LeftBehind) > 0 {
		t.failf("no RDMA object is left behind on the second node", "%s", listSome(last.LeftBehind))
	}
	if (err != nil || len(t.Problems) > 0) && len(last.Log) > 0 {
		t.save(string(t.Name)+".node2.kernel.log", logText(last.Log))
	}
	return last, cmp.Or(err, unfinished, reset())
}

func (t *trial) order(node *second.Node, order second.Order) (second.Reply, error) {
	ctx, cancel := t.deadline()
	defer cancel()
	reply, err := node.Do(ctx, order)
	if missing := second.MissingError(""); errors.As(err, &missing) {
		return reply, skip(missing)
	}
	return reply, expect("the second node does its part", err)
}

// breakLink changes the lab's link, having recorded how to heal it.
func (t *trial) breakLink(change wire.LinkChange) (heal func() error, err error) {
	if heal, err = t.journal.Record(undo.RunCommand("/", wire.Binary+" lab link heal")); err == nil {
		_, err = change.Apply(t.ctx)
	}
	return heal, err
}
