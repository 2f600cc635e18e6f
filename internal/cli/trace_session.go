package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdmascope/internal/linux/tracefs"
	"rdmascope/internal/record"
	"rdmascope/internal/undo"
)

// traceSession is a recording that runs until a signal, a time limit, the end of a command, or stop.
type traceSession struct {
	ctx      context.Context
	stop     context.CancelFunc
	journal  *undo.Journal
	recorder *record.Recorder
}

const (
	// trailingEvents is how long the kernel may go on with a connection after its program has gone.
	trailingEvents = 150 * time.Millisecond
	// commandGrace is how long a command has to obey SIGTERM.
	commandGrace = 3 * time.Second
)

func newTraceSession(cmd *cobra.Command) *traceSession {
	s := &traceSession{}
	s.ctx, s.stop = context.WithCancel(cmd.Context())
	return s
}

// start fails unless the kernel has the needed system, if one is named, which the named module brings.
func (s *traceSession) start(cmd *cobra.Command, options record.Options, needed tracefs.EventName, module string) error {
	fs, err := tracefs.Find()
	if err != nil {
		return err
	}
	if _, err := fs.Expand(needed); errors.Is(err, tracefs.ErrNoEvent) {
		return fmt.Errorf(`no %s events: load them with "modprobe %s"`, needed, module)
	}
	if s.journal, err = undo.Open(undo.DefaultDir); err != nil {
		return err
	}
	if _, err := undo.Recover(undo.DefaultDir); err != nil {
		warnf(cmd, "undoing what an earlier run left: %v", err)
	}
	// A closed pipe must end the trace by an error, and not by a signal that would leave the instance behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if s.recorder, err = record.Start(s.journal, options); err != nil {
		return errors.Join(err, s.journal.Close())
	}
	for _, system := range []tracefs.EventName{"ib_cma", "ib_mad", "rdma_core"} {
		if slices.Contains(s.recorder.Missing, system) {
			warnf(cmd, "this kernel has no %s events, so less will be known", system)
		}
	}
	return nil
}

// wait returns the exit status of the command, if there is one and it ended by itself.
func (s *traceSession) wait(cmd *cobra.Command, limit time.Duration, command []string, quietStdout bool) (exitStatus, error) {
	ctx := s.ctx
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	if len(command) == 0 {
		<-ctx.Done()
		return exitOK, nil
	}
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if quietStdout {
		child.Stdout = child.Stderr
	}
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, commandGrace
	err := child.Run()
	cut := ctx.Err() != nil
	time.Sleep(trailingEvents)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case cut:
		return exitOK, nil
	case !exited:
		return exitOK, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + status.Signal()), nil
	}
	return exitStatus(exit.ExitCode()), nil
}

func (s *traceSession) finish() error { return errors.Join(s.recorder.Stop(), s.journal.Close()) }

// commandAfterDash splits off what follows "--", and checks that it can run before anything is recorded.
func commandAfterDash(cmd *cobra.Command, args []string) (before, command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return args, nil, nil
	}
	_, err = exec.LookPath(args[dash])
	return args[:dash], args[dash:], err
}

// ignoreClosedPipe lets "rdmascope trace | head" end quietly.
func ignoreClosedPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (s exitStatus) orError(err error) error {
	if err != nil || s == exitOK {
		return err
	}
	return s
}
