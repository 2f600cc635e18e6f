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

func (s *runner) lookUp(data []byte) (client, server *workload.Endpoint) {
	s.notOnIWARP("iWARP has no datagram service")
	listener := s.listener(verbs.Datagram)
	client = s.client(verbs.Datagram, listener.ID.Source())
	s.must("rdma_connect", client.Connect(withData(data)))
	server, request := s.incoming(listener, verbs.Datagram)
	s.expectPrivateData("lookup", request, data)
	return client, server
}

func datagramLookup(s *runner) {
	client, server := s.lookUp(nonzeroBytes(maxLookupData))
	answer := nonzeroBytes(maxLookupReplyData)
	s.must("posting a receive", server.QP.PostRecv(1, server.Buffer(0, bufferSize)))
	s.must("rdma_accept", server.ID.Accept(withData(answer)))
	found := s.expect(client, "client", ib.EventEstablished)
	s.expectPrivateData("lookup's reply", found, answer)
	equal(s, "the QP number that the lookup found", found.Service.QP, server.QP.Number)
	equal(s, "the Q_Key that the lookup found", found.Service.QKey, datagramQKey)

	ah, err := client.PD.CreateAH(found.Service.Path)
	s.must("creating an address handle from the path that the lookup found", err)
	s.cleanup(ah.Destroy)
	message := client.Buffer(0, bufferSize-routeHeaderSize)
	workload.RandomBytes(message.Bytes)
	s.must("posting a datagram", client.QP.PostDatagram(1, message, ah, found.Service))
	_, err = client.Complete(1)
	s.must("sending a datagram", err)
	_, err = server.Complete(1)
	s.must("receiving the datagram at the service that the lookup found", err)
	s.sameBytes("the datagram", server.Memory[routeHeaderSize:], message.Bytes)
}

func datagramRefusal(s *runner) {
	client, server := s.lookUp(nil)
	data := nonzeroBytes(maxLookupReplyData)
	s.must("rdma_reject", server.ID.Reject(data))
	s.expectPrivateData("lookup's refusal", s.expectFailure(client, "client", ib.EventUnreachable, lookupRefused), data)

	client = s.client(verbs.Datagram, s.unusedPort(verbs.Datagram))
	s.must("rdma_connect", client.Connect(usualParams))
	s.expectFailure(client, "client of a service that does not exist", ib.EventUnreachable, lookupUnsupported)
}
