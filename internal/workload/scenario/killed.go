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

// PeerStep is what a peer in another process does, before it waits to be killed.
type PeerStep string

// The steps.
const (
	Listen         PeerStep = "listen"
	TakeRequest    PeerStep = "take-request"
	SendRequest    PeerStep = "send-request"
	AwaitEstablish PeerStep = "await-established"
)

// PeerRequest tells a peer to take a step.
type PeerRequest struct {
	Step    PeerStep
	Setting Setting
	Server  netip.AddrPort
}

// RemotePeer is a Peer in another process.
type RemotePeer interface {
	Do(PeerRequest) (netip.AddrPort, error)
	// SendKill sends SIGKILL, and does not wait.
	SendKill()
	// Kill returns once the kernel has cleaned up after the process.
	Kill() error
}

// Peer takes steps, and never destroys what it made: that is left to the kernel.
type Peer struct{ end *workload.Endpoint }

// Do takes a step, and returns the peer's own address.
func (p *Peer) Do(request PeerRequest) (address netip.AddrPort, err error) {
	if p.end == nil {
		if p.end, err = workload.NewEndpoint(context.Background(), verbs.Connected, request.Setting.Patience, nil); err != nil {
			return address, err
		}
		if err := p.end.Open(); err != nil {
			return address, err
		}
	}
	switch request.Step {
	case Listen:
		err = workload.BindAndListen(p.end.ID, netip.AddrPortFrom(request.Setting.Address, 0), workload.ShortBacklog)
	case TakeRequest:
		_, err = p.end.Await(ib.EventConnectRequest)
	case SendRequest:
		err = p.sendRequest(request)
	case AwaitEstablish:
		_, err = p.end.Await(ib.EventEstablished)
	default:
		err = errors.New("unknown step")
	}
	return p.end.ID.Source(), err
}

func (p *Peer) sendRequest(request PeerRequest) error {
	if err := p.end.ResolveAddress(request.Setting.Address, request.Server); err != nil {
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

func (s *runner) peerDoes(peer RemotePeer, step PeerStep, server netip.AddrPort) netip.AddrPort {
	address, err := peer.Do(PeerRequest{Step: step, Setting: s.Setting, Server: server})
	s.must(fmt.Sprintf("the peer process's step %q", step), err)
	return address
}

func (s *runner) kill(peer RemotePeer) { s.must("killing the peer process", peer.Kill()) }

func (s *runner) requestFromPeer() (RemotePeer, *workload.Endpoint) {
	listener, peer := s.listener(verbs.Connected), s.peer()
	s.peerDoes(peer, SendRequest, listener.ID.Source())
	server, _ := s.incoming(listener, verbs.Connected)
	return peer, server
}

func clientKilledBeforeAccept(s *runner) {
	peer, server := s.requestFromPeer()
	if s.IWARP {
		// siw holds a dying client in the kernel until its request is answered.
		peer.SendKill()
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
	client := s.client(verbs.Connected, s.peerDoes(peer, Listen, netip.AddrPort{}))
	s.must("rdma_connect", client.Connect(usualParams))
	s.peerDoes(peer, TakeRequest, netip.AddrPort{})
	s.kill(peer)
	s.expectRejection(client, "client", ib.RejectConsumer)
}

func peerKilledWhenConnected(s *runner) {
	peer, server := s.requestFromPeer()
	s.must("rdma_accept", server.ID.Accept(usualParams))
	s.peerDoes(peer, AwaitEstablish, netip.AddrPort{})
	s.expect(server, "server", ib.EventEstablished)
	s.kill(peer)
	s.expectLoss(server)
}
