package scenario

import (
	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

const (
	maxLookupData      = 180
	maxLookupReplyData = 136
	// datagramQKey is RDMA_UDP_QKEY.
	datagramQKey = 0x01234567
	// routeHeaderSize is what precedes a datagram in its receive buffer.
	routeHeaderSize = 40

	// Statuses of a SIDR_REP: enum ib_cm_sidr_status.
	lookupUnsupported = 1
	lookupRefused     = 2
)

func (s *stage) lookUp(data []byte) (client, server *workload.Endpoint) {
	s.notOnIWARP("iWARP has no datagram service")
	listener := s.listener(verbs.Datagram)
	client = s.client(verbs.Datagram, listener.ID.Source())
	s.must("rdma_connect succeeds", client.Connect(withData(data)))
	server, request := s.incoming(listener, verbs.Datagram)
	s.carries("lookup", request, data)
	return client, server
}

func datagramLookup(s *stage) {
	client, server := s.lookUp(someData(maxLookupData))
	answer := someData(maxLookupReplyData)
	s.must("a receive can be posted", server.QP.PostRecv(1, server.Buffer(0, bufferSize)))
	s.must("rdma_accept succeeds", server.ID.Accept(withData(answer)))
	found := s.expect(client, "client", ib.EventEstablished)
	s.carries("lookup's reply", found, answer)
	equal(s, "the QP number that the lookup found", found.Service.QP, server.QP.Number)
	equal(s, "the Q_Key that the lookup found", found.Service.QKey, datagramQKey)

	ah, err := client.PD.CreateAH(found.Service.Path)
	s.must("the path that the lookup found makes an address handle", err)
	s.atEnd(ah.Destroy)
	message := client.Buffer(0, bufferSize-routeHeaderSize)
	workload.RandomBytes(message.Bytes)
	s.must("a datagram can be posted", client.QP.PostDatagram(1, message, ah, found.Service))
	_, err = client.Complete(1)
	s.must("the datagram is sent", err)
	_, err = server.Complete(1)
	s.must("the datagram reaches the service that the lookup found", err)
	s.sameBytes("the datagram arrives unchanged", server.Memory[routeHeaderSize:], message.Bytes)
}

func datagramRefusal(s *stage) {
	client, server := s.lookUp(nil)
	excuse := someData(maxLookupReplyData)
	s.must("rdma_reject succeeds", server.ID.Reject(excuse))
	s.carries("lookup's refusal", s.expectFailure(client, "client", ib.EventUnreachable, lookupRefused), excuse)

	client = s.client(verbs.Datagram, s.silentPort(verbs.Datagram))
	s.must("rdma_connect succeeds", client.Connect(usualTerms))
	s.expectFailure(client, "client of a service that does not exist", ib.EventUnreachable, lookupUnsupported)
}
