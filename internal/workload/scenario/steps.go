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

// usualParams are for the scenarios in which they do not matter.
var usualParams = verbs.Params{InitiatorDepth: 1, ResponderResources: 1, RetryCount: 6, RNRRetry: 6}

func withData(data []byte) verbs.Params {
	params := usualParams
	params.Data = data
	return params
}

func (s *runner) newEndpoint(space verbs.PortSpace) *workload.Endpoint {
	e, err := workload.NewEndpoint(s.ctx, space, s.Patience, nil)
	s.must("preparing an endpoint", err)
	s.cleanup(e.Close)
	return e
}

func (s *runner) endpoint(space verbs.PortSpace) *workload.Endpoint {
	e := s.newEndpoint(space)
	s.must("creating an rdma_cm id", e.Open())
	return e
}

func (s *runner) anyPort() netip.AddrPort { return netip.AddrPortFrom(s.Address, 0) }

func (s *runner) listener(space verbs.PortSpace) *workload.Endpoint {
	e := s.endpoint(space)
	s.must("listening on a free port", workload.BindAndListen(e.ID, s.anyPort(), workload.ShortBacklog))
	return e
}

// unusedPort holds a port, so that no other program can be listening on it.
func (s *runner) unusedPort(space verbs.PortSpace) netip.AddrPort {
	e := s.endpoint(space)
	s.must("binding a free port", e.ID.Bind(s.anyPort()))
	return e.ID.Source()
}

// prepare takes a client as far as being able to connect.
func (s *runner) prepare(client *workload.Endpoint, server netip.AddrPort) *workload.Endpoint {
	s.must("resolving the address", client.ResolveAddress(s.Address, server))
	s.must("resolving the route", client.ResolveRoute())
	s.must("creating a QP", client.CreateQP(2*bufferSize))
	return client
}

func (s *runner) client(space verbs.PortSpace, server netip.AddrPort) *workload.Endpoint {
	return s.prepare(s.endpoint(space), server)
}

// expect waits for an event with status 0.
func (s *runner) expect(e *workload.Endpoint, who string, kind ib.CMEvent) verbs.Event {
	event, err := e.Await(kind)
	s.must(fmt.Sprintf("waiting for the %s's %s event", who, kind), err)
	return event
}

// expectFailure waits for an event of one kind, with one of these statuses.
func (s *runner) expectFailure(e *workload.Endpoint, who string, kind ib.CMEvent, statuses ...int) verbs.Event {
	wanted := fmt.Sprintf("%s with status %d", kind, statuses[0])
	for _, status := range statuses[1:] {
		wanted += fmt.Sprint(" or ", status)
	}
	event, err := e.NextEvent()
	s.must(fmt.Sprintf("waiting for the %s to get %s", who, wanted), err)
	if event.Kind != kind || !slices.Contains(statuses, event.Status) {
		s.failf(fmt.Sprintf("the %s gets %s", who, wanted), "the %s got %s with status %d instead of %s", who, event.Kind, event.Status, wanted)
	}
	return event
}

// incoming takes the next request, and readies its endpoint for an accept.
func (s *runner) incoming(listener *workload.Endpoint, space verbs.PortSpace) (*workload.Endpoint, verbs.Event) {
	server := s.newEndpoint(space)
	request := s.expect(listener, "listener", ib.EventConnectRequest)
	s.must("moving a request to another event channel", server.Adopt(request))
	s.must("creating a QP", server.CreateQP(2*bufferSize))
	return server, request
}

// pair is the two ends of a connection, with the events of its handshake.
type pair struct {
	client, server *workload.Endpoint
	request, reply verbs.Event
}

func (s *runner) request(params verbs.Params) *pair {
	listener := s.listener(verbs.Connected)
	return s.requestFrom(s.client(verbs.Connected, listener.ID.Source()), listener, params)
}

func (s *runner) requestFrom(client, listener *workload.Endpoint, params verbs.Params) *pair {
	s.must("rdma_connect", client.Connect(params))
	server, request := s.incoming(listener, verbs.Connected)
	return &pair{client: client, server: server, request: request}
}

func (s *runner) accept(p *pair, params verbs.Params) *pair {
	s.must("rdma_accept", p.server.ID.Accept(params))
	p.reply = s.expect(p.client, "client", ib.EventEstablished)
	s.expect(p.server, "server", ib.EventEstablished)
	return p
}

func (s *runner) connected() *pair { return s.accept(s.request(usualParams), usualParams) }

// expectPrivateData checks private data. A CM message has a field of fixed size, whose rest must be zeros, not kernel memory.
func (s *runner) expectPrivateData(what string, event verbs.Event, sent []byte) {
	got := event.Params.Data
	subject := "the private data in the " + what
	if len(got) < len(sent) {
		s.failf(subject+" arrives unchanged", "only %d of the %d bytes of %s arrived", len(got), len(sent), subject)
	}
	s.sameBytes(subject, got, append(bytes.Clone(sent), make([]byte, len(got)-len(sent))...))
}

func (s *runner) sameBytes(subject string, got, want []byte) {
	for i := range want {
		if got[i] != want[i] {
			s.failf(subject+" arrives unchanged", "byte %d of %s arrived as %#02x instead of %#02x", i, subject, got[i], want[i])
		}
	}
}

// nonzeroBytes has no zeros, so that its end shows.
func nonzeroBytes(size int) []byte {
	data := workload.RandomBytes(make([]byte, size))
	for i := range data {
		data[i] = max(data[i], 1)
	}
	return data
}
