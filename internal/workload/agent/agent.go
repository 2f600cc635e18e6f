// Package agent runs workloads in a child process, which may crash, hang or be limited without harm to its parent.
//
// The calls here are those that several checks make. A check declares any other in its own package.
package agent

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"rdmascope/internal/child"
	"rdmascope/internal/workload"
	"rdmascope/internal/workload/scenario/catalogue"
)

// The calls.
const (
	// Connect makes one connection: to Options.Server or, without one, with both ends on Options.Source.
	Connect child.Call[workload.Options, workload.Connection] = "agent.connect"
	// Begin starts a connection, and does not wait for its end.
	Begin child.Call[BeginRequest, child.None] = "agent.begin"
	// Release makes the held connections disconnect.
	Release child.Call[child.None, child.None] = "agent.release"
	// Collect returns the connections that were begun, in that order. It stops those that outlast the time given.
	Collect child.Call[time.Duration, []workload.Connection] = "agent.collect"
	// Play runs a scenario.
	Play child.Call[PlayRequest, Played] = "agent.play"
)

// ExcuseDestroyErrors is the variable that, with any value, makes libibverbs report EIO from a destroy call as success.
// No agent inherits it.
const ExcuseDestroyErrors = "RDMAV_ALLOW_DISASSOC_DESTROY"

// Start starts an agent, with these variables added to its environment.
func Start(variables ...string) (*child.Server, error) {
	cmd := child.Command(child.Agent)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, ExcuseDestroyErrors+"=") })
	// A failed user copy in the delivery of a signal is fatal, so Go must not preempt by signal.
	const noSignals = "GODEBUG=asyncpreemptoff=1"
	// librdmacm sorts its devices by the difference of their pointers, cut to 32 bits. With devices from the heaps of several
	// threads, it can drop the wrong ones when one is removed, and then deadlocks on its empty list.
	const oneHeap = "MALLOC_ARENA_MAX=1"
	cmd.Env = slices.Concat(inherited, variables, []string{noSignals, oneHeap})
	return child.StartRole(cmd, child.Options{Name: "the workload's process"})
}

// Handlers answer this package's calls.
func Handlers() []child.Handler {
	var connections background
	handlers := []child.Handler{
		Connect.Handle(func(ctx context.Context, options workload.Options) (workload.Connection, error) {
			return RunConnection(ctx, options, workload.Plain, workload.Plain), nil
		}),
		Begin.Handle(connections.begin),
		Release.Handle(connections.release),
		Collect.Handle(connections.collect),
		Play.Handle(play),
	}
	for _, group := range catalogue.All() {
		if group.Handlers != nil {
			handlers = append(handlers, group.Handlers()...)
		}
	}
	return handlers
}

// RunConnection does what Connect asks for, with ends that may observe it. server is not used with Options.Server.
func RunConnection(ctx context.Context, options workload.Options, client, server workload.End) (c workload.Connection) {
	if !options.Server.IsValid() {
		return workload.Loopback(ctx, options, client, server)
	}
	client(func(o workload.Observer) { c = workload.Connect(ctx, options, workload.Hooks{Observer: o}) })
	return c
}

// Explain adds the likely cause to a handler's error from verbs or workload, since only its text reaches the parent.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return workload.AsFailure("", err)
}
