package workload

import (
	"context"
	"net/netip"

	"rdmascope/internal/ib"
	"rdmascope/internal/verbs"
)

// End runs one end of a connection, on a thread of its choice, and may observe it.
type End func(run func(Observer))

// Plain is an End that does not observe.
func Plain(run func(Observer)) { run(nil) }

// Loopback makes one connection with both ends in this process, on the address options.Source. It tells the client's
// story, with the failure of whichever end was the cause.
func Loopback(ctx context.Context, options Options, client, server End) Connection {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var serverFailure *Failure
	listening, served := make(chan netip.AddrPort, 1), make(chan struct{})
	go func(options Options) {
		defer close(served)
		defer close(listening)
		server(func(observer Observer) { serverFailure = serveOne(ctx, options, observer, listening) })
		if serverFailure != nil {
			serverFailure.Text = "on the server: " + serverFailure.Text
			stop()
		}
	}(options)
	var story Connection
	if address, ok := <-listening; ok {
		options.Server = address
		client(func(observer Observer) { story = Connect(ctx, options, Hooks{Observer: observer}) })
		if story.Failure != nil {
			stop()
		}
	}
	<-served
	if blame(serverFailure) > blame(story.Failure) {
		story.Failure = serverFailure
	}
	return story
}

// blame ranks a cause above its consequences at the other end.
func blame(f *Failure) int {
	switch {
	case f == nil:
		return 0
	case f.Cause == Stopped:
		return 1
	case f.Cause == UnwantedEvent || f.Completion == ib.WCFlushed:
		return 2
	}
	return 3
}

func serveOne(ctx context.Context, options Options, observer Observer, listening chan<- netip.AddrPort) *Failure {
	// Longer than the client's timeout, whose account of a silence says more.
	timeout := 2 * options.Timeout
	listener, err := NewEndpoint(ctx, verbs.Connected, timeout, observer)
	if err != nil {
		return AsFailure(StepOpen, err)
	}
	var c Connection
	c.do(listener, StepOpen, listener.Open)
	c.do(listener, StepListen, func() error { return BindAndListen(listener.ID, netip.AddrPortFrom(options.Source, 0), ShortBacklog) })
	if c.Failure == nil {
		listening <- listener.ID.Source()
	}
	var request verbs.Event
	var accepted *Endpoint
	c.do(listener, StepRequest, func() (err error) {
		if accepted, err = NewEndpoint(ctx, verbs.Connected, timeout, observer); err != nil {
			return err
		}
		if request, err = listener.Await(ib.EventConnectRequest); err != nil {
			return err
		}
		return accepted.Adopt(request)
	})
	if accepted != nil {
		c.serve(accepted, request, timeout)
		c.destroy(accepted)
	}
	c.destroy(listener)
	return c.Failure
}
