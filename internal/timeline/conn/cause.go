package conn

import (
	"fmt"
	"syscall"
	"time"

	"rdmascope/internal/ib"
	"rdmascope/internal/opt"
	"rdmascope/internal/text"
)

// CauseID names a kind of cause. The names are stable, and few enough to label a metric with.
type CauseID string

// The causes.
const (
	CauseNone             CauseID = "none"
	CauseNoListener       CauseID = "no-listener"
	CauseRefused          CauseID = "refused"
	CauseRejected         CauseID = "rejected"
	CauseNoAnswer         CauseID = "no-answer"
	CauseNoConfirmation   CauseID = "no-confirmation"
	CauseNotAccepted      CauseID = "not-accepted"
	CauseNoAddress        CauseID = "no-address"
	CauseNoRoute          CauseID = "no-route"
	CauseConnectError     CauseID = "connect-error"
	CauseAbandoned        CauseID = "abandoned"
	CauseUnknown          CauseID = "unknown"
	CauseDeviceRemoved    CauseID = "device-removed"
	CauseTransportError   CauseID = "transport-error"
	CausePeerSilent       CauseID = "peer-silent"
	CauseReceiverNotReady CauseID = "receiver-not-ready"
	CausePacketLoss       CauseID = "packet-loss"
	CauseSlowAccept       CauseID = "slow-accept"
	CauseMessageLost      CauseID = "message-lost"
	CauseResent           CauseID = "resent"
	CauseSlowHandshake    CauseID = "slow-handshake"
)

// Cause is why a connection went as it did.
type Cause struct {
	ID CauseID
	// Summary is the same for connections that went alike. What differs between them is in Evidence.
	Summary  string
	Evidence []string
	Try      []string
}

// Severity orders connections for display.
type Severity uint8

// The severities, worst first.
const (
	Failure Severity = iota
	Trouble          // incomplete, or established with something amiss
	Fine
)

// Severity says how much attention the connection deserves.
func (c *Connection) Severity() Severity {
	switch {
	case c.Outcome.Failed():
		return Failure
	case c.Cause.ID != CauseNone:
		return Trouble
	}
	return Fine
}

func (c *Connection) findCause() Cause {
	var cause Cause
	switch c.Outcome {
	case Established:
		cause = c.establishedCause()
	case Rejected:
		cause = c.rejectedCause()
	case Unreachable:
		cause = c.unansweredCause()
	case AddrError:
		cause = c.addressCause()
	case RouteError:
		cause = c.routeCause()
	case ConnectError:
		cause = c.connectErrorCause()
	case Incomplete:
		cause = c.incompleteCause()
	}
	if cause.ID != CauseNone {
		cause.Evidence = append(cause.Evidence, c.commonEvidence()...)
	}
	return cause
}

func (c *Connection) commonEvidence() (evidence []string) {
	for _, from := range sides {
		for _, m := range []ib.CMMessage{ib.MsgREQ, ib.MsgSIDRReq, ib.MsgREP, ib.MsgDREQ} {
			if n := c.resends(from, m); n > 0 {
				evidence = append(evidence, fmt.Sprintf("the %s sent its %s %d times", from, m, n+1))
			}
		}
	}
	for _, d := range c.Drops() {
		evidence = append(evidence, fmt.Sprintf("%s left the %s and never reached the %s", text.Count(d.Count, d.Message.String()), d.From, d.From.Other()))
	}
	for _, e := range c.Ends() {
		if e.AfterLoss {
			return append(evidence, "the trace lost events meanwhile, so steps may be missing")
		}
	}
	return evidence
}

// statusEvidence quotes the rdma_cm event that reported a failure.
func (c *Connection) statusEvidence(which ib.CMEvent) []string {
	s, side := c.event(which)
	if s == nil {
		return nil
	}
	return []string{fmt.Sprintf("the %s got %s, status %s%s", side, which, statusText(s.Status), after(c.Duration(PhaseFailure)))}
}

func statusText(status int32) string {
	if status >= 0 {
		return fmt.Sprint(status)
	}
	return fmt.Sprintf("%d (%s)", status, syscall.Errno(-status))
}

func after(d opt.Value[time.Duration]) string {
	if !d.OK {
		return ""
	}
	return ", after " + text.Duration(d.V)
}

func (c *Connection) hasStatus(errno syscall.Errno) bool { return c.Status == opt.Of(-int32(errno)) }

// serverHost and serverPort fill in advice.
func (c *Connection) serverHost() string {
	if !c.Server.IsValid() {
		return "SERVER"
	}
	return c.Server.Addr().String()
}

func (c *Connection) serverPort() string {
	if !c.Server.IsValid() {
		return "that port"
	}
	return fmt.Sprint("port ", c.Server.Port())
}

const (
	tryBothEnds = `record both hosts with "rdmascope trace -o FILE", and give "rdmascope explain" the two files: it then shows which direction loses messages`
	tryPath     = "check the path between the hosts: link state and error counters, firewalls (RoCE v2 is UDP port 4791), VLANs and MTU"
)
