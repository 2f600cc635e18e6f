package check

import (
	"cmp"
	"errors"
	"time"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/text"
	"rdmascope/internal/workload/process"
)

// ProgramFate is what an unplug did to a user's program.
type ProgramFate string

// The fates.
const (
	Exited         ProgramFate = "exited"
	Crashed        ProgramFate = "crashed"
	Hung           ProgramFate = "hung"
	BlockedRemoval ProgramFate = "blocked-removal"
)

func (u *unplugger) underProgram() error {
	r, err := u.prepareRemoval()
	if err != nil {
		return err
	}
	result, inUse := Unplug{Device: u.site.device}, false
	// The program has this long to end, once the device has gone or its removal is blocked.
	grace := 2 * u.StepTimeout
	outcome := u.shell(shellRun{command: u.userWorkload(), role: "workload", deadline: grace, meanwhile: func(program *process.Process) {
		if inUse = u.awaitUse(program); inUse {
			r.start()
			result.Detaches = r.returns() && !program.HasExited()
		}
	}})
	if err := r.finish(); err != nil {
		return err
	}
	if !inUse {
		// Only now is it worth finding out whether it connects at all.
		_, err := u.runUsers(u.userWorkload(), "workload")
		return cmp.Or(err, skipf("the workload command did not keep a QP of %s in use for long enough to unplug it", u.site.device))
	}
	result.Program, result.RemovalSeconds = fateOf(outcome, result.Detaches), r.took.Seconds()
	u.Unplugs = append(u.Unplugs, result)
	u.detailf("%s", result.driverKind())
	switch expected := "the program exits when its device is removed"; result.Program {
	case Exited:
		u.detailf("the program exited: %v", cmp.Or(outcome, errors.New("it ended with exit status 0")))
	case Crashed:
		u.failf(expected, "it crashed: %v", outcome)
	case Hung:
		u.failf(expected, "it hung: the device was gone, and it was still running %s later", text.Duration(grace))
	case BlockedRemoval:
		u.failf(expected, "it blocked the removal for %s, until it was killed", text.Duration(r.took))
	}
	return nil
}

// awaitUse waits until the program has a QP that is ready to send.
func (u *unplugger) awaitUse(program *process.Process) bool {
	for deadline := time.Now().Add(u.Deadline); !program.HasExited() && time.Now().Before(deadline) && u.ctx.Err() == nil; {
		u.beat()
		if ready, _ := watch.HasReadyQP(u.ctx, u.site.device); ready { // an error is no proof of use
			time.Sleep(200 * time.Millisecond) // a short program should end before the unplug, not in the midst of it
			return !program.HasExited()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
}

func fateOf(outcome error, detached bool) ProgramFate {
	const firstSignalStatus = 129 // as a shell reports its child's death
	var exit *process.ExitError
	switch {
	case errors.As(outcome, &exit) && (exit.Status < 0 || exit.Status >= firstSignalStatus && exit.Status <= firstSignalStatus+30):
		return Crashed
	case outcome == nil || exit != nil:
		return Exited
	case detached:
		return Hung
	}
	return BlockedRemoval
}
