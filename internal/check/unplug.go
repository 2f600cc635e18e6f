package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/check/watch"
	"rdmascope/internal/linux/hotplug"
	"rdmascope/internal/linux/proc"
	"rdmascope/internal/snapshot"
	"rdmascope/internal/text"
	"rdmascope/internal/undo"
	"rdmascope/internal/workload/agent"
)

// detachParameter is the debug kernel's: with it set, rxe devices that are added detach contexts.
const detachParameter = "/sys/module/rdma_rxe/parameters/detach"

// Unplug is how one removal went.
type Unplug struct {
	Device string `json:"device"`
	// Detaches is set if the removal returned while a context was open. Otherwise that blocked it.
	Detaches       bool    `json:"detaches"`
	RemovalSeconds float64 `json:"removal_seconds"`
	// Holder is set for the built-in workload, and Program for a user's.
	Holder  *agent.Released `json:"holder,omitempty"`
	Program ProgramFate     `json:"program,omitempty"`
	// CuredByVariable is set if destroy calls gave EIO, and RDMAV_ALLOW_DISASSOC_DESTROY=1 made them succeed.
	CuredByVariable *bool `json:"cured_by_variable,omitempty"`
}

// unplugger removes one device, as often as it takes.
type unplugger struct {
	*trial
	site site
	plan hotplug.Plan
}

func checkUnplug(t *trial) error {
	sites, err := t.sites()
	if err = cmp.Or(err, t.needsRoot()); err != nil {
		return err
	}
	if !t.mayDisrupt() {
		return skip(`removes a device: allow it with --disruptive --device DEV, or run "rdmascope lab check"`)
	}
	for _, s := range slices.CompactFunc(sites, func(a, b site) bool { return a.device == b.device }) {
		u := &unplugger{trial: t, site: s}
		if u.plan, err = hotplug.Prepare(s.device, s.netdev); errors.Is(err, hotplug.ErrRefused) {
			return skip(err.Error())
		}
		if err = cmp.Or(err, u.refuseIfInUse()); err != nil {
			return err
		}
		if err := u.bothWays(); err != nil {
			return err
		}
	}
	t.Summary = fmt.Sprintf("%s under a process; each finished, and the device came back and worked", text.Count(len(t.Unplugs), "removal"))
	return nil
}

func (u *unplugger) refuseIfInUse() error {
	users, err := watch.Users(u.ctx, u.site.device)
	if err == nil && len(users) > 0 {
		return skipf("refusing to unplug %s, since others are using it: %s", u.site.device, listSome(users))
	}
	return err
}

// bothWays tests the driver as it is and, where the lab's rxe can be switched, the other way too.
func (u *unplugger) bothWays() error {
	unplug := u.underHolder
	if u.userWorkload() != "" {
		unplug = u.underProgram
	}
	setting, err := os.ReadFile(detachParameter)
	if err != nil || !u.InLab || u.plan.SoftType != "rxe" || u.userWorkload() != "" {
		return cmp.Or(unplug(), u.worksAgain())
	}
	for _, detach := range []string{strings.TrimSpace(string(setting)), map[bool]string{true: "N", false: "Y"}[setting[0] == 'Y']} {
		if err := u.asDevice(detach, unplug); err != nil {
			return err
		}
	}
	return u.worksAgain()
}

// asDevice runs unplug on a device that was added with that setting, and leaves one that was added with the host's own.
func (u *unplugger) asDevice(detach string, unplug func() error) error {
	revert, err := u.journal.Set(detachParameter, detach)
	if err != nil {
		return err
	}
	if err := cmp.Or(u.replug(), unplug(), revert()); err != nil {
		return err
	}
	return u.replug()
}

func (u *unplugger) replug() error {
	r, err := u.startRemoval()
	if err != nil {
		return err
	}
	return r.finish()
}

func (u *unplugger) worksAgain() error {
	// An adapter's port takes its time to come up.
	for deadline := time.Now().Add(u.Deadline); !u.site.isUsable(); time.Sleep(50 * time.Millisecond) {
		if u.beat(); time.Now().After(deadline) || u.ctx.Err() != nil {
			return Problem{Expected: fmt.Sprintf("%s comes back, active and with its address", u.site), Seen: "it has not after " + text.Duration(u.Deadline)}
		}
	}
	return u.withAgent(func(child *agent.Child) error {
		_, err := u.connect(child, route{site: u.site})
		return err
	})
}

// removal is a removal that has been started.
type removal struct {
	*unplugger
	remover   *agent.Child
	bringBack func() error
	began     time.Time
	done      chan struct{}
	err       error
	took      time.Duration
}

// prepareRemoval records how to bring the device back. That comes before the record of a workload, which must be ended first.
func (u *unplugger) prepareRemoval() (r *removal, err error) {
	r = &removal{unplugger: u, done: make(chan struct{})}
	if r.bringBack, err = u.journal.Record(undo.Replug(u.plan)); err == nil {
		r.remover, err = agent.Start()
	}
	return r, err
}

func (u *unplugger) startRemoval() (*removal, error) {
	r, err := u.prepareRemoval()
	if err == nil {
		r.start()
	}
	return r, err
}

func (r *removal) start() {
	r.began = time.Now()
	go func() {
		defer close(r.done)
		r.err = r.remover.Remove(context.Background(), r.plan)
		r.took = time.Since(r.began)
	}()
}

// returns waits until the removal has returned, or is seen to wait for a context to close.
func (r *removal) returns() bool {
	for deadline, waiting := time.Now().Add(r.Deadline/2), 0; waiting < 2 && time.Now().Before(deadline) && r.ctx.Err() == nil; {
		select {
		case <-r.done:
			return true
		case <-time.After(100 * time.Millisecond):
		}
		if r.beat(); r.waitsForClose() {
			waiting++
		}
	}
	return false
}

func (r *removal) waitsForClose() bool {
	remover, _ := proc.New("/proc").Process(uint32(r.remover.PID())) // without stacks, the deadline decides
	return slices.ContainsFunc(remover.Threads, func(thread snapshot.Thread) bool {
		// A driver that detaches passes through this function too, but waits deeper down, if at all.
		return len(thread.Stack) > 0 && strings.HasPrefix(thread.Stack[0], "ib_uverbs_remove_one")
	})
}

// finish is for when nothing holds the device any more.
func (r *removal) finish() error {
	if r.began.IsZero() {
		return cmp.Or(r.endAgent(r.remover), r.bringBack())
	}
	r.beat()
	select {
	case <-r.done:
	case <-time.After(r.Deadline):
		r.stuck = true
		return Problem{Expected: "the removal finishes once no process holds the device", Seen: "it has not after " + text.Duration(r.Deadline) + blockedTasks()}
	}
	err := cmp.Or(expect("the device can be removed", r.err), r.endAgent(r.remover), expect("the device can be brought back", r.bringBack()))
	// What the kernel has made for the new device is no leftover.
	r.unowned, r.blind = watch.ListUnowned(r.ctx, deviceNames(r.ports))
	return err
}
