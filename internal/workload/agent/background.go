package agent

import (
	"context"
	"sync"
	"time"

	"rdmascope/internal/workload"
)

// begin starts a connection and does not wait for its end.
type begin struct {
	Options workload.Options
	// UntilTraffic holds the answer back until data flows, or the connection has failed.
	UntilTraffic bool
}

// background is the connections that have been begun.
type background struct {
	stories []*workload.Connection
	abandon []context.CancelFunc
	running sync.WaitGroup
}

func (b *background) begin(order begin) {
	ctx, abandon := context.WithCancel(context.Background())
	story, flowing := new(workload.Connection), make(chan struct{})
	b.stories, b.abandon = append(b.stories, story), append(b.abandon, abandon)
	flows := sync.OnceFunc(func() { close(flowing) })
	b.running.Go(func() {
		defer flows()
		*story = workload.Connect(ctx, order.Options, workload.Hooks{Exchanged: flows})
	})
	if order.UntilTraffic {
		<-flowing
	}
}

// collect waits for the connections, and abandons those that are still going after limit.
func (b *background) collect(limit time.Duration) (stories []workload.Connection) {
	abandon := b.abandon
	abandonAll := func() {
		for _, each := range abandon {
			each()
		}
	}
	defer abandonAll()
	defer time.AfterFunc(limit, abandonAll).Stop()
	b.running.Wait()
	for _, story := range b.stories {
		stories = append(stories, *story)
	}
	b.stories, b.abandon = nil, nil
	return stories
}

// Begin has the child start a connection.
func (c *Child) Begin(ctx context.Context, options workload.Options, untilTraffic bool) error {
	_, err := c.ask(ctx, job{Begin: &begin{options, untilTraffic}})
	return err
}

// Collect returns the connections that were begun, in that order. Those still going after limit are stopped.
func (c *Child) Collect(ctx context.Context, limit time.Duration) ([]workload.Connection, error) {
	a, err := c.ask(ctx, job{Collect: &limit})
	return a.Connections, err
}
