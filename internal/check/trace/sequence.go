package trace

import (
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/timeline/conn"
)

// extent is how much of its life an end must show.
type extent int

const (
	// wholeLife is for the built-in workload, which waits for every event.
	wholeLife extent = iota
	// mayLeaveEarly is for a user's program, which may destroy its id without waiting for the end of the disconnect.
	mayLeaveEarly
	// handshakeOnly is for another program's end, which may not have answered yet when the trace stops.
	handshakeOnly
	// onAnotherHost is for an end on another host.
	onAnotherHost
)

// expectation is what one end of a connection must show.
type expectation struct {
	iwarp  bool
	extent extent
}

// sequence is steps that must come in this order, with anything between them. Each is named as conn.Step names it, and
// alternatives are joined by " or ".
type sequence []string

// The events and the messages are separate sequences, since a kernel consumer hears of a REP after its RTU has gone.
var (
	handshakes = map[conn.Role][]sequence{
		conn.Client: {
			{"ADDR_RESOLVED", "cm_send_req", "icm_send_req", "REQ sent", "REP received", "cm_send_rtu", "icm_send_rtu", "RTU sent"},
			{"REP received", "CONNECT_RESPONSE or ESTABLISHED"},
		},
		conn.Server: {
			{"REQ received", "CONNECT_REQUEST", "cm_send_rep", "icm_send_rep", "REP sent", "RTU received", "ESTABLISHED"},
		},
	}
	iwarpHandshakes = map[conn.Role][]sequence{
		conn.Client: {{"ADDR_RESOLVED", "ROUTE_RESOLVED", "ESTABLISHED"}},
		conn.Server: {{"CONNECT_REQUEST", "ESTABLISHED"}},
	}
	lookups = map[conn.Role][]sequence{
		conn.Client: {{"ADDR_RESOLVED", "SIDR_REQ sent", "SIDR_REP received", "ESTABLISHED"}},
		conn.Server: {{"SIDR_REQ received", "CONNECT_REQUEST", "SIDR_REP sent"}},
	}
)

const handshakeEnd = "RTU sent or RTU received"

// judgeSequence compares each end of a connection with what it must show.
func judgeSequence(c *conn.Connection, expectationFor func(*conn.Connection, conn.Role) expectation) (problems []result.Problem, warnings []string) {
	for _, role := range []conn.Role{conn.Client, conn.Server} {
		s, end := expectationFor(c, role), c.End(role)
		who := fmt.Sprintf("the %s of %s -> %s", role, c.Name(conn.Client), c.Name(conn.Server))
		if s.extent == onAnotherHost {
			continue
		}
		if end == nil {
			problems = append(problems, check.Problemf("the trace shows "+who, "the trace has no event of %s", who))
			continue
		}
		steps := stepNames(end)
		for _, wanted := range s.sequences(c, role) {
			if missing := wanted.missingFrom(steps); missing != "" {
				problems = append(problems, check.Problemf(who+" shows "+missing, "the trace of %s lacks %s\nit has: %s", who, missing, strings.Join(steps, ", ")))
				break
			}
		}
		for _, step := range end.Errors() {
			if step.Trace == event.ICMSendDrepErr && step.State.OK && step.State.V == ib.CMTimewait {
				warnings = append(warnings, "icm_send_drep_err in TIMEWAIT, which is a harmless race in teardown")
			} else {
				problems = append(problems, check.Problemf(who+" has no icm_*_err event", "the kernel traced an error for %s: %s", who, step))
			}
		}
	}
	if c.Retries.V > 0 {
		warnings = append(warnings, "a REQ or REP had to be resent")
	}
	return problems, warnings
}

func (s expectation) sequences(c *conn.Connection, role conn.Role) []sequence {
	handshake := handshakes[role]
	switch {
	case c.IsLookup():
		return lookups[role]
	case s.iwarp:
		handshake = iwarpHandshakes[role]
	}
	if s.extent == handshakeOnly {
		return handshake
	}
	return append(slices.Clone(handshake), s.teardown(stepNames(c.End(role)), c.End(role.Other())))
}

func (s expectation) teardown(steps []string, other *conn.End) sequence {
	leftEarly := s.extent == mayLeaveEarly && !slices.Contains(steps, "DISCONNECTED")
	switch sent := slices.Contains(steps, "DREQ sent"); {
	case s.iwarp && leftEarly && (other == nil || slices.Contains(stepNames(other), "DISCONNECTED")):
		return nil
	case s.iwarp:
		return sequence{"ESTABLISHED", "DISCONNECTED"}
	case sent && leftEarly:
		return sequence{handshakeEnd, "icm_send_dreq", "DREQ sent"}
	case sent: // two DREQs that cross answer each other
		if slices.Contains(steps, "DREQ received") {
			return sequence{handshakeEnd, "DREQ received", "DISCONNECTED"}
		}
		return sequence{handshakeEnd, "icm_send_dreq", "DREQ sent", "DREP received", "DISCONNECTED"}
	case leftEarly:
		return sequence{handshakeEnd, "DREQ received", "icm_send_drep", "DREP sent"}
	case s.extent == mayLeaveEarly: // it may answer before it is told
		return sequence{handshakeEnd, "DREQ received", "DREP sent"}
	}
	return sequence{handshakeEnd, "DREQ received", "DISCONNECTED", "icm_send_drep", "DREP sent"}
}

// stepNames leaves out the state of a step, but keeps the status of an event, so that a failed event matches nothing.
func stepNames(end *conn.End) []string {
	var names []string
	for _, step := range end.Steps {
		if step.Kind == conn.StepBuilt {
			step.State.OK = false
		}
		names = append(names, step.String())
	}
	return names
}

// missingFrom names the first step that is not there, or not in its place.
func (c sequence) missingFrom(steps []string) string {
	for i, wanted := range c {
		alternatives := strings.Split(wanted, " or ")
		at := slices.IndexFunc(steps, func(step string) bool { return slices.Contains(alternatives, step) })
		switch {
		case at >= 0:
			steps = steps[at+1:]
		case i == 0:
			return wanted
		default:
			return wanted + " after " + c[i-1]
		}
	}
	return ""
}
