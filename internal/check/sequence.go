package check

import (
	"fmt"
	"slices"
	"strings"

	"rdmascope/internal/event"
	"rdmascope/internal/ib"
	"rdmascope/internal/timeline/conn"
)

// duty is how much of its life an end must show.
type duty int

const (
	// wholeLife is for the built-in workload, which waits for every event.
	wholeLife duty = iota
	// mayLeaveEarly is for a user's program, which may destroy its id without waiting for the end of the disconnect.
	mayLeaveEarly
	// handshakeOnly is for another program's end, which may not have answered yet when the trace stops.
	handshakeOnly
	// elsewhere is for an end on another host.
	elsewhere
)

type standard struct {
	iwarp bool
	duty  duty
}

// mark is a step to look for, named as conn.Step names it. Alternatives are joined by " or ".
type mark = string

// chain is marks that must come in this order, with anything between them.
type chain []mark

// The events and the messages are separate chains, since a kernel consumer hears of a REP after its RTU has gone.
var (
	handshakes = map[conn.Role][]chain{
		conn.Client: {
			{"ADDR_RESOLVED", "cm_send_req", "icm_send_req", "REQ sent", "REP received", "cm_send_rtu", "icm_send_rtu", "RTU sent"},
			{"REP received", "CONNECT_RESPONSE or ESTABLISHED"},
		},
		conn.Server: {
			{"REQ received", "CONNECT_REQUEST", "cm_send_rep", "icm_send_rep", "REP sent", "RTU received", "ESTABLISHED"},
		},
	}
	iwarpHandshakes = map[conn.Role][]chain{
		conn.Client: {{"ADDR_RESOLVED", "ROUTE_RESOLVED", "ESTABLISHED"}},
		conn.Server: {{"CONNECT_REQUEST", "ESTABLISHED"}},
	}
	lookups = map[conn.Role][]chain{
		conn.Client: {{"ADDR_RESOLVED", "SIDR_REQ sent", "SIDR_REP received", "ESTABLISHED"}},
		conn.Server: {{"SIDR_REQ received", "CONNECT_REQUEST", "SIDR_REP sent"}},
	}
)

const handshakeEnd = "RTU sent or RTU received"

// judgeSequence holds each end of a connection against what it must show.
func judgeSequence(c *conn.Connection, standardFor func(*conn.Connection, conn.Role) standard) (problems []Problem, warnings []string) {
	for _, role := range []conn.Role{conn.Client, conn.Server} {
		s, end := standardFor(c, role), c.End(role)
		who := fmt.Sprintf("the %s of %s -> %s", role, c.Name(conn.Client), c.Name(conn.Server))
		if s.duty == elsewhere {
			continue
		}
		if end == nil {
			problems = append(problems, Problem{Expected: "the trace shows " + who, Seen: "it shows only the other end"})
			continue
		}
		steps := stepNames(end)
		for _, wanted := range s.chains(c, role) {
			if missing := wanted.missingFrom(steps); missing != "" {
				problems = append(problems, Problem{Expected: who + " shows " + missing, Seen: strings.Join(steps, ", ")})
				break
			}
		}
		for _, step := range end.Errors() {
			if step.Trace == event.ICMSendDrepErr && step.State.OK && step.State.V == ib.CMTimewait {
				warnings = append(warnings, "icm_send_drep_err in TIMEWAIT, which is a harmless race in teardown")
			} else {
				problems = append(problems, Problem{Expected: who + " has no icm_*_err event", Seen: step.String()})
			}
		}
	}
	if c.Retries.V > 0 {
		warnings = append(warnings, "a REQ or REP had to be resent")
	}
	return problems, warnings
}

func (s standard) chains(c *conn.Connection, role conn.Role) []chain {
	handshake := handshakes[role]
	switch {
	case c.IsLookup():
		return lookups[role]
	case s.iwarp:
		handshake = iwarpHandshakes[role]
	}
	if s.duty == handshakeOnly {
		return handshake
	}
	return append(slices.Clone(handshake), s.teardown(stepNames(c.End(role)), c.End(role.Other())))
}

func (s standard) teardown(steps []string, other *conn.End) chain {
	leftEarly := s.duty == mayLeaveEarly && !slices.Contains(steps, "DISCONNECTED")
	switch sent := slices.Contains(steps, "DREQ sent"); {
	case s.iwarp && leftEarly && (other == nil || slices.Contains(stepNames(other), "DISCONNECTED")):
		return nil
	case s.iwarp:
		return chain{"ESTABLISHED", "DISCONNECTED"}
	case sent && leftEarly:
		return chain{handshakeEnd, "icm_send_dreq", "DREQ sent"}
	case sent: // two DREQs that cross answer each other
		if slices.Contains(steps, "DREQ received") {
			return chain{handshakeEnd, "DREQ received", "DISCONNECTED"}
		}
		return chain{handshakeEnd, "icm_send_dreq", "DREQ sent", "DREP received", "DISCONNECTED"}
	case leftEarly:
		return chain{handshakeEnd, "DREQ received", "icm_send_drep", "DREP sent"}
	case s.duty == mayLeaveEarly: // it may answer before it is told
		return chain{handshakeEnd, "DREQ received", "DREP sent"}
	}
	return chain{handshakeEnd, "DREQ received", "DISCONNECTED", "icm_send_drep", "DREP sent"}
}

// stepNames leaves out the state of a step, but keeps the status of an event, so that a failed event matches no mark.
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

// missingFrom names the first mark that is not there, or not in its place.
func (c chain) missingFrom(steps []string) string {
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
