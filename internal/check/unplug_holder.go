package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/text"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
)

// DestroyPolicy decides about errors from destroy calls after an unplug.
type DestroyPolicy string

// The policies.
const (
	Strict   DestroyPolicy = "strict"
	Tolerate DestroyPolicy = "tolerate"
)

// quietHolder is how long a holder listens whose removal is blocked. Whatever it will hear has been sent by then.
const quietHolder = 100 * time.Millisecond

func (u *unplugger) underHolder() error {
	result, err := u.removeUnderHolder()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(result.Holder.Calls, func(c workload.Destroyed) bool { return c.Errno == unix.EIO }) {
		excused, err := u.removeUnderHolder(agent.ExcuseDestroyErrors + "=1")
		if err != nil {
			return err
		}
		result.CuredByVariable = new(len(failedCalls(excused.Holder.Calls)) == 0)
	}
	u.Unplugs = append(u.Unplugs, result)
	u.Details = append(u.Details, result.describe()...)
	problems, ignored := judgeUnplug(result, u.DestroyErrors)
	u.Problems = append(u.Problems, problems...)
	for _, call := range ignored {
		u.warnf("ignored: %s", call)
	}
	return nil
}

func (u *unplugger) removeUnderHolder(variables ...string) (Unplug, error) {
	result := Unplug{Device: u.site.device}
	if err := u.worksAgain(); err != nil {
		return result, err
	}
	r, err := u.prepareRemoval()
	if err != nil {
		return result, err
	}
	err = u.withAgent(func(holder *agent.Child) error {
		if err := u.hold(holder); err != nil {
			return err
		}
		// Whatever the policy, nothing excuses an error while the device is there.
		rehearsal, err := u.release(holder, 0)
		if failed := failedCalls(rehearsal.Calls); err == nil && len(failed) > 0 {
			return Problem{Expected: "every destroy call succeeds before the unplug", Seen: strings.Join(failed, ", ")}
		}
		if err = cmp.Or(err, u.hold(holder)); err != nil {
			return err
		}
		r.start()
		patience := quietHolder
		if result.Detaches = r.returns(); result.Detaches {
			patience = u.StepTimeout
		}
		released, err := u.release(holder, patience)
		result.Holder = &released
		return err
	}, variables...)
	err = cmp.Or(r.finish(), err)
	result.RemovalSeconds = r.took.Seconds()
	return result, err
}

func (u *unplugger) hold(holder *agent.Child) error {
	ctx, cancel := u.deadline()
	defer cancel()
	return expect("a process can hold an object of every kind, and a connection", holder.Hold(ctx, u.site.address, u.StepTimeout))
}

func (u *unplugger) release(holder *agent.Child, patience time.Duration) (agent.Released, error) {
	ctx, cancel := u.deadline()
	defer cancel()
	released, err := holder.Release(ctx, patience)
	return released, expect("the holder gets through its destroy calls", err)
}

func describeCall(c workload.Destroyed) string {
	if c.Errno == 0 {
		return c.Call + " ok"
	}
	return c.Call + " " + unix.ErrnoName(c.Errno)
}

func failedCalls(calls []workload.Destroyed) (failed []string) {
	for _, c := range calls {
		if c.Errno != 0 && !slices.Contains(failed, describeCall(c)) {
			failed = append(failed, describeCall(c))
		}
	}
	return failed
}

// judgeUnplug is the one place that decides about a removal under the holder.
func judgeUnplug(u Unplug, policy DestroyPolicy) (problems []Problem, ignored []string) {
	if u.Detaches && !u.Holder.DeviceRemoval {
		problems = append(problems, Problem{Expected: "the holder gets DEVICE_REMOVAL from rdma_cm", Seen: "it did not"})
	}
	if u.Detaches && !u.Holder.DeviceFatal {
		problems = append(problems, Problem{Expected: "the holder gets IBV_EVENT_DEVICE_FATAL, as the driver detached its context", Seen: "it did not"})
	}
	// Only a context that was detached has lost its objects.
	gone := u.Detaches && u.Holder.Pinned == 0
	var excusable, inexcusable []workload.Destroyed
	for _, c := range u.Holder.Calls {
		if c.Errno == unix.EIO && gone && c.Call != workload.CloseDevice && c.Call != workload.DestroyChannel {
			excusable = append(excusable, c)
		} else {
			inexcusable = append(inexcusable, c)
		}
	}
	const succeeds = "every destroy call succeeds after the unplug"
	if failed := failedCalls(inexcusable); len(failed) > 0 {
		problems = append(problems, Problem{Expected: succeeds, Seen: strings.Join(failed, ", ")})
	}
	if failed := failedCalls(excusable); policy == Tolerate {
		ignored = failed
	} else if len(failed) > 0 {
		problems = append(problems, Problem{Expected: succeeds, Seen: strings.Join(failed, ", ") + "; the objects are gone, so --destroy-errors tolerate would pass"})
	}
	if u.Holder.Pinned > 0 {
		problems = append(problems, Problem{Expected: "no memory region remains", Seen: fmt.Sprintf("%d bytes are still pinned", u.Holder.Pinned)})
	}
	return problems, ignored
}

func (u Unplug) driverKind() string {
	took := text.Duration(seconds(u.RemovalSeconds))
	if u.Detaches {
		return fmt.Sprintf("%s detaches contexts: removal returned in %s with the device open", u.Device, took)
	}
	return fmt.Sprintf("%s cannot detach contexts: removal was blocked until the device was closed, and took %s", u.Device, took)
}

func (u Unplug) describe() []string {
	var heard, calls []string
	if u.Holder.DeviceRemoval {
		heard = append(heard, "DEVICE_REMOVAL")
	}
	if u.Holder.DeviceFatal {
		heard = append(heard, "IBV_EVENT_DEVICE_FATAL")
	}
	for _, c := range u.Holder.Calls {
		if !slices.Contains(calls, describeCall(c)) {
			calls = append(calls, describeCall(c))
		}
	}
	text := []string{u.driverKind(), "  the holder heard " + cmp.Or(strings.Join(heard, " and "), "nothing, and closed at its deadline"), "  " + strings.Join(calls, ", ")}
	if len(u.Holder.Lacks) > 0 {
		text[1] += "; the device has no " + strings.Join(u.Holder.Lacks, " or ")
	}
	switch {
	case u.CuredByVariable != nil:
		cures := map[bool]string{true: "cures", false: "does not cure"}[*u.CuredByVariable]
		text = append(text, fmt.Sprintf("  this stack returns EIO from destroy calls after an unplug, and %s=1 %s that", agent.ExcuseDestroyErrors, cures))
	case u.Detaches:
		text = append(text, "  this stack returns no EIO from destroy calls after an unplug")
	}
	return text
}
