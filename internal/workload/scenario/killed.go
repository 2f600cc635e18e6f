package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

// Move is what a peer in another process does, before it waits to be killed.
type Move string

// The moves.
const (
	Listen         Move = "listen"
	TakeRequest    Move = "take-request"
	SendRequest    Move = "send-request"
	AwaitEstablish Move = "await-established"
)

// Order tells a peer to make a move.
type Order struct {
	Move    Move
	Setting Setting
	Server  netip.AddrPort
}

// RemotePeer is a Peer in another process.
type RemotePeer interface {
	Obey(Order) (netip.AddrPort, error)
	// Signal sends SIGKILL.
	Signal()
	// Kill returns once the kernel has cleaned up after the process.
	Kill() error
}

// Peer makes moves, and never tidies up: that is left to the kernel.
type Peer struct{ end *workload.Endpoint }

// Obey makes a move, and returns the peer's own address.
func (p *Peer) Obey(order Order) (address netip.AddrPort, err error) {
	if p.end == nil {
		if p.end, err = workload.NewEndpoint(context.Background(), verbs.Connected, order.Setting.Patience, nil); err != nil {
			return address, err
		}
		if err := p.end.Open(); err != nil {
			return address, err
		}
	}
	switch order.Move {
	case Listen:
		err = workload.BindAndListen(p.end.ID, netip.AddrPortFrom(order.Setting.Address, 0), workload.ShortBacklog)
	case TakeRequest:
		_, err = p.end.Await(ib.EventConnectRequest)
	case SendRequest:
		err = p.sendRequest(order)
	case AwaitEstablish:
		_, err = p.end.Await(ib.EventEstablished)
	default:
		err = errors.New("unknown step")
	}
	return p.end.ID.Source(), err
}

func (p *Peer) sendRequest(order Order) error {
	if err := p.end.ResolveAddress(order.Setting.Address, order.Server); err != nil {
		return err
	}
	if err := p.end.ResolveRoute(); err != nil {
		return err
	}
	if err := p.end.CreateQP(bufferSize); err != nil {
		return err
	}
	return p.end.Connect(usualParams)
}

func (s *runner) peer() RemotePeer {
	peer, err := s.startPeer()
	s.must("starting the peer process", err)
	s.cleanup(peer.Kill)
	return peer
}

func (s *runner) order(peer RemotePeer, move Move, server netip.AddrPort) netip.AddrPort {
	address, err := peer.Obey(Order{Move: move, Setting: s.Setting, Server: server})
	s.must(fmt.Sprintf("the peer process's step %q", move), err)
	return address
}

func (s *runner) kill(peer RemotePeer) { s.must("killing the peer process", peer.Kill()) }

func (s *runner) requestFromPeer() (RemotePeer, *workload.Endpoint) {
	listener, peer := s.listener(verbs.Connected), s.peer()
	s.order(peer, SendRequest, listener.ID.Source())
	server, _ := s.incoming(listener, verbs.Connected)
	return peer, server
}

func clientKilledBeforeAccept(s *runner) {
	peer, server := s.requestFromPeer()
	if s.IWARP {
		// siw holds a dying client in the kernel until its request is answered.
		peer.Signal()
		time.Sleep(100 * time.Millisecond)
	} else {
		s.kill(peer)
	}
	// Whether the accept itself fails depends on whether the kernel has heard by then.
	err := server.ID.Accept(usualParams)
	s.kill(peer)
	if err == nil {
		s.expectAbandoned(server)
	}
}

func clientKilledAfterAccept(s *runner) {
	peer, server := s.requestFromPeer()
	s.must("rdma_accept", server.ID.Accept(usualParams))
	s.kill(peer)
	s.expectAbandoned(server)
}

// expectAbandoned allows for iWARP, where the kernel finishes the handshake without the client's process.
func (s *runner) expectAbandoned(server *workload.Endpoint) {
	if !s.IWARP {
		s.expectRejection(server, "server", ib.RejectConsumer, ib.RejectTimeout)
		return
	}
	event, err := server.NextEvent()
	s.must("waiting for the server's event after its client was killed", err)
	if event.Kind == ib.EventEstablished && event.Status == 0 {
		s.expectLoss(server)
	}
}

// expectLoss takes any status on iWARP, where a killed peer resets the TCP connection.
func (s *runner) expectLoss(server *workload.Endpoint) {
	event, err := server.Await(ib.EventDisconnected)
	if !s.IWARP || event.Kind != ib.EventDisconnected {
		s.must("waiting for the server's DISCONNECTED event after its peer was killed", err)
	}
}

func serverKilledBeforeAccept(s *runner) {
	peer := s.peer()
	client := s.client(verbs.Connected, s.order(peer, Listen, netip.AddrPort{}))
	s.must("rdma_connect", client.Connect(usualParams))
	s.order(peer, TakeRequest, netip.AddrPort{})
	s.kill(peer)
	s.expectRejection(client, "client", ib.RejectConsumer)
}

func peerKilledWhenConnected(s *runner) {
	peer, server := s.requestFromPeer()
	s.must("rdma_accept", server.ID.Accept(usualParams))
	s.order(peer, AwaitEstablish, netip.AddrPort{})
	s.expect(server, "server", ib.EventEstablished)
	s.kill(peer)
	s.expectLoss(server)
}
