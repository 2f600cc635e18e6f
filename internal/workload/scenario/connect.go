package scenario

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

// The private data that rdma_cm leaves to an application in the CM's messages: rdma_connect(3) and rdma_accept(3).
const (
	maxRequestData = 56
	maxReplyData   = 196
	maxRejectData  = 148
)

func noListener(s *runner) { s.expectNoListenerAt(s.unusedPort(verbs.Connected)) }

func (s *runner) expectNoListenerAt(address netip.AddrPort) {
	client := s.client(verbs.Connected, address)
	err := client.Connect(usualParams)
	if s.IWARP && errors.Is(err, unix.ECONNREFUSED) {
		return // siw gets TCP's refusal before the call returns
	}
	s.must("rdma_connect", err)
	s.expectRejection(client, "client", ib.RejectInvalidServiceID)
}

// expectRejection waits for REJECTED with one of the reasons. iWARP has no reasons, and gives an errno instead.
func (s *runner) expectRejection(e *workload.Endpoint, who string, reasons ...ib.RejectReason) verbs.Event {
	statuses := []int{-int(unix.ECONNREFUSED), -int(unix.ECONNRESET)}
	if !s.IWARP {
		statuses = nil
		for _, reason := range reasons {
			statuses = append(statuses, int(reason))
		}
	}
	return s.expectFailure(e, who, ib.EventRejected, statuses...)
}

func portReuse(s *runner) {
	first := s.listener(verbs.Connected)
	address := first.ID.Source()
	s.expectErrno(unix.EADDRINUSE, "binding the port of a listener", s.endpoint(verbs.Connected).ID.Bind(address))
	s.must("destroying a listener", first.Close())
	second := s.endpoint(verbs.Connected)
	s.must("binding the port of a destroyed listener", second.ID.Bind(address))
	s.expectNoListenerAt(address)
	s.must("listening on the port of a destroyed listener", second.ID.Listen(workload.ShortBacklog))
	s.accept(s.requestFrom(s.client(verbs.Connected, address), second, usualParams), usualParams)
}

func refusal(s *runner) {
	for _, size := range []int{maxRejectData, 5} {
		p, data := s.request(usualParams), nonzeroBytes(size)
		s.must("rdma_reject", p.server.ID.Reject(data))
		s.expectPrivateData("refusal", s.expectRejection(p.client, "client", ib.RejectConsumer), data)
	}
}

func privateData(s *runner) {
	for _, sizes := range [][2]int{{maxRequestData, maxReplyData}, {3, 7}, {0, 0}} {
		asked, answered := nonzeroBytes(sizes[0]), nonzeroBytes(sizes[1])
		p := s.request(withData(asked))
		s.expectPrivateData("request", p.request, asked)
		s.expectPrivateData("reply", s.accept(p, withData(answered)).reply, answered)
	}
}

func privateDataLimit(s *runner) {
	s.notOnIWARP("iWARP takes as much private data as rdma_cm can pass")
	refused := func(call string, size int, err error) {
		s.expectErrno(unix.EINVAL, fmt.Sprintf("%s with %d bytes of private data", call, size), err)
	}
	client := s.client(verbs.Connected, s.listener(verbs.Connected).ID.Source())
	refused("rdma_connect", maxRequestData+1, client.Connect(withData(nonzeroBytes(maxRequestData+1))))
	refused("rdma_accept", maxReplyData+1, s.request(usualParams).server.ID.Accept(withData(nonzeroBytes(maxReplyData+1))))
	refused("rdma_reject", maxRejectData+1, s.request(usualParams).server.ID.Reject(nonzeroBytes(maxRejectData+1)))
}
