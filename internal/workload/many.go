package workload

import (
	"context"
	"sync"
	"time"
)

// finishGrace is how long a stopped client gets to disconnect cleanly.
const finishGrace = time.Second

// ConnectMany runs parallel clients, each of which connects repeat times, or until ctx ends if that is 0. It calls done
// for each connection, from many goroutines. It returns an error only if this host cannot make connections at all.
func ConnectMany(ctx context.Context, options Options, parallel, repeat int, done func(Connection)) error {
	abandon, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(finishGrace, func() { cancel(nil) }) })()
	var clients sync.WaitGroup
	for range parallel {
		clients.Go(func() {
			for made := 1; ; made++ {
				c := Connect(abandon, options, Hooks{Finish: ctx.Done()})
				if c.Failure != nil && c.Failure.Cause == Unavailable {
					cancel(c.Failure)
					return
				}
				done(c)
				if made == repeat || !pauseBetween(abandon, ctx.Done(), options.Interval) {
					return
				}
			}
		})
	}
	clients.Wait()
	if failure := AsFailure("", context.Cause(abandon)); failure != nil && failure.Cause == Unavailable {
		return &Failure{Cause: Unavailable, Text: failure.Text}
	}
	return nil
}
