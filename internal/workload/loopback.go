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

// Loopback makes one connection with both ends in this process, on the address options.Source. It returns the client's
// record, with the failure of whichever end was the cause.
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
	var result Connection
	if address, ok := <-listening; ok {
		options.Server = address
		client(func(observer Observer) { result = Connect(ctx, options, Hooks{Observer: observer}) })
		if result.Failure != nil {
			stop()
		}
	}
	<-served
	if causeRank(serverFailure) > causeRank(result.Failure) {
		result.Failure = serverFailure
	}
	return result
}

// causeRank is higher for a failure that is a cause than for one that follows from a failure of the other end.
func causeRank(f *Failure) int {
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
	// Let the client time out first, because its error says more.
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
