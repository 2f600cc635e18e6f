// Package scenario holds short sequences of rdma_cm and verbs calls, each with the results that an application may expect.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Name identifies a scenario.
type Name string

// Scenario is one sequence of calls.
type Scenario struct {
	Name Name
	run  func(*runner)
}

// Protocol lists the scenarios of the connection manager, beyond a plain connection.
var Protocol = []Scenario{
	{NoListener, noListener},
	{"port-reuse", portReuse},
	{"refusal", refusal},
	{"private-data", privateData},
	{"private-data-limit", privateDataLimit},
	{"options", connectionOptions},
	{"client-disconnects", clientDisconnects},
	{"server-disconnects", serverDisconnects},
	{"both-disconnect", bothDisconnect},
	{DatagramLookup, datagramLookup},
	{"ud-refusal", datagramRefusal},
	{"client-killed-before-accept", clientKilledBeforeAccept},
	{"client-killed-after-accept", clientKilledAfterAccept},
	{"server-killed-before-accept", serverKilledBeforeAccept},
	{"peer-killed-when-connected", peerKilledWhenConnected},
}

// The scenarios that are also played on their own.
const (
	NoListener     Name = "no-listener"
	DatagramLookup Name = "ud-lookup"
	Memlock        Name = "memlock"
	// ObjectLimit expects to run in an rdma cgroup that allows ObjectsAllowed objects.
	ObjectLimit Name = "object-limit"
	// HandleLimit expects to run in an rdma cgroup that allows no open device.
	HandleLimit Name = "handle-limit"
)

var limits = []Scenario{{Memlock, memlock}, {ObjectLimit, objectLimit}, {HandleLimit, handleLimit}}

// Setting is where a scenario plays.
type Setting struct {
	Address netip.Addr
	Device  string
	IWARP   bool
	RoCE    bool
	// Patience is how long an event may take.
	Patience time.Duration
}

// Verdict is a scenario's outcome. The zero value is a pass.
type Verdict struct {
	// NotApplicable says why this kind of device has no such path.
	NotApplicable string `json:",omitempty"`
	// Expected is the promise that was broken. Seen says what happened, and can be read without Expected.
	Expected, Seen string `json:",omitempty"`
}

// Play plays a scenario. startPeer starts the processes that it kills.
func Play(ctx context.Context, name Name, setting Setting, startPeer func() (RemotePeer, error)) Verdict {
	all := slices.Concat(Protocol, limits)
	i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
	if i < 0 {
		return Verdict{Expected: "a known scenario", Seen: fmt.Sprintf("there is no scenario %q", name)}
	}
	s := &runner{Setting: setting, ctx: ctx, startPeer: startPeer}
	return s.run(all[i].run)
}

// runner is to a scenario what testing.T is to a test: a failure ends the goroutine.
type runner struct {
	Setting
	ctx       context.Context
	startPeer func() (RemotePeer, error)
	cleanups  []func() error
	verdict   Verdict
}

func (s *runner) run(scenario func(*runner)) Verdict {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.runCleanups()
		scenario(s)
	}()
	<-done
	return s.verdict
}

func (s *runner) failf(expected, seen string, args ...any) {
	s.verdict = Verdict{Expected: expected, Seen: fmt.Sprintf(seen, args...)}
	runtime.Goexit()
}

// must fails if an operation did. The operation is a noun phrase, such as "creating a QP".
func (s *runner) must(operation string, err error) {
	if err != nil {
		s.failf(operation+" succeeds", "%s failed: %v", operation, err)
	}
}

func (s *runner) expectErrno(errno unix.Errno, operation string, err error) {
	name := unix.ErrnoName(errno)
	switch expected := operation + " fails with " + name; {
	case err == nil:
		s.failf(expected, "%s succeeded, but should fail with %s", operation, name)
	case !errors.Is(err, errno):
		s.failf(expected, "%s should fail with %s, but gave: %v", operation, name, err)
	}
}

func (s *runner) notOnIWARP(why string) {
	if s.IWARP {
		s.notApplicable(why)
	}
}

func (s *runner) notApplicable(why string) {
	s.verdict.NotApplicable = why
	runtime.Goexit()
}

func equal[T comparable](s *runner, what string, got, want T) {
	if got != want {
		s.failf(fmt.Sprintf("%s is %v", what, want), "%s is %v instead of %v", what, got, want)
	}
}

func (s *runner) cleanup(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *runner) runCleanups() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		if err := cleanup(); err != nil && s.verdict == (Verdict{}) {
			s.verdict = Verdict{Expected: "every object can be destroyed", Seen: "destroying the scenario's objects failed: " + err.Error()}
		}
	}
}
