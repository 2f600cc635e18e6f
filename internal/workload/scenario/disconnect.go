package scenario

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

// shortAckTimeout keeps TIMEWAIT short, where the path takes its lifetime from it.
const shortAckTimeout = 10

func clientDisconnects(s *runner) {
	listener, client := s.listener(verbs.Connected), s.endpoint(verbs.Connected)
	s.must("setting the ACK timeout", client.ID.Set(verbs.AckTimeout, shortAckTimeout))
	p := s.accept(s.requestFrom(s.prepare(client, listener.ID.Source()), listener, usualParams), usualParams)
	s.disconnect(p.client, "client", p.server, "server")
	if s.IWARP {
		return
	}
	const longestTimewait = 20 * time.Second // a subnet manager's usual packet lifetime gives a few seconds
	for who, e := range map[string]*workload.Endpoint{"client": p.client, "server": p.server} {
		e.Timeout += longestTimewait
		s.expect(e, who, ib.EventTimewaitExit)
	}
}

func serverDisconnects(s *runner) {
	p := s.connected()
	s.disconnect(p.server, "server", p.client, "client")
}

func (s *runner) disconnect(initiator *workload.Endpoint, initiatorName string, other *workload.Endpoint, otherName string) {
	const receiveID = 7
	for _, e := range []*workload.Endpoint{initiator, other} {
		s.must("posting a receive", e.QP.PostRecv(receiveID, e.Buffer(0, bufferSize)))
	}
	s.must("rdma_disconnect", initiator.ID.Disconnect())
	s.expect(other, otherName, ib.EventDisconnected)
	s.disconnectToo(other)
	s.expect(initiator, initiatorName, ib.EventDisconnected)
	for who, e := range map[string]*workload.Endpoint{initiatorName: initiator, otherName: other} {
		expected := fmt.Sprintf("the %s's posted receive is flushed", who)
		completion, err := e.NextCompletion(false)
		s.must(fmt.Sprintf("waiting for the %s's posted receive to be flushed", who), err)
		if completion.Status != ib.WCFlushed || completion.ID != receiveID {
			s.failf(expected, "after the disconnect, the %s's work request %d completed with %s; request %d should have been flushed",
				who, completion.ID, completion.Status, receiveID)
		}
		if !s.IWARP {
			s.expectState("the "+who+"'s QP after the disconnect", s.state(e), verbs.InError)
		}
	}
}

// disconnectToo allows for an iWARP connection that is gone already.
func (s *runner) disconnectToo(e *workload.Endpoint) {
	if err := e.ID.Disconnect(); !s.IWARP || !errors.Is(err, unix.EINVAL) {
		s.must("rdma_disconnect on the second side", err)
	}
}

func bothDisconnect(s *runner) {
	p := s.connected()
	s.must("rdma_disconnect", p.client.ID.Disconnect())
	s.disconnectToo(p.server)
	// If the server's call came in before the client's DREQ, each takes the other's DREQ for its answer.
	s.expect(p.client, "client", ib.EventDisconnected)
	s.expect(p.server, "server", ib.EventDisconnected)
}
