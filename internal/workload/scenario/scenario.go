// Package scenario holds small stories that rdma_cm and verbs must get right, as an application sees them.
package scenario

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"time"
)

// Name identifies a scenario.
type Name string

// Scenario is one story.
type Scenario struct {
	Name Name
	play func(*stage)
}

// Protocol lists the less-travelled paths of the connection manager.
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
	NotApplicable  string `json:",omitempty"`
	Expected, Seen string `json:",omitempty"`
}

// Play plays a scenario. startPeer starts the processes that it kills.
func Play(ctx context.Context, name Name, setting Setting, startPeer func() (RemotePeer, error)) Verdict {
	all := slices.Concat(Protocol, limits)
	i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
	if i < 0 {
		return Verdict{Expected: "a known scenario", Seen: string(name)}
	}
	s := &stage{Setting: setting, ctx: ctx, startPeer: startPeer}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.clear()
		all[i].play(s)
	}()
	<-done
	return s.verdict
}

// stage is to a scenario what testing.T is to a test: a failure ends the goroutine.
type stage struct {
	Setting
	ctx       context.Context
	startPeer func() (RemotePeer, error)
	cleanups  []func() error
	verdict   Verdict
}

func (s *stage) failf(expected, seen string, args ...any) {
	s.verdict = Verdict{Expected: expected, Seen: fmt.Sprintf(seen, args...)}
	runtime.Goexit()
}

func (s *stage) must(expected string, err error) {
	if err != nil {
		s.failf(expected, "%v", err)
	}
}

func (s *stage) notOnIWARP(why string) {
	if s.IWARP {
		s.verdict.NotApplicable = why
		runtime.Goexit()
	}
}

func equal[T comparable](s *stage, what string, got, want T) {
	if got != want {
		s.failf(fmt.Sprintf("%s is %v", what, want), "it is %v", got)
	}
}

func (s *stage) atEnd(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		if err := cleanup(); err != nil && s.verdict == (Verdict{}) {
			s.verdict = Verdict{Expected: "every object can be destroyed", Seen: err.Error()}
		}
	}
}
