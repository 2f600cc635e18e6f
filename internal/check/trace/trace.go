// Package trace is the check that each connection of a workload shows its whole sequence of messages and events.
package trace

import (
	"errors"
	"fmt"
	"slices"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/builtin"
	"rdmascope/internal/check/shared/tracing"
	"rdmascope/internal/check/shared/usercmd"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/workload"
)

// connectionsEach is more than one, so that what the first connection leaves behind is tested too.
const connectionsEach = 2

// New returns the check.
func New() check.Check {
	return check.Check{Name: "trace", Claim: "each connection shows its whole sequence of messages and events", Run: run}
}

func run(t *check.T, env *check.Env) error {
	if len(env.Ports) == 0 {
		return check.ErrNoDevice
	}
	tr, err := tracing.Start(t, env, tracing.Options{})
	if err != nil {
		return err
	}
	if env.UserWorkload() != "" {
		err = usercmd.MustConnectIn(t, env, tr, usercmd.Workload(env))
	} else {
		err = runBuiltIn(t, env, tr)
	}
	if check.IsSkip(err) {
		return err
	}
	// The trace of a workload that failed is still judged, because it shows where.
	if problem, ok := errors.AsType[result.Problem](check.Wrap(err, "the workload runs", "the workload could not run")); ok {
		t.FailFirst(problem)
	}
	tr.Save()
	judge(t, env, tr)
	return nil
}

// runBuiltIn stops the trace, and finds the workload's connections in it by their addresses.
func runBuiltIn(t *check.T, env *check.Env, tr *tracing.Trace) error {
	var made []workload.Connection
	routes, err := builtin.RoutesOfEachFamily(t, env)
	if err == nil {
		err = builtin.WithAgent(t, env, func(agent *builtin.Agent) (err error) {
			made, err = agent.ConnectAll(routes, connectionsEach)
			return err
		})
	}
	err = errors.Join(err, tr.Stop())
	for _, m := range made {
		i := slices.IndexFunc(tr.Timeline.Connections, func(c *conn.Connection) bool {
			return c.Client == m.Client && c.Server == m.Server && !slices.Contains(tr.Ours, c)
		})
		if i >= 0 {
			tr.Ours = append(tr.Ours, tr.Timeline.Connections[i])
		} else if m.Failure == nil && m.Client.IsValid() && tr.Lost == 0 {
			name := fmt.Sprintf("the connection %s -> %s", m.Client, m.Server)
			t.Failf("the trace shows "+name, "%s worked, but is not in the trace", name)
		}
	}
	return err
}

func judge(t *check.T, env *check.Env, tr *tracing.Trace) {
	if tr.Lost > 0 {
		t.Failf("no trace event is lost", "the kernel dropped %s, so the sequences prove nothing", text.Count(int(tr.Lost), "trace event"))
		return
	}
	for _, c := range tr.Ours {
		problems, warnings := judgeSequence(c, func(c *conn.Connection, role conn.Role) expectation {
			return expectation{iwarp: tr.IsIWARP(c), extent: extentOf(env, tr, c, role)}
		})
		t.Fail(problems...)
		for _, warning := range warnings {
			t.Warnf("%s", warning)
		}
	}
	if strays := len(tr.Timeline.StrayErrors); strays > 0 {
		t.Warnf("the trace has %s of no known connection", text.Count(strays, "icm_*_err event"))
	}
	summary := text.Count(len(tr.Ours), "connection") + ", each with its whole sequence in order"
	if others := tr.Others(); others > 0 {
		summary += fmt.Sprintf("; %d of other programs left out", others)
	}
	t.Summarize("%s", summary)
}

func extentOf(env *check.Env, tr *tracing.Trace, c *conn.Connection, role conn.Role) extent {
	end, builtIn := c.End(role), env.UserWorkload() == ""
	switch {
	case builtIn && (role == conn.Client || !env.PeerAddress.IsValid()):
		return wholeLife
	case end == nil:
		return onAnotherHost
	case builtIn || !tr.Owns(end) && tr.Owns(c.End(role.Other())):
		return handshakeOnly
	}
	return mayLeaveEarly
}
