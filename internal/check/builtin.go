package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"rdmascope/internal/workload"
	"rdmascope/internal/workload/agent"
	"rdmascope/internal/workload/scenario"
)

// route is one way for the built-in workload to connect: to itself on a site, or to the peer.
type route struct {
	site site // the zero value leaves the choice to the kernel
	peer netip.AddrPort
}

func (r route) String() string {
	if r.peer.IsValid() {
		return "to " + r.peer.String()
	}
	return "on " + r.site.String()
}

// routes lists where the built-in workload connects. The checks that take long use each port once.
func (t *trial) routes(everyFamily bool) ([]route, error) {
	sites, err := t.sites()
	if err != nil {
		return nil, err
	}
	if t.Peer.IsValid() {
		if t.Device == "" {
			return []route{{peer: t.Peer}}, nil
		}
		sites = slices.DeleteFunc(sites, func(s site) bool { return s.address.Is4() != t.Peer.Addr().Is4() })
		if len(sites) == 0 {
			return nil, skipf("%s has no address of the family of %s", t.Device, t.Peer.Addr())
		}
	}
	if !everyFamily {
		sites = oncePerPort(sites)
	}
	var routes []route
	for _, s := range sites {
		routes = append(routes, route{s, t.Peer})
	}
	return routes, nil
}

func (t *trial) connectOptions(r route) workload.Options {
	options := workload.DefaultOptions()
	options.Source, options.Server, options.Timeout = r.site.address, r.peer, t.StepTimeout
	return options
}

// within bounds something that may take as long as wait.
func (t *trial) within(wait time.Duration) (context.Context, context.CancelFunc) {
	t.announce(wait)
	return context.WithTimeout(t.ctx, wait)
}

// deadline bounds one request to a workload.
func (t *trial) deadline() (context.Context, context.CancelFunc) { return t.within(t.Deadline) }

func (t *trial) hasRDMACM() error {
	if _, err := os.Stat("/dev/infiniband/rdma_cm"); err != nil {
		return skip(`there is no /dev/infiniband/rdma_cm: run "modprobe rdma_ucm"`)
	}
	return nil
}

// withAgent runs the built-in workload in a child process, which has ended when it returns.
func (t *trial) withAgent(use func(*agent.Child) error, variables ...string) error {
	if err := t.hasRDMACM(); err != nil {
		return err
	}
	child, err := agent.Start(variables...)
	if err != nil {
		return err
	}
	return cmp.Or(use(child), t.endAgent(child))
}

func (t *trial) endAgent(child *agent.Child) error {
	ctx, cancel := t.deadline()
	defer cancel()
	return expect("the workload's process ends", child.Close(ctx))
}

// attempt makes one connection. Its error is about the child, not about the connection.
func (t *trial) attempt(child *agent.Child, connect agent.Connect) (agent.Attempt, error) {
	// A connection gives up by itself once a step has timed out, so only one that is stuck takes this long.
	ctx, cancel := t.within(min(t.Deadline, 6*t.StepTimeout))
	defer cancel()
	attempt, err := child.Connect(ctx, connect)
	if failure := attempt.Connection.Failure; failure != nil && failure.Cause == workload.Unavailable && connect.Fault.Side == "" {
		return attempt, skip(failure.Text)
	}
	return attempt, err
}

// connect makes one connection, which must succeed.
func (t *trial) connect(child *agent.Child, r route) (workload.Connection, error) {
	attempt, err := t.attempt(child, agent.Connect{Options: t.connectOptions(r)})
	c := attempt.Connection
	if err == nil && c.Failure != nil {
		err = c.Failure
	}
	if err == nil && r.site.device != "" && c.Device != r.site.device {
		t.warnf("%s was not tested: rdma_cm takes its address to %s", r.site.port, c.Device)
	}
	return c, expect(fmt.Sprintf("the workload connects, exchanges data and disconnects %s", r), err)
}

// connectAll makes connections on each route, up to the first that fails.
func (t *trial) connectAll(child *agent.Child, routes []route, each int) (made []workload.Connection, err error) {
	for _, r := range slices.Repeat(routes, each) {
		c, err := t.connect(child, r)
		if err != nil {
			return made, err
		}
		made = append(made, c)
	}
	return made, nil
}

// play plays a scenario. A failure of the scenario is a Problem, and one that does not apply is a skip.
func (t *trial) play(child *agent.Child, name scenario.Name, s site) error {
	ctx, cancel := t.deadline()
	defer cancel()
	verdict, err := child.Play(ctx, name, t.setting(s))
	where := fmt.Sprintf("%s on %s: ", name, s)
	switch {
	case err != nil:
		return expect(where+"the workload's process gets through it", err)
	case verdict.NotApplicable != "":
		return skip(verdict.NotApplicable)
	case verdict.Expected != "":
		return Problem{Expected: where + verdict.Expected, Seen: verdict.Seen}
	}
	return nil
}

// recovers proves that RDMA works again, with the user's command if there is one.
func (t *trial) recovers(routes []route, after string) error {
	var err error
	if command := t.userRecovery(); command != "" {
		_, err = t.runUsers(command, "recovery")
	} else {
		err = t.withAgent(func(child *agent.Child) error {
			_, err := t.connectAll(child, routes, 1)
			return err
		})
	}
	if problem := (Problem{}); errors.As(err, &problem) {
		problem.Expected = "after " + after + ", " + problem.Expected
		return problem
	}
	return err
}
