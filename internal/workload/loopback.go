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
// story, with the failure of whichever end failed first.
func Loopback(ctx context.Context, options Options, client, server End) Connection {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	listening, served := make(chan netip.AddrPort, 1), make(chan struct{})
	go func(options Options) {
		defer close(served)
		defer close(listening)
		var failure *Failure
		server(func(observer Observer) { failure = serveOne(ctx, options, observer, listening) })
		if failure != nil {
			failure.Text = "on the server: " + failure.Text
			fail(failure)
		}
	}(options)
	var story Connection
	if address, ok := <-listening; ok {
		options.Server = address
		client(func(observer Observer) { story = Connect(ctx, options, Hooks{Observer: observer}) })
		if story.Failure != nil {
			fail(story.Failure)
		}
	}
	<-served
	if first, ok := context.Cause(ctx).(*Failure); ok { //nolint:errorlint // it is never wrapped
		story.Failure = first
	} else if story.Failure == nil && ctx.Err() != nil {
		story.Failure = AsFailure("", context.Canceled)
	}
	return story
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
	c.do(listener, StepListen, func() error { return BindAndListen(listener.ID, netip.AddrPortFrom(options.Source, 0)) })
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
