package agent

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"rdmascope/internal/linux/failslab"
	"rdmascope/internal/workload"
)

// Side is where a fault is injected.
type Side string

// The sides. For Kernel, the parent has set failslab up to fail one allocation.
const (
	Client Side = "client"
	Server Side = "server"
	Kernel Side = "kernel"
)

// Connect asks for one connection: to Options.Server or, without one, with both ends on Options.Source.
type Connect struct {
	Options workload.Options
	Fault   Fault `json:",omitzero"`
}

// Fault is a fault to inject.
type Fault struct {
	Side Side
	// Nth is the allocation or user copy that fails, on the client or the server, counting from the start of the step From,
	// or of the first.
	Nth  int
	From workload.Step `json:",omitempty"`
	// Patience is how long a connection may stand still once the fault has fired. A lost allocation can be an event that
	// never comes, and the kernel's resends take many seconds.
	Patience time.Duration
}

// Attempt is how a connection went.
type Attempt struct {
	Connection workload.Connection
	// FiredIn is the step in which the fault fired, if it did.
	FiredIn workload.Step `json:",omitempty"`
	// NthInStep counts from the start of that step.
	NthInStep int `json:",omitempty"`
}

func (c *Connect) run(ctx context.Context) (Attempt, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	in := &injection{Fault: c.Fault}
	client, server := workload.End(workload.Plain), workload.End(workload.Plain)
	if c.Fault.Side != "" {
		client, server = in.end(Client), in.end(Server)
		go in.abandonWhenStalled(ctx, abandon)
	}
	var attempt Attempt
	if c.Options.Server.IsValid() {
		client(func(o workload.Observer) {
			attempt.Connection = workload.Connect(ctx, c.Options, workload.Hooks{Observer: o})
		})
	} else {
		attempt.Connection = workload.Loopback(ctx, c.Options, client, server)
	}
	if in.hasFired() {
		attempt.FiredIn, attempt.Connection.Timings = *in.firedIn.Load(), nil // hundreds of these are sent
	}
	attempt.NthInStep = in.nthInStep
	return attempt, in.err
}

// injection follows a connection that is to suffer a fault.
type injection struct {
	Fault
	progress atomic.Int64
	// clientStep is where the client is. A fault in the kernel is put down to it.
	clientStep atomic.Pointer[workload.Step]
	firedIn    atomic.Pointer[workload.Step]
	// Only the victim's thread sets these.
	nthInStep int
	err       error
}

func (in *injection) hasFired() bool {
	if in.Side == Kernel && in.firedIn.Load() == nil {
		if left, err := failslab.Times.Number(); err == nil && left == 0 {
			in.firedIn.CompareAndSwap(nil, cmp.Or(in.clientStep.Load(), new(workload.StepListen)))
		}
	}
	return in.firedIn.Load() != nil
}

func (in *injection) abandonWhenStalled(ctx context.Context, abandon func()) {
	const looks = 3 // in one Patience
	seen, stillSince := in.progress.Load(), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(in.Patience / looks):
		}
		if now := in.progress.Load(); now != seen {
			seen, stillSince = now, time.Now()
		} else if time.Since(stillSince) >= in.Patience && in.hasFired() {
			abandon()
			return
		}
	}
}

func (in *injection) end(side Side) workload.End {
	return func(run func(workload.Observer)) {
		if side != in.Side {
			run(bystander{in, side})
			return
		}
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		countdown, err := failslab.OpenCountdown()
		v := &victim{injection: in, countdown: countdown, waiting: in.Nth, pauses: 1}
		if err != nil {
			in.err, v.waiting = err, 0
			run(v)
			return
		}
		run(v)
		v.Pause()
		in.err = errors.Join(in.err, countdown.Close())
	}
}

// bystander is an end that is not failed itself.
type bystander struct {
	*injection
	side Side
}

func (b bystander) Begin(step workload.Step) {
	b.progress.Add(1)
	if b.side == Client {
		b.hasFired()
		b.clientStep.Store(&step)
	}
}

func (b bystander) Pause()  { b.progress.Add(1) }
func (b bystander) Resume() { b.progress.Add(1) }

// victim counts down only between waits, so that the n-th point is the same one every time.
type victim struct {
	*injection
	countdown failslab.Countdown
	step      workload.Step
	// waiting becomes left when the step From begins.
	waiting, left int
	pauses        int // 1 until the first step
}

func (v *victim) Begin(step workload.Step) {
	if v.step != "" {
		v.Pause()
	}
	if v.waiting > 0 && (v.From == "" || v.From == step) {
		v.waiting, v.left = 0, v.waiting
	}
	if step != v.step && v.left > 0 {
		v.nthInStep = v.left
	}
	v.step = step
	v.Resume()
}

func (v *victim) Pause() {
	v.progress.Add(1)
	if v.pauses++; v.pauses > 1 || v.left == 0 {
		return
	}
	var err error
	if v.left, err = v.countdown.Stop(); err != nil {
		v.err = err
	} else if v.left == 0 {
		v.firedIn.Store(new(v.step))
	}
}

func (v *victim) Resume() {
	v.progress.Add(1)
	if v.pauses--; v.pauses > 0 || v.left == 0 {
		return
	}
	if err := v.countdown.Start(v.left); err != nil {
		v.err, v.left = err, 0
	}
}
