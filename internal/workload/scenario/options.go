package scenario

import (
	"errors"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
	"rdmascope/internal/workload"
)

// No two values are alike and none is a default, so that a value that is dropped or swapped shows. Depths are powers of
// two, to which drivers round them.
var (
	clientParams = verbs.Params{InitiatorDepth: 2, ResponderResources: 4, RetryCount: 5, RNRRetry: 3}
	serverParams = verbs.Params{InitiatorDepth: 4, ResponderResources: 2, RNRRetry: 6}
)

const (
	clientAckTimeout = 13
	serverAckTimeout = 11
	typeOfService    = 0x20
)

func connectionOptions(s *runner) {
	listener, client := s.listener(verbs.Connected), s.endpoint(verbs.Connected)
	s.must("setting the ACK timeout", client.ID.Set(verbs.AckTimeout, clientAckTimeout))
	s.must("setting the type of service", client.ID.Set(verbs.TypeOfService, typeOfService))
	p := s.requestFrom(s.prepare(client, listener.ID.Source()), listener, clientParams)
	s.must("setting the ACK timeout", p.server.ID.Set(verbs.AckTimeout, serverAckTimeout))
	s.accept(p, serverParams)

	equal(s, "the server's own address", p.server.ID.Source(), listener.ID.Source())
	equal(s, "the client's address, as the server sees it,", p.server.ID.Destination(), client.ID.Source())
	s.expectState("the client's QP", s.state(p.client), verbs.ReadyToSend)
	s.expectState("the server's QP", s.state(p.server), verbs.ReadyToSend)
	clientQP, serverQP := s.query(p.client), s.query(p.server)
	if s.IWARP {
		// iWARP has no timers, and its drivers differ on which depth is which.
		for who, qp := range map[string]verbs.QPAttr{"client": clientQP, "server": serverQP} {
			equal(s, "the sum of the RDMA read depths of the "+who+"'s QP", qp.ReadsInitiated+qp.ReadsServed, clientParams.InitiatorDepth+clientParams.ResponderResources)
		}
		return
	}
	s.expectEventParams("request", p.request.Params, clientParams, p.client.QP)
	equal(s, "the retry count in the request", p.request.Params.RetryCount, clientParams.RetryCount)
	s.expectEventParams("reply", p.reply.Params, serverParams, p.server.QP)
	s.expectQPParams("client", clientQP, clientParams, serverParams, clientAckTimeout)
	s.expectQPParams("server", serverQP, serverParams, clientParams, serverAckTimeout)
	equal(s, "the peer of the client's QP", clientQP.PeerQP, p.server.QP.Number)
	equal(s, "the peer of the server's QP", serverQP.PeerQP, p.client.QP.Number)
	equal(s, "the PSN that the server expects", serverQP.RQPSN, clientQP.SQPSN)
	equal(s, "the PSN that the client expects", clientQP.RQPSN, serverQP.SQPSN)
	equal(s, "the server's path MTU", serverQP.PathMTU, clientQP.PathMTU)
}

func (s *runner) query(e *workload.Endpoint) verbs.QPAttr {
	attr, err := e.QP.Query()
	if errors.Is(err, errors.ErrUnsupported) && workload.DriverOf(s.Device).OwnTimers != "" {
		s.notApplicable("the driver does not tell a QP's settings")
	}
	s.must("querying a QP", err)
	return attr
}

func (s *runner) state(e *workload.Endpoint) ib.QPState {
	state, err := e.QP.State()
	s.must("querying a QP's state", err)
	return state
}

func (s *runner) expectState(qp string, state, want ib.QPState) {
	equal(s, "the state of "+qp, state, want)
}

// expectEventParams checks an event's parameters. An event gives the read depths from its receiver's side, so swapped.
func (s *runner) expectEventParams(message string, got, offered verbs.Params, sender *verbs.QP) {
	equal(s, "the responder resources in the "+message, got.ResponderResources, offered.InitiatorDepth)
	equal(s, "the initiator depth in the "+message, got.InitiatorDepth, offered.ResponderResources)
	equal(s, "the RNR retry count in the "+message, got.RNRRetry, offered.RNRRetry)
	equal(s, "the QP number in the "+message, got.QP, sender.Number)
}

// expectQPParams checks a QP. The client chooses both retry counts, and each side the other's RNR retry count.
func (s *runner) expectQPParams(who string, qp verbs.QPAttr, own, peer verbs.Params, ackTimeout uint8) {
	of := " of the " + who + "'s QP"
	d := workload.DriverOf(s.Device)
	if d.OwnTimers == "" {
		equal(s, "the ACK timeout"+of, qp.AckTimeout, ackTimeout)
	}
	equal(s, "the retry count"+of, qp.RetryCount, clientParams.RetryCount)
	equal(s, "the RNR retry count"+of, qp.RNRRetry, peer.RNRRetry)
	equal(s, "the initiator depth"+of, qp.ReadsInitiated, own.InitiatorDepth)
	equal(s, "the responder resources"+of, qp.ReadsServed, own.ResponderResources)
	if s.RoCE && !d.QueryOmitsPath {
		const ecnBits = 3 // an adapter may set them
		equal(s, "the traffic class"+of, qp.Path.TrafficClass&^ecnBits, typeOfService)
	}
}
