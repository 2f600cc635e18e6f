package checktest

import (
	"context"
	"net/netip"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/check/watch"
	"rdmascope/internal/ib"
	"rdmascope/internal/snapshot"
)

// Peer is a check.Peer, and its check.Server.
type Peer struct {
	// Steps records what was done to it: cut, heal, take-over, announce, and "drop MESSAGE".
	Steps []string
	// OnStep, if not nil, is told of each step, and gives its error.
	OnStep func(step string) error
	// NeverDrops keeps every drop pending.
	NeverDrops bool
	Counts     cmcount.Counts
	Leaked     []watch.Leak
}

func (p *Peer) step(name string) error {
	p.Steps = append(p.Steps, name)
	if p.OnStep == nil {
		return nil
	}
	return p.OnStep(name)
}

// Serve implements check.Peer.
func (p *Peer) Serve(_ *check.T, _ *check.Env, _ check.PeerNeeds, use func(check.Server) error) error {
	return use(p)
}

// Leaks implements check.Peer.
func (p *Peer) Leaks(context.Context) ([]watch.Leak, error) { return p.Leaked, nil }

// Route implements check.Server.
func (p *Peer) Route() check.Route {
	return check.Route{Peer: netip.MustParseAddrPort("192.0.2.100:7471")}
}

// Cut implements check.Server.
func (p *Peer) Cut() (heal func() error, err error) {
	return func() error { return p.step("heal") }, p.step("cut")
}

// DropNext implements check.Server.
func (p *Peer) DropNext(message ib.CMMessage) error { return p.step("drop " + message.String()) }

// DropPending implements check.Server.
func (p *Peer) DropPending() (bool, error) { return p.NeverDrops, nil }

// Counters implements check.Server.
func (p *Peer) Counters() (snapshot.Counters, error) { return asCounters(p.Counts), nil }

// TakeOver implements check.Server.
func (p *Peer) TakeOver() error { return p.step("take-over") }

// Announce implements check.Server.
func (p *Peer) Announce() error { return p.step("announce") }
