package agent

import (
	"context"
	"sync"
	"time"

	"rdmascope/internal/child"
	"rdmascope/internal/workload"
)

// BeginRequest is the request of Begin.
type BeginRequest struct {
	Options workload.Options
	// UntilTraffic holds the answer back until data flows, or the connection has failed.
	UntilTraffic bool
	// Held keeps the connection open until Release.
	Held bool
}

// background is the connections that have been begun and not yet collected.
type background struct {
	connections []*workload.Connection
	stops       []context.CancelFunc
	releases    []chan struct{}
	running     sync.WaitGroup
}

func (b *background) begin(ctx context.Context, request BeginRequest) (child.None, error) {
	ctx, stop := context.WithCancel(ctx)
	connection := new(workload.Connection)
	b.connections = append(b.connections, connection)
	b.stops = append(b.stops, stop)
	flowing := make(chan struct{})
	markFlowing := sync.OnceFunc(func() { close(flowing) })
	hooks := workload.Hooks{Exchanged: markFlowing}
	if request.Held {
		release := make(chan struct{})
		b.releases, hooks.Finish = append(b.releases, release), release
		request.Options.Exchanges, request.Options.Interval = 0, time.Second
	}
	b.running.Go(func() {
		defer markFlowing()
		*connection = workload.Connect(ctx, request.Options, hooks)
	})
	if request.UntilTraffic {
		<-flowing
	}
	return child.None{}, nil
}

func (b *background) release(context.Context, child.None) (child.None, error) {
	for _, release := range b.releases {
		close(release)
	}
	b.releases = nil
	return child.None{}, nil
}

func (b *background) collect(_ context.Context, limit time.Duration) (ended []workload.Connection, err error) {
	stops := b.stops
	stopAll := func() {
		for _, stop := range stops {
			stop()
		}
	}
	defer stopAll()
	defer time.AfterFunc(limit, stopAll).Stop()
	b.running.Wait()
	for _, connection := range b.connections {
		ended = append(ended, *connection)
	}
	b.connections, b.stops = nil, nil
	return ended, nil
}
