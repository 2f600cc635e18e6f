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

// What rdma_cm leaves of the private data of the CM's messages: rdma_connect(3) and rdma_accept(3).
const (
	maxRequestData = 56
	maxReplyData   = 196
	maxRejectData  = 148
)

func noListener(s *stage) { s.expectNobodyAt(s.silentPort(verbs.Connected)) }

func (s *stage) expectNobodyAt(address netip.AddrPort) {
	client := s.client(verbs.Connected, address)
	err := client.Connect(usualTerms)
	if s.IWARP && errors.Is(err, unix.ECONNREFUSED) {
		return // siw hears TCP's answer inside the call
	}
	s.must("rdma_connect succeeds", err)
	s.expectRejection(client, "client", ib.RejectInvalidServiceID)
}

// expectRejection takes, on iWARP, the errno that stands for a reason there.
func (s *stage) expectRejection(e *workload.Endpoint, who string, reasons ...ib.RejectReason) verbs.Event {
	statuses := []int{-int(unix.ECONNREFUSED), -int(unix.ECONNRESET)}
	if !s.IWARP {
		statuses = nil
		for _, reason := range reasons {
			statuses = append(statuses, int(reason))
		}
	}
	return s.expectFailure(e, who, ib.EventRejected, statuses...)
}

func portReuse(s *stage) {
	first := s.listener(verbs.Connected)
	address := first.ID.Source()
	if err := s.endpoint(verbs.Connected).ID.Bind(address); !errors.Is(err, unix.EADDRINUSE) {
		s.failf("binding a listener's port fails with EADDRINUSE", "it gave %v", err)
	}
	s.must("a listener can be destroyed", first.Close())
	second := s.endpoint(verbs.Connected)
	s.must("the port of a destroyed listener can be bound", second.ID.Bind(address))
	s.expectNobodyAt(address)
	s.must("the port can be listened on again", second.ID.Listen(workload.ShortBacklog))
	s.accept(s.requestFrom(s.client(verbs.Connected, address), second, usualTerms), usualTerms)
}

func refusal(s *stage) {
	for _, size := range []int{maxRejectData, 5} {
		p, excuse := s.request(usualTerms), someData(size)
		s.must("rdma_reject succeeds", p.server.ID.Reject(excuse))
		s.carries("refusal", s.expectRejection(p.client, "client", ib.RejectConsumer), excuse)
	}
}

func privateData(s *stage) {
	for _, sizes := range [][2]int{{maxRequestData, maxReplyData}, {3, 7}, {0, 0}} {
		asked, answered := someData(sizes[0]), someData(sizes[1])
		p := s.request(withData(asked))
		s.carries("request", p.request, asked)
		s.carries("reply", s.accept(p, withData(answered)).reply, answered)
	}
}

func privateDataLimit(s *stage) {
	s.notOnIWARP("iWARP takes as much private data as rdma_cm can pass")
	refused := func(call string, size int, err error) {
		if !errors.Is(err, unix.EINVAL) {
			s.failf(fmt.Sprintf("%s with %d bytes of private data fails with EINVAL", call, size), "it gave %v", err)
		}
	}
	client := s.client(verbs.Connected, s.listener(verbs.Connected).ID.Source())
	refused("rdma_connect", maxRequestData+1, client.Connect(withData(someData(maxRequestData+1))))
	refused("rdma_accept", maxReplyData+1, s.request(usualTerms).server.ID.Accept(withData(someData(maxReplyData+1))))
	refused("rdma_reject", maxRejectData+1, s.request(usualTerms).server.ID.Reject(someData(maxRejectData+1)))
}
