package check

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"rdmascope/internal/snapshot"
	"rdmascope/internal/timeline/conn"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload/process"
)

// skipStatus is kselftest's.
const skipStatus = 4

// shellRun is one run of a user's command.
type shellRun struct {
	command string
	// role names it in messages and files, such as "workload".
	role       string
	deadline   time.Duration
	beforeFork func()
	// meanwhile runs once the command has started, and the deadline counts from its return.
	meanwhile func(*process.Process)
	// markedForFaults sets make-it-fail, which the command's children inherit.
	markedForFaults bool
}

// shell runs a user's command, and ends whatever that leaves running.
func (t *trial) shell(run shellRun) error {
	marker := "RDMASCOPE_WORKLOAD=" + rand.Text()
	sweep, err := t.journal.Record(undo.KillMarked(marker))
	if err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", run.command)
	if run.markedForFaults {
		cmd = exec.Command("/bin/sh", "-c", `echo 1 >/proc/self/make-it-fail && exec /bin/sh -c "$0"`, run.command)
	}
	cmd.Env = append(os.Environ(), marker)
	child, err := process.Start(cmd, run.beforeFork)
	if err != nil {
		return err
	}
	if run.meanwhile != nil {
		run.meanwhile(child)
	}
	ctx, cancel := t.within(run.deadline)
	defer cancel()
	err = child.Wait(ctx)
	if output := child.Output(); output != "" {
		t.save(fmt.Sprintf("%s.%s.log", t.Name, run.role), []byte(output))
	}
	return errors.Join(err, sweep())
}

// cleanShell runs a user's command, which must succeed.
func (t *trial) cleanShell(command, role string, beforeFork func()) error {
	err := t.shell(shellRun{command: command, role: role, deadline: t.Deadline, beforeFork: beforeFork})
	if exit := (*process.ExitError)(nil); errors.As(err, &exit) && exit.Status == skipStatus {
		return skipf("the %s command asked for a skip: %v", role, exit)
	}
	return expect(fmt.Sprintf("the %s command succeeds within %s (--deadline)", role, t.Deadline), err)
}

// runUsers runs a user's command, and proves that it made an RDMA connection: by a trace, which it returns, or without
// one by the counters, which cannot tell whose connection it was.
func (t *trial) runUsers(command, role string) (*tracing, error) {
	if len(t.ports) == 0 {
		return nil, noDevice
	}
	trace, noTrace := t.startTracing()
	if noTrace == nil {
		return trace, trace.runUsers(command, role)
	} else if !errors.As(noTrace, new(skip)) {
		return nil, noTrace
	}
	before := t.readCounters()
	if len(before) == 0 {
		return nil, skipf("there are no CM counters and no trace to show that the %s command connects: %v", role, noTrace)
	}
	if err := t.cleanShell(command, role, nil); err != nil {
		return nil, err
	}
	rise := total(deltas(before, t.readCounters()))
	if rise[counter{snapshot.CMRxMsgs, "rep"}]+rise[counter{snapshot.CMRxMsgs, "rtu"}]+rise[counter{snapshot.CMRxMsgs, "sidr_rep"}] <= 0 {
		return nil, madeNoConnection(role, "the CM counters show no handshake")
	}
	t.warnf("without a trace, the connection that was counted may be another program's (%v)", noTrace)
	return nil, nil
}

func madeNoConnection(role, seen string) error {
	return Problem{Expected: fmt.Sprintf("the %s command makes an RDMA connection", role), Seen: "it succeeded, but " + seen}
}

// runUsers runs the command and stops the trace.
func (tr *tracing) runUsers(command, role string) error {
	err := tr.trial.cleanShell(command, role, tr.markForker)
	const lastMessages = 100 * time.Millisecond // a disconnect goes on after its process has ended
	time.Sleep(lastMessages)
	if stopped := tr.stop(); err != nil || stopped != nil {
		return cmp.Or(err, stopped)
	}
	tr.findUsersConnections()
	if !slices.ContainsFunc(tr.ours, func(c *conn.Connection) bool { return c.Outcome == conn.Established }) {
		seen := fmt.Sprintf("the trace shows none of its own established, out of %d begun", len(tr.ours))
		if tr.lost > 0 {
			seen += fmt.Sprintf(", with %d events lost", tr.lost)
		}
		return madeNoConnection(role, seen)
	}
	return nil
}
