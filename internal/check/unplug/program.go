package unplug

import (
	"errors"
	"time"

	"rdmascope/internal/check"
	"rdmascope/internal/check/shared/usercmd"
	"rdmascope/internal/child"
	"rdmascope/internal/text"
)

// underProgram removes the device under the user's workload.
func (u *unplugger) underProgram() error {
	r, err := u.prepareRemoval()
	if err != nil {
		return err
	}
	unplug, inUse := Unplug{Device: u.site.Device}, false
	script := usercmd.Workload(u.env)
	// The program has this long to end, once the device has gone or its removal is blocked.
	script.Deadline = 2 * u.env.StepTimeout
	script.Meanwhile = func(program check.Process) {
		inUse = u.awaitUse(program)
		if inUse {
			r.start()
			returned, _ := r.returnsWhileOpen() // finish returns the error
			unplug.Detaches = returned && !program.HasExited()
		}
	}
	ended := usercmd.Run(u.t, u.env, script)
	if err := r.finish(); err != nil {
		return err
	}
	if !inUse {
		// A command that makes no connection at all is a failure, and one that is merely short is a skip.
		if _, err := usercmd.MustConnect(u.t, u.env, usercmd.Workload(u.env)); err != nil {
			return err
		}
		return check.Skipf("the workload command did not keep a QP of %s in use for long enough to unplug it", u.site.Device)
	}
	unplug.Program, unplug.RemovalSeconds = outcomeOf(ended, unplug.Detaches), r.duration().Seconds()
	u.measured.Unplugs = append(u.measured.Unplugs, unplug)
	u.t.Details(unplug.describeRemoval())
	const expected = "the program exits when its device is removed"
	switch unplug.Program {
	case Exited:
		if ended == nil {
			u.t.Details("the workload command ended with exit status 0")
		} else {
			u.t.Details(ended.Error())
		}
	case Crashed:
		u.t.Failf(expected, "the program crashed when %s was removed: %v", unplug.Device, ended)
	case Hung:
		u.t.Failf(expected, "the program hung: it was still running %s after %s was removed", text.Duration(script.Deadline), unplug.Device)
	case BlockedRemoval:
		u.t.Failf(expected, "the program blocked the removal of %s for %s, until it was killed", unplug.Device, text.Duration(r.duration()))
	}
	return nil
}

// awaitUse reports whether the program comes to have a QP that is ready to send, and goes on running.
func (u *unplugger) awaitUse(program check.Process) bool {
	const settle = 200 * time.Millisecond // a short program should end before the unplug, not during it
	readyOrEnded := u.t.Poll(u.env.Deadline, 50*time.Millisecond, func() bool {
		return program.HasExited() || u.kernel.HasReadyQP(u.t.Context(), u.site.Device)
	})
	return readyOrEnded && u.t.Sleep(settle) && !program.HasExited()
}

func outcomeOf(ended error, detached bool) ProgramOutcome {
	const firstSignal, lastSignal = 128 + 1, 128 + 31 // as a shell reports a child that a signal ended
	exit, exited := errors.AsType[*child.ExitError](ended)
	switch {
	case exited && (exit.Signal != 0 || exit.Status >= firstSignal && exit.Status <= lastSignal):
		return Crashed
	case exited || ended == nil:
		return Exited
	case detached:
		return Hung
	}
	return BlockedRemoval
}
