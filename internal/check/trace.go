package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// connectionsEach is more than one, so that what the first connection leaves behind is tested too.
const connectionsEach = 2

func checkTrace(t *trial) error {
	if len(t.ports) == 0 {
		return noDevice
	}
	tr, err := t.startTracing()
	if err != nil {
		return err
	}
	if command := t.userWorkload(); command != "" {
		err = tr.runUsers(command, "workload")
	} else {
		err = tr.runBuiltIn()
	}
	if errors.As(err, new(skip)) {
		return err
	}
	if problem := (Problem{}); errors.As(expect("the workload runs", err), &problem) {
		t.Problems = slices.Insert(t.Problems, 0, problem)
	}
	tr.save("trace")
	if tr.lost > 0 {
		t.failf("no trace event is lost", "the kernel dropped %d, so the sequences prove nothing", tr.lost)
		return nil
	}
	for _, c := range tr.ours {
		problems, warnings := judgeSequence(c, tr.standardFor)
		t.Problems = append(t.Problems, problems...)
		for _, warning := range warnings {
			t.warnf("%s", warning)
		}
	}
	if strays := len(tr.timeline.StrayErrors); strays > 0 {
		t.warnf("the trace has %s of no known connection", text.Count(strays, "icm_*_err event"))
	}
	t.Summary = text.Count(len(tr.ours), "connection") + ", each with its whole sequence in order"
	if others := tr.others(); others > 0 {
		t.Summary += fmt.Sprintf("; %d of other programs left out", others)
	}
	return nil
}

// runBuiltIn knows its connections by their addresses. It stops the trace.
func (tr *tracing) runBuiltIn() error {
	t := tr.trial
	var made []workload.Connection
	routes, err := t.routes(true)
	if err == nil {
		err = t.withAgent(func(child *agent.Child) error {
			for _, r := range slices.Repeat(routes, connectionsEach) {
				c, err := t.connect(child, r)
				if made = append(made, c); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = cmp.Or(err, tr.stop())
	for _, m := range made {
		i := slices.IndexFunc(tr.timeline.Connections, func(c *conn.Connection) bool {
			return c.Client == m.Client && c.Server == m.Server && !slices.Contains(tr.ours, c)
		})
		if i >= 0 {
			tr.ours = append(tr.ours, tr.timeline.Connections[i])
		} else if m.Failure == nil && m.Client.IsValid() && tr.lost == 0 {
			t.failf(fmt.Sprintf("the trace shows the connection %s -> %s", m.Client, m.Server), "it does not")
		}
	}
	return err
}

func (tr *tracing) standardFor(c *conn.Connection, role conn.Role) standard {
	end := c.End(role)
	s := standard{iwarp: c.IsIWARP(), duty: wholeLife}
	for _, p := range tr.trial.ports {
		if slices.ContainsFunc(c.Ends(), func(e *conn.End) bool { return e.Device == p.device }) {
			s.iwarp = p.isIWARP()
		}
	}
	builtIn := tr.trial.userWorkload() == ""
	switch {
	case builtIn && (role == conn.Client || !tr.trial.Peer.IsValid()):
	case end == nil:
		s.duty = elsewhere
	case builtIn || !tr.owns(end) && tr.owns(c.End(role.Other())):
		s.duty = handshakeOnly
	default:
		s.duty = mayLeaveEarly
	}
	return s
}
