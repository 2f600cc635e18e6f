package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/yamux"

	"rdmascope/internal/child"
	"rdmascope/internal/lab/wire"
)

// machine is a booted kernel that runs commands.
type machine struct {
	accelerator Accelerator
	qemu        *child.Process
	console     *console
	session     *yamux.Session
	// alive ends with the guest, and its cause says how.
	alive context.Context
	end   context.CancelCauseFunc
}

func boot(ctx context.Context, n node, accelerator Accelerator) (*machine, error) {
	// Each boot gets new sockets, since a QEMU that died may have read half a frame from the old ones.
	cables, err := n.plugIn()
	defer func() {
		for _, cable := range cables {
			cable.Close()
		}
	}()
	if err != nil {
		return nil, err
	}
	serial, theirSerial, err := socketPair()
	if err != nil {
		return nil, err
	}
	port, theirPort, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, serial.Close(), theirSerial.Close())
	}
	g := &machine{accelerator: accelerator, console: watchConsole(serial, n.Console)}
	g.qemu, err = startQEMU(n.qemuArgs(accelerator), append([]*os.File{n.initramfs, theirSerial, theirPort}, cables...))
	if err = errors.Join(err, theirSerial.Close(), theirPort.Close()); err != nil {
		return nil, errors.Join(err, port.Close())
	}
	if g.session, err = yamux.Server(port, wire.Multiplexing()); err != nil {
		return nil, errors.Join(err, g.qemu.Kill())
	}
	g.alive, g.end = context.WithCancelCause(context.Background())
	go g.watchQEMU()
	if err := g.awaitHello(ctx, n.Accelerator == Auto && accelerator == KVM); err != nil {
		g.close()
		return nil, err
	}
	go g.watchInit()
	return g, nil
}

func (g *machine) awaitHello(ctx context.Context, tryingKVM bool) error {
	hello := make(chan struct{})
	go func() {
		if conn, err := g.session.Accept(); err == nil {
			conn.Close()
			close(hello)
		}
	}()
	var kvmStuck <-chan time.Time
	if tryingKVM {
		kvmStuck = time.After(kvmTimeout)
	}
	started, tooLate := g.console.started, time.After(bootTimeout)
	for {
		select {
		case <-hello:
			return nil
		case <-started:
			started, kvmStuck, tryingKVM = nil, nil, false
		case <-kvmStuck:
			return errKVMUnusable
		case why := <-g.console.cannotStart:
			return errors.New("the guest could not start: " + why)
		case <-g.alive.Done():
			cause := context.Cause(g.alive)
			if tryingKVM && errors.As(cause, new(*child.ExitError)) {
				return fmt.Errorf("%w: %w", errKVMUnusable, cause)
			}
			return cause
		case <-tooLate:
			return g.console.failure(fmt.Sprintf("the guest hung while booting: it was not up after %s", bootTimeout))
		case <-ctx.Done():
			return g.interrupted(ctx, "the guest hung while booting")
		}
	}
}

func (g *machine) watchQEMU() {
	err := g.qemu.Wait(context.Background())
	<-g.console.ended
	if err != nil {
		g.end(err)
	}
	g.end(g.console.failure("the guest reset or powered off"))
}

// watchInit notices a guest that hangs altogether. It counts ticks, not time, so that a suspended host is no hang.
func (g *machine) watchInit() {
	answers := make(chan struct{}, 1)
	ping := func() {
		if _, err := g.session.Ping(); err == nil {
			answers <- struct{}{}
		}
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	const pause = 5 // seconds between pings, which disturb measurements
	for silence := -pause; silence < silenceLimit; {
		select {
		case <-g.alive.Done():
			return
		case <-answers:
			silence = -pause
		case <-ticker.C:
			silence++
			if silence == 0 {
				go ping()
			}
		}
	}
	g.end(g.console.failure(fmt.Sprintf("the guest hung: it has not answered for %d s", silenceLimit)))
}

// interrupted returns a Failure for a deadline that has passed, and ctx's error for a cancellation.
func (g *machine) interrupted(ctx context.Context, what string) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	const printing = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), printing)
	defer cancel()
	if _, err := g.call(ctx, wire.Request{Verb: wire.ShowBlockedTasks}, wire.Stdio{}); err == nil {
		time.Sleep(200 * time.Millisecond) // the console is read apart from the port
	}
	return g.console.failure(what + ": its time ran out")
}

func (g *machine) run(ctx context.Context, command wire.Command, stdio wire.Stdio) (int, error) {
	status, err := g.call(ctx, wire.Request{Verb: wire.Run, Command: command}, stdio)
	if err != nil && ctx.Err() != nil {
		return 0, g.interrupted(ctx, "the guest's command hung")
	}
	return status, err
}

func (g *machine) call(ctx context.Context, request wire.Request, stdio wire.Stdio) (status int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.alive, func() { cancel(context.Cause(g.alive)) })()

	conn, err := g.session.Open()
	if err == nil {
		if status, err = wire.Call(ctx, conn, request, stdio); !errors.Is(err, wire.ErrBroken) {
			return status, err
		}
	}
	// QEMU is about to exit, and its exit tells why the connection broke.
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case <-time.After(5 * time.Second):
		return 0, g.console.failure(wire.ErrBroken.Error())
	}
}

func (g *machine) close() {
	g.end(errors.New("the guest has been shut down"))
	_ = g.qemu.Kill() // a QEMU that SIGKILL does not end can only be left behind
	g.session.Close()
}
