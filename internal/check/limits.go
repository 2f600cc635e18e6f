package check

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"rdmascope/internal/linux/rdmacg"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/scenario"
)

// A connection's end holds a PD, a CQ, an MR and a QP. No provider adds so many of its own as to reach mostObjects.
const (
	objectsOfAnEnd = 4
	mostObjects    = 64
)

func checkLimits(t *trial) error {
	sites, err := t.sites()
	if err != nil {
		return err
	}
	routes, err := t.routes(false)
	if err != nil {
		return err
	}
	var untested error
	for _, s := range oncePerPort(sites) {
		for _, limit := range []func(site) error{t.runIntoMemlock, t.runIntoCgroup} {
			if err := limit(s); errors.As(err, new(skip)) {
				untested = err
			} else if err != nil {
				return err
			}
		}
	}
	if len(t.Details) == 0 {
		return untested
	}
	t.Summary = "the memlock and rdma cgroup limits gave clean errors, and RDMA worked afterwards"
	// Half of the claim is no pass, but what the other half did to the kernel still counts.
	return cmp.Or(t.recovers(routes, "the limits"), untested)
}

func (t *trial) runIntoMemlock(s site) error {
	return t.withAgent(func(child *agent.Child) error {
		if _, err := t.connect(child, route{site: s}); err != nil {
			return err
		}
		if err := t.play(child, scenario.Memlock, s); err != nil {
			return err
		}
		t.detailf("%s: registering beyond the memlock limit gave ENOMEM, and nothing stayed pinned", s.port)
		return nil
	})
}

func (t *trial) runIntoCgroup(s site) error {
	if err := t.needsRoot(); err != nil {
		return skipf("the rdma cgroup limit %v", err)
	}
	group, err := rdmacg.Create(t.journal, s.device)
	if errors.Is(err, rdmacg.ErrUnavailable) {
		return skip(err.Error())
	} else if err != nil {
		return err
	}
	err = t.withAgent(func(child *agent.Child) error {
		if err := errors.Join(group.Add(child.PID()), group.Limit(0, rdmacg.Unlimited)); err != nil {
			return err
		}
		if err := t.play(child, scenario.HandleLimit, s); err != nil {
			return err
		}
		if err := group.Limit(rdmacg.Unlimited, scenario.ObjectsAllowed); err != nil {
			return err
		}
		if err := t.play(child, scenario.ObjectLimit, s); err != nil {
			return err
		}
		return t.connectUnderRisingLimit(child, group, s)
	})
	if err == nil {
		err = expect("the rdma cgroup is charged for nothing once its process has ended", awaitUncharged(group))
	}
	return cmp.Or(err, group.Remove())
}

// connectUnderRisingLimit refuses each object of a connection in turn, until all fit.
func (t *trial) connectUnderRisingLimit(child *agent.Child, group *rdmacg.Group, s site) error {
	for limit := range mostObjects {
		if err := group.Limit(rdmacg.Unlimited, limit); err != nil {
			return err
		}
		attempt, err := t.attempt(child, agent.Connect{Options: t.connectOptions(route{site: s})})
		expected := fmt.Sprintf("with hca_object=%d, a connection on %s fails with a clean error", limit, s)
		switch failure := attempt.Connection.Failure; {
		case err != nil:
			return expect(expected, err)
		case failure == nil && limit < 2*objectsOfAnEnd:
			return Problem{Expected: expected, Seen: fmt.Sprintf("it succeeded, although its two ends hold at least %d objects", 2*objectsOfAnEnd)}
		case failure == nil:
			t.detailf("%s: connections failed cleanly below hca_object=%d, and worked there", s.port, limit)
			return nil
		case !isCleanRefusal(failure):
			return expect(expected, failure)
		}
	}
	return Problem{Expected: fmt.Sprintf("a connection on %s works once the limit allows it", s), Seen: fmt.Sprintf("it is still refused at hca_object=%d", mostObjects)}
}

// isCleanRefusal allows for librdmacm, which makes a PD of its own and turns a failure of that into an event or a reject.
func isCleanRefusal(f *workload.Failure) bool {
	return f.Errno == unix.EAGAIN || f.Errno == unix.ENOMEM && f.Step != workload.StepQP || f.Cause == workload.UnwantedEvent && f.Step == workload.StepAddress
}

func awaitUncharged(group *rdmacg.Group) error {
	const closing = 3 * time.Second
	for deadline := time.Now().Add(closing); ; time.Sleep(20 * time.Millisecond) {
		handles, objects, err := group.Current()
		if err != nil || handles+objects == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("rdma.current has hca_handle=%d hca_object=%d", handles, objects)
		}
	}
}
