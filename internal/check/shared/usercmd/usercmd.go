// Package usercmd runs the user's shell commands for a check, and proves that they made an RDMA connection.
package usercmd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/builtin"
	"rdmascope/internal/check/shared/cmcount"
	"rdmascope/internal/check/shared/tracing"
	"rdmascope/internal/child"
	"rdmascope/internal/text"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/undo"
)

// skipStatus is the exit status by which a kselftest asks to be skipped.
const skipStatus = 4

// Script is one run of a user's command.
type Script struct {
	Text string
	// Role names it in messages and in its log file's name, such as "workload".
	Role string
	// Deadline replaces --deadline, unless it is 0.
	Deadline time.Duration
	// Meanwhile, if not nil, runs once the command has started. The deadline counts from its return.
	Meanwhile func(check.Process)
	// MarkedForFaults sets make-it-fail, which the command's children inherit.
	MarkedForFaults bool

	beforeFork func()
}

// Workload is the user's workload.
func Workload(env *check.Env) Script { return Script{Text: env.UserWorkload(), Role: "workload"} }

// Run runs a script, saves its output, and kills whatever it leaves running. It returns the error of child.Process.Wait.
func Run(t *check.T, env *check.Env, s Script) error {
	marker := "RDMASCOPE_WORKLOAD=" + rand.Text()
	killRest, err := env.Journal.Record(undo.KillMarked(marker))
	if err != nil {
		return err
	}
	args := []string{"/bin/sh", "-c", s.Text}
	if s.MarkedForFaults {
		args = []string{"/bin/sh", "-c", `echo 1 >/proc/self/make-it-fail && exec /bin/sh -c "$0"`, s.Text}
	}
	options := child.Options{Name: "the " + s.Role + " command", BeforeFork: s.beforeFork}
	process, err := env.Host.StartCommand(check.Command{Args: args, Variables: []string{marker}, Options: options})
	if err != nil {
		return err
	}
	if s.Meanwhile != nil {
		s.Meanwhile(process)
	}
	if s.Deadline == 0 {
		s.Deadline = env.Deadline
	}
	ctx, cancel := t.Within(s.Deadline)
	defer cancel()
	err = process.Wait(ctx)
	if output := process.Output(); output != "" {
		t.Save(fmt.Sprintf("%s.%s.log", t.Name(), s.Role), []byte(output))
	}
	return errors.Join(err, killRest())
}

// MustSucceed runs a script, and returns a problem if it fails, or a skip if it asks for one.
func MustSucceed(t *check.T, env *check.Env, s Script) error {
	err := Run(t, env, s)
	if exit, ok := errors.AsType[*child.ExitError](err); ok && exit.Status == skipStatus {
		return check.Skipf("the %s command asked for a skip: %v", s.Role, exit)
	}
	return check.Wrap(err, fmt.Sprintf("the %s command succeeds within %s (--deadline)", s.Role, env.Deadline), "")
}

// MustConnect runs a script, which must succeed and make an RDMA connection. The proof is a trace, which it returns. If
// there can be none, it returns nil and the proof is the counters, which cannot tell whose connection it was.
func MustConnect(t *check.T, env *check.Env, s Script) (*tracing.Trace, error) {
	if len(env.Ports) == 0 {
		return nil, check.ErrNoDevice
	}
	trace, traceErr := tracing.Start(t, env, tracing.Options{})
	if traceErr == nil {
		return trace, MustConnectIn(t, env, trace, s)
	}
	if !check.IsSkip(traceErr) {
		return nil, traceErr
	}
	before := cmcount.Read(env)
	if len(before) == 0 {
		return nil, check.Skipf("there are no CM counters and no trace to show that the %s command connects: %v", s.Role, traceErr)
	}
	if err := MustSucceed(t, env, s); err != nil {
		return nil, err
	}
	rise := cmcount.Total(cmcount.Deltas(before, cmcount.Read(env)))
	if rise[cmcount.Received("rep")]+rise[cmcount.Received("rtu")]+rise[cmcount.Received("sidr_rep")] <= 0 {
		return nil, madeNoConnection(s, "the CM counters show no handshake")
	}
	t.Warnf("without a trace, the connection that was counted may be another program's (%v)", traceErr)
	return nil, nil
}

// MustConnectIn is MustConnect with a trace that is running. It stops the trace, and fills in trace.Ours.
func MustConnectIn(t *check.T, env *check.Env, trace *tracing.Trace, s Script) error {
	s.beforeFork = trace.FollowForks
	err := MustSucceed(t, env, s)
	const lastMessages = 100 * time.Millisecond // a disconnect goes on after its process has ended
	t.Sleep(lastMessages)
	if err := errors.Join(err, trace.Stop()); err != nil {
		return err
	}
	trace.ClaimForkedConnections()
	if slices.ContainsFunc(trace.Ours, func(c *conn.Connection) bool { return c.Outcome == conn.Established }) {
		return nil
	}
	evidence := "the trace shows no attempt of its own"
	if len(trace.Ours) > 0 {
		evidence = fmt.Sprintf("the trace shows %s of its own, and none established", text.Count(len(trace.Ours), "attempt"))
	}
	if trace.Lost > 0 {
		evidence += fmt.Sprintf(", with %s lost", text.Count(int(trace.Lost), "event"))
	}
	return madeNoConnection(s, evidence)
}

func madeNoConnection(s Script, evidence string) error {
	return check.Problemf(fmt.Sprintf("the %s command makes an RDMA connection", s.Role),
		"the %s command succeeded without making an RDMA connection: %s", s.Role, evidence)
}

// Recovers proves that RDMA works after an event, such as "the faults". It uses the user's recovery command if there is
// one, and otherwise the built-in workload on the routes.
func Recovers(t *check.T, env *check.Env, routes []check.Route, event string) error {
	var err error
	if command := env.UserRecovery(); command != "" {
		_, err = MustConnect(t, env, Script{Text: command, Role: "recovery"})
	} else {
		err = builtin.WithAgent(t, env, func(agent *builtin.Agent) error {
			_, err := agent.ConnectAll(routes, 1)
			return err
		})
	}
	if problem, ok := errors.AsType[result.Problem](err); ok {
		return check.Problemf("after "+event+", "+problem.Expected, "after %s, %s", event, problem.Seen)
	}
	return err
}
