package scenario

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

const bufferSize = 256

// usualTerms are for where the terms do not matter.
var usualTerms = verbs.Params{InitiatorDepth: 1, ResponderResources: 1, RetryCount: 6, RNRRetry: 6}

func withData(data []byte) verbs.Params {
	terms := usualTerms
	terms.Data = data
	return terms
}

func (s *stage) blank(space verbs.PortSpace) *workload.Endpoint {
	e, err := workload.NewEndpoint(s.ctx, space, s.Patience, nil)
	s.must("an endpoint can be prepared", err)
	s.atEnd(e.Close)
	return e
}

func (s *stage) endpoint(space verbs.PortSpace) *workload.Endpoint {
	e := s.blank(space)
	s.must("an id can be created", e.Open())
	return e
}

func (s *stage) anyPort() netip.AddrPort { return netip.AddrPortFrom(s.Address, 0) }

func (s *stage) listener(space verbs.PortSpace) *workload.Endpoint {
	e := s.endpoint(space)
	s.must("listening works", workload.BindAndListen(e.ID, s.anyPort(), workload.ShortBacklog))
	return e
}

// silentPort holds a port, so that no other program can be listening on it.
func (s *stage) silentPort(space verbs.PortSpace) netip.AddrPort {
	e := s.endpoint(space)
	s.must("a port can be bound", e.ID.Bind(s.anyPort()))
	return e.ID.Source()
}

// prepare takes a client as far as being able to connect.
func (s *stage) prepare(client *workload.Endpoint, server netip.AddrPort) *workload.Endpoint {
	s.must("the address resolves", client.ResolveAddress(s.Address, server))
	s.must("the route resolves", client.ResolveRoute())
	s.must("a QP can be created", client.CreateQP(2*bufferSize))
	return client
}

func (s *stage) client(space verbs.PortSpace, server netip.AddrPort) *workload.Endpoint {
	return s.prepare(s.endpoint(space), server)
}

// expect waits for an event with status 0.
func (s *stage) expect(e *workload.Endpoint, who string, kind ib.CMEvent) verbs.Event {
	event, err := e.Await(kind)
	s.must(fmt.Sprintf("the %s gets %s", who, kind), err)
	return event
}

// expectFailure waits for an event of one kind, with one of these statuses.
func (s *stage) expectFailure(e *workload.Endpoint, who string, kind ib.CMEvent, statuses ...int) verbs.Event {
	expected := fmt.Sprintf("the %s gets %s with status %d", who, kind, statuses[0])
	for _, status := range statuses[1:] {
		expected += fmt.Sprint(" or ", status)
	}
	event, err := e.NextEvent()
	s.must(expected, err)
	if event.Kind != kind || !slices.Contains(statuses, event.Status) {
		s.failf(expected, "%s with status %d", event.Kind, event.Status)
	}
	return event
}

// incoming takes the next request, and readies its endpoint for an accept.
func (s *stage) incoming(listener *workload.Endpoint, space verbs.PortSpace) (*workload.Endpoint, verbs.Event) {
	server := s.blank(space)
	request := s.expect(listener, "listener", ib.EventConnectRequest)
	s.must("a request can be moved to another channel", server.Adopt(request))
	s.must("a QP can be created", server.CreateQP(2*bufferSize))
	return server, request
}

// pair is a connection in the making.
type pair struct {
	client, server *workload.Endpoint
	request, reply verbs.Event
}

func (s *stage) request(terms verbs.Params) *pair {
	listener := s.listener(verbs.Connected)
	return s.requestFrom(s.client(verbs.Connected, listener.ID.Source()), listener, terms)
}

func (s *stage) requestFrom(client, listener *workload.Endpoint, terms verbs.Params) *pair {
	s.must("rdma_connect succeeds", client.Connect(terms))
	server, request := s.incoming(listener, verbs.Connected)
	return &pair{client: client, server: server, request: request}
}

func (s *stage) accept(p *pair, terms verbs.Params) *pair {
	s.must("rdma_accept succeeds", p.server.ID.Accept(terms))
	p.reply = s.expect(p.client, "client", ib.EventEstablished)
	s.expect(p.server, "server", ib.EventEstablished)
	return p
}

func (s *stage) connected() *pair { return s.accept(s.request(usualTerms), usualTerms) }

// carries checks private data. A CM message has a field of fixed size, whose rest must be zeros, not kernel memory.
func (s *stage) carries(what string, event verbs.Event, sent []byte) {
	got := event.Params.Data
	expected := fmt.Sprintf("the %d bytes of private data in the %s arrive unchanged", len(sent), what)
	if len(got) < len(sent) {
		s.failf(expected, "%d bytes arrived", len(got))
	}
	s.sameBytes(expected+", padded with zeros", got, append(bytes.Clone(sent), make([]byte, len(got)-len(sent))...))
}

func (s *stage) sameBytes(expected string, got, want []byte) {
	for i := range want {
		if got[i] != want[i] {
			s.failf(expected, "byte %d is %#02x, not %#02x", i, got[i], want[i])
		}
	}
}

// someData has no zeros, so that its end shows.
func someData(size int) []byte {
	data := workload.RandomBytes(make([]byte, size))
	for i := range data {
		data[i] = max(data[i], 1)
	}
	return data
}
