package unplug

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/check"
	"rdmascope/internal/check/result"
	"rdmascope/internal/check/shared/builtin"
	"rdmascope/internal/text"
	"rdmascope/internal/workload/agent"
)

// destroyPolicy decides about errors from destroy calls after an unplug. It is the value of --destroy-errors.
type destroyPolicy string

const (
	strict   destroyPolicy = "strict"
	tolerate destroyPolicy = "tolerate"
)

func (p *destroyPolicy) String() string { return string(*p) }
func (p *destroyPolicy) Type() string   { return string(strict + "|" + tolerate) }

func (p *destroyPolicy) Set(word string) error {
	if destroyPolicy(word) != strict && destroyPolicy(word) != tolerate {
		return fmt.Errorf("it takes %s", p.Type())
	}
	*p = destroyPolicy(word)
	return nil
}

// blockedPatience is how long the holder listens while it blocks the removal. Any event has been sent by then.
const blockedPatience = 100 * time.Millisecond

// underHolder removes the device under the built-in holder, and judges what that saw.
func (u *unplugger) underHolder() error {
	unplug, err := u.removeUnderHolder()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(unplug.Holder.Calls, func(c Destroyed) bool { return c.Errno == unix.EIO }) {
		excused, err := u.removeUnderHolder(agent.ExcuseDestroyErrors + "=1")
		if err != nil {
			return err
		}
		unplug.CuredByVariable = new(len(failedCalls(excused.Holder.Calls)) == 0)
	}
	u.measured.Unplugs = append(u.measured.Unplugs, unplug)
	u.t.Details(unplug.describeRemoval())
	u.t.Details(unplug.describeHolder()...)
	problems, ignored := judgeHolder(unplug, u.policy)
	u.t.Fail(problems...)
	for _, call := range ignored {
		u.t.Warnf("ignored: %s", call)
	}
	return nil
}

func (u *unplugger) removeUnderHolder(variables ...string) (Unplug, error) {
	unplug := Unplug{Device: u.site.Device}
	if err := u.awaitWorking(); err != nil {
		return unplug, err
	}
	r, err := u.prepareRemoval()
	if err != nil {
		return unplug, err
	}
	err = builtin.WithAgent(u.t, u.env, func(holder *builtin.Agent) (err error) {
		if err := u.destroyWithoutUnplug(holder); err != nil {
			return err
		}
		if err := u.hold(holder); err != nil {
			return err
		}
		r.start()
		if unplug.Detaches, err = r.returnsWhileOpen(); err != nil {
			return err
		}
		patience := blockedPatience
		if unplug.Detaches {
			patience = u.env.StepTimeout
		}
		unplug.Holder, err = u.release(holder, patience)
		return err
	}, variables...)
	err = errors.Join(r.finish(), err)
	unplug.RemovalSeconds = r.duration().Seconds()
	return unplug, err
}

// destroyWithoutUnplug shows that the destroy calls work while the device is there, when no policy excuses an error.
func (u *unplugger) destroyWithoutUnplug(holder *builtin.Agent) error {
	if err := u.hold(holder); err != nil {
		return err
	}
	released, err := u.release(holder, 0)
	if failed := failedCalls(released.Calls); err == nil && len(failed) > 0 {
		return check.Problemf("every destroy call succeeds before the unplug", "destroy calls failed before the unplug: %s", strings.Join(failed, ", "))
	}
	return err
}

func (u *unplugger) hold(holder *builtin.Agent) error {
	_, err := builtin.Call(holder, hold, holdRequest{u.site.Address, u.env.StepTimeout})
	return check.Wrap(err, "a process can hold an object of every kind, and a connection", "the objects to hold on "+u.site.Device+" could not be created")
}

func (u *unplugger) release(holder *builtin.Agent, patience time.Duration) (*Released, error) {
	released, err := builtin.Call(holder, release, patience)
	return &released, check.Wrap(err, "the holder gets through its destroy calls", "the destroy calls on "+u.site.Device+" did not finish")
}

// judgeHolder gives the verdict on a removal under the holder. ignored lists the failed calls that the policy excuses.
func judgeHolder(u Unplug, policy destroyPolicy) (problems []result.Problem, ignored []string) {
	fail := func(expected, seen string, args ...any) {
		problems = append(problems, check.Problemf(expected, seen, args...))
	}
	if u.Detaches && !u.Holder.DeviceRemoval {
		fail("the holder gets DEVICE_REMOVAL from rdma_cm", "%s was removed, but rdma_cm sent its user no DEVICE_REMOVAL", u.Device)
	}
	if u.Detaches && !u.Holder.DeviceFatal {
		fail("the holder gets IBV_EVENT_DEVICE_FATAL, as the driver detached its context", "%s was removed, but its open context got no IBV_EVENT_DEVICE_FATAL", u.Device)
	}
	// EIO is harmless only for an object that has gone, which is so if its context was detached and nothing is pinned.
	gone := u.Detaches && u.Holder.Pinned == 0
	var excusable, inexcusable []Destroyed
	for _, c := range u.Holder.Calls {
		if c.Errno == unix.EIO && gone && c.Call != closeDevice && c.Call != destroyChannel {
			excusable = append(excusable, c)
		} else {
			inexcusable = append(inexcusable, c)
		}
	}
	const succeeds, failedAfter = "every destroy call succeeds after the unplug", "destroy calls failed after %s was removed: %s"
	if failed := failedCalls(inexcusable); len(failed) > 0 {
		fail(succeeds, failedAfter, u.Device, strings.Join(failed, ", "))
	}
	if failed := failedCalls(excusable); policy == tolerate {
		ignored = failed
	} else if len(failed) > 0 {
		fail(succeeds, failedAfter+"; the objects are gone, so --destroy-errors tolerate would pass", u.Device, strings.Join(failed, ", "))
	}
	if u.Holder.Pinned > 0 {
		fail("no memory region remains", "%s of memory is still pinned after %s was removed and every region deregistered", text.Size(u.Holder.Pinned), u.Device)
	}
	return problems, ignored
}
